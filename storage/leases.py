"""A lease stops `gc` from deleting a version of a table while it is being read.

It is a shared lock on the table's folder in the store. It writes nothing, so it works in a
read-only workspace, and the operating system releases it when the reader dies.
"""

import fcntl
import os
import weakref
from contextlib import suppress
from pathlib import Path
from typing import Any


class Lease:
    """Holds the lock for as long as the object lives."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        descriptor = os.open(folder, os.O_RDONLY)
        weakref.finalize(self, os.close, descriptor)
        with suppress(OSError):  # A file system without locks can still be read.
            fcntl.flock(descriptor, fcntl.LOCK_SH)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy in another process, such as a DataLoader's worker, takes its own lock."""
        return Lease, (self._folder,)


def is_leased(folder: Path) -> bool:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
