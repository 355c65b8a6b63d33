"""Save windows of one remote video, each as a cut of its own or as the whole file."""

import shutil
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from clipmill.media import diagnosis, pictures
from clipmill.media.bounds import find_bounds
from clipmill.media.cutting import can_cut, cut
from clipmill.media.errors import ClipError
from clipmill.media.scanning import Bounds
from clipmill.media.timeline import scan
from clipmill.media.timestamps import MissingTimestamps
from clipmill.media.video import Video
from clipmill.tasks.download.failures import RetryableError, TemporaryError
from clipmill.tasks.download.remote import RemoteFile

_SUFFIXES = {"mov": ".mp4", "matroska": ".mkv", "mpegts": ".ts", "mpeg": ".mpg"}
_MAX_CUTS_PER_SIZE = 4
"""Once the cuts add up to so many times the video, as with few keyframes, it is kept whole."""


class Window(NamedTuple):
    """A span of the source video in seconds. None stands for its beginning or its end."""

    start: float | None
    end: float | None


class Fetched(NamedTuple):
    """A new file, and the window in it that gives the same pictures as the source's."""

    path: Path
    start: float | None
    end: float | None


class Source:
    """The video stays open between windows, because a file with no index is read to build one."""

    def __init__(self, remote: RemoteFile, windows: Sequence[Window], folder: Path) -> None:
        self._remote, self._windows, self._folder = remote, windows, folder
        self._file = cast(BinaryIO, remote)
        self._video: Video | None = None
        self._whole: Path | None = None
        self._cut_bytes = 0
        self._checked: list[Bounds | ClipError] | None = None
        """The bounds of all windows, once the whole file is here and no more are to be cut."""

    def close(self) -> None:
        if self._video is not None:
            self._video.close()
            self._video = None

    def save(self, number: int) -> Fetched | ClipError:
        """Return a window's file or error. Raise a network error, which later ones would meet."""
        path = self._folder / uuid.uuid4().hex
        try:
            with self._remote.reading_clip(), diagnosis.explained():
                times = self._cut(number, path)
                if times is None and self._whole is None:
                    self._copy_whole(path)
            if times is not None:
                return Fetched(self._finish(path), *times)
            self._whole = self._whole or self._finish(path)
            return Fetched(self._whole, *self._windows[number])
        except RetryableError:
            raise
        except ClipError as error:
            if self._remote.has_failed:  # FFmpeg took the failed read for the end of the file.
                self.close()
            return error if self._remote.size_is_known else TemporaryError(error.reason)
        finally:
            path.unlink(missing_ok=True)

    def _cut(self, number: int, path: Path) -> Bounds | None:
        """Check a window. Return its bounds in a cut at `path`, or None if it needs the video."""
        window = self._windows[number]
        is_whole = not window.start and window.end is None
        if is_whole:
            self._remote.check_size(self._remote.size)
        if self._video is None:
            if pictures.from_image(self._file, 1) is not None:
                return None
            self._video = Video(self._file)
        if self._whole and not self._is_worth_cutting(self._video):
            self._checked = self._checked or find_bounds(self._video, self._windows)
            found = self._checked[number]
            if isinstance(found, ClipError) and not isinstance(found, MissingTimestamps):
                raise found
            return None
        timeline = scan(self._video, *window)
        if is_whole or not self._is_worth_cutting(self._video):
            return None
        if times := cut(self._video, timeline, path):
            self._cut_bytes += path.stat().st_size
        return times

    def _is_worth_cutting(self, video: Video) -> bool:
        size = self._remote.size
        is_wasteful = self._cut_bytes > _MAX_CUTS_PER_SIZE * size and size <= self._remote.max_bytes
        return can_cut(video) and not is_wasteful

    def _copy_whole(self, path: Path) -> None:
        self._remote.check_size(self._remote.size)
        position = self._file.tell()  # FFmpeg shares this file object and relies on its position.
        self._file.seek(0)
        with path.open("wb") as copy:
            shutil.copyfileobj(self._file, copy)
        self._file.seek(position)

    def _finish(self, path: Path) -> Path:
        """Name a finished file. Unlike `path`, the new name is not cleaned up."""
        name = self._video and self._video.format
        suffix = _SUFFIXES.get(name, f".{name}") if name else ""
        return path.rename(self._folder / f"{uuid.uuid4().hex}{suffix}")
