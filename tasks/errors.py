"""The failures that a stage reports on purpose."""


class InputError(Exception):
    """A wrong setting or input file. The message says what to change, and stops the run."""


class ClipError(Exception):
    """One clip cannot be used. It is set aside with this reason, and the run goes on.

    A permanent failure stands until the clip's input changes; any other is tried again.
    """

    def __init__(self, reason: str, *, permanent: bool = True) -> None:
        super().__init__(reason)
        self.reason = reason
        self.permanent = permanent
