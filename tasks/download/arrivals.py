"""Telling which files are still being copied or recorded."""

import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from clipmill.tasks.download.video_file import present_signature

QUIET_SECONDS = 2
"""A file counts as complete once nothing has been written to it for this long."""


def still_growing(paths: Iterable[Path]) -> set[Path]:
    """Watch the files that have only just been written to, and return those that change again."""
    waits = {path: wait for path in paths if (wait := QUIET_SECONDS - _age_seconds(path)) > 0}
    before = {path: present_signature(path) for path in waits}
    time.sleep(max(waits.values(), default=0))
    return {path for path in waits if present_signature(path) != before[path]}


def _age_seconds(path: Path) -> float:
    with suppress(OSError):
        # A copy may keep the original's mtime, and a file server's clock may be ahead of ours.
        return max(time.time() - path.stat().st_ctime, 0)
    return QUIET_SECONDS
