"""The failures that a stage reports on purpose."""

from clipmill.storage.errors import BusyError, WorkspaceError


class InputError(Exception):
    """A wrong setting or input file. The message says what to change, and stops the run."""


class RunError(Exception):
    """The run cannot go on, for a reason that the message gives in full."""


class ClipError(Exception):
    """One clip cannot be used. It is set aside with this reason, and the run goes on.

    A permanent failure stands until the clip's input changes; any other is tried again.
    A clip that was not `attempted` only waited for something else, and keeps all its attempts.
    """

    def __init__(self, reason: str, *, permanent: bool = True, attempted: bool = True) -> None:
        super().__init__(reason)
        self.reason = reason
        self.permanent = permanent
        self.attempted = attempted


EXPLAINED = (InputError, WorkspaceError, RunError, BusyError, OSError)
"""Errors whose message is all that the user needs. Any other shows its traceback."""
