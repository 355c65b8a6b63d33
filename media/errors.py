"""Why a video or image cannot be used."""


class ClipError(Exception):
    """One clip cannot be used. It is set aside with this reason, and the run goes on.

    A permanent failure is not retried until the clip's input changes. With `attempted` false, the
    clip was blocked by something else, and the failure does not count against its retries.
    """

    def __init__(self, reason: str, *, permanent: bool = True, attempted: bool = True) -> None:
        super().__init__(reason)
        self.reason = reason
        self.permanent = permanent
        self.attempted = attempted
