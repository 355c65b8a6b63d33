"""Open a user's file so that whatever goes wrong with it is a `ClipError`."""

import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import BinaryIO

from clipmill.media.diagnosis import explained
from clipmill.media.errors import ClipError
from clipmill.media.video import Video


@contextmanager
def reading() -> Iterator[None]:
    """Turn the errors of a bad file, and those of the disk, into a `ClipError`."""
    try:
        with explained():
            yield
    except OSError as error:
        raise ClipError(f"the file cannot be read: {error.strerror}", permanent=False) from error


@contextmanager
def open_file(path: Path) -> Iterator[BinaryIO]:
    with reading():
        if not stat.S_ISREG(path.stat().st_mode):  # Opening a pipe would block.
            raise ClipError("the path is not a regular file")
        with path.open("rb") as file:
            yield file


@contextmanager
def open_video(path: Path, *, skips_damage: bool = False) -> Iterator[Video]:
    with open_file(path) as file, closing(Video(file, skips_damage=skips_damage)) as video:
        yield video
