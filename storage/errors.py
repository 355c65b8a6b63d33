"""What can be wrong with a workspace."""


class WorkspaceError(Exception):
    """The folder cannot be used as asked. The message says why and what to do."""


class BusyError(Exception):
    """Another run holds the workspace's lock."""
