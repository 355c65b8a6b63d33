"""Why a video or image cannot be used."""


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
