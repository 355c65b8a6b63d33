"""Fetch windows of one source video into files."""

import re
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast
from urllib.parse import urlsplit

from clipmill.media import diagnosis, pictures
from clipmill.media.cutting import cut
from clipmill.media.errors import ClipError
from clipmill.media.timeline import scan
from clipmill.media.video import Video
from clipmill.tasks.download.client import Client
from clipmill.tasks.download.failures import RetryableError, TemporaryError
from clipmill.tasks.download.remote import RemoteFile
from clipmill.tasks.download.settings import DownloadSettings

_SUFFIXES = {"mov": ".mp4", "matroska": ".mkv", "mpegts": ".ts", "mpeg": ".mpg"}
_TEXT = re.compile(rb"(?!YUV4MPEG)[^\x00-\x08\x0e-\x1f]+")


class Window(NamedTuple):
    """A span of the source video in seconds. None stands for its beginning or its end."""

    start: float | None
    end: float | None


class Fetched(NamedTuple):
    """A new file, and the window in it that gives the same pictures as the source's."""

    path: Path
    start: float | None
    end: float | None


def fetch(
    url: str,
    windows: Sequence[Window],
    folder: Path,
    settings: DownloadSettings,
    stop: threading.Event,
) -> Generator[Fetched | ClipError]:
    """Yield a file in `folder`, or the reason for having none, for each window in turn.

    A full disk raises `OSError`, and an unusable cookie file `InputError`.
    """
    done = 0
    with ExitStack() as stack:
        try:
            _check_link(url)
            client = stack.enter_context(Client(url, settings, stop))
            media = client.locate()
            client.host.sleep(media.available_at - time.time())
            cache = stack.enter_context(tempfile.TemporaryFile(dir=folder))
            remote = RemoteFile(client, media, cache)
            _refuse_text(remote)
            for window in windows:
                client.host.sleep(0)  # Raises if the run was stopped.
                yield _fetch_window(remote, window, folder / uuid.uuid4().hex)
                done += 1
        except ClipError as error:
            yield from [error] * (len(windows) - done)


def _check_link(url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise ClipError("the link is not an http or https URL")


def _refuse_text(remote: RemoteFile) -> None:
    """Refuse a web page or text, as a temporary error: servers often send these with status 200."""
    head = remote.read(diagnosis.HEAD_BYTES) or b""
    known = diagnosis.known_non_video(head)
    if known == diagnosis.WEB_PAGE:
        raise TemporaryError("the link gives a web page, not a video")
    if known is None and _TEXT.fullmatch(head):
        raise TemporaryError("the link gives text, such as an error in JSON or XML, not a video")


def _fetch_window(remote: RemoteFile, window: Window, path: Path) -> Fetched | ClipError:
    """Return the file or its error. Raise a network error, which later windows would meet too."""
    try:
        with remote.reading_clip(), diagnosis.explained():
            suffix, saved_window = _save(remote, window, path)
        return Fetched(path.rename(path.with_suffix(suffix)), *saved_window)
    except BaseException as error:
        path.unlink(missing_ok=True)
        if isinstance(error, RetryableError) or not isinstance(error, ClipError):
            raise
        return error if remote.size_is_known else TemporaryError(error.reason)


def _save(remote: RemoteFile, window: Window, path: Path) -> tuple[str, Window]:
    """Write a cut, or else the whole file. Return its suffix and the window within it."""
    file = cast(BinaryIO, remote)
    whole = not window.start and window.end is None
    if whole:
        remote.check_size(remote.size)
    suffix = ""
    if pictures.from_image(file, 1) is None:
        with closing(Video(file)) as video:
            suffix = _SUFFIXES.get(video.format, f".{video.format}")
            timeline = scan(video, *window)
            if not whole and (times := cut(video, timeline, path)):
                return suffix, Window(*times)
    remote.check_size(remote.size)
    remote.seek(0)
    with path.open("wb") as copy:
        shutil.copyfileobj(file, copy)
    return suffix, window
