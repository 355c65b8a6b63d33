"""The failures that a stage reports on purpose."""

from clipmill.storage.errors import BusyError, WorkspaceError


class InputError(Exception):
    """A wrong setting or input file. The message says what to change, and stops the run."""


class RunError(Exception):
    """The run cannot go on, for a reason that the message gives in full."""


EXPLAINED = (InputError, WorkspaceError, RunError, BusyError, OSError)
"""Errors whose message is all that the user needs. Any other shows its traceback."""
