"""What can be wrong with a workspace."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

NO_ROOM = [os.strerror(code) for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)]


class WorkspaceError(Exception):
    """The folder cannot be used as asked. The message says why and what to do."""


class BusyError(Exception):
    """Another run holds the workspace's lock."""


class FullDiskError(OSError):
    """A write found no room."""


@contextmanager
def explaining_full_disk(workspace: Path) -> Iterator[None]:
    """Know a full disk by the system's words, since each library has its own exception for it."""
    try:
        yield
    except Exception as error:
        cause = next((words for words in NO_ROOM if words in str(error)), None)
        if cause is None or isinstance(error, FullDiskError):
            raise
        raise FullDiskError(
            f"There is no room to write in {workspace} ({cause}). Free some space, for instance "
            "with `clipmill gc`, and run again: finished work is kept."
        ) from error
