"""Fetch windows of one source video into files."""

import re
import tempfile
import threading
import time
from collections.abc import Generator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from urllib.parse import urlsplit

from clipmill.media import diagnosis
from clipmill.media.errors import ClipError
from clipmill.tasks.download.client import Client
from clipmill.tasks.download.failures import TemporaryError
from clipmill.tasks.download.remote import RemoteFile
from clipmill.tasks.download.settings import DownloadSettings
from clipmill.tasks.download.source import Fetched, Source, Window

__all__ = ["Fetched", "Window", "fetch"]

_TEXT = re.compile(rb"(?!YUV4MPEG)[^\x00-\x08\x0e-\x1f]+")


def fetch(
    url: str,
    windows: Sequence[Window],
    folder: Path,
    settings: DownloadSettings,
    stop: threading.Event,
) -> Generator[Fetched | ClipError]:
    """Yield a file in `folder`, or the reason for having none, for each window in turn.

    Windows that need the whole video all name one file, so the caller may move it the first time.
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
            source = stack.enter_context(closing(Source(remote, windows, folder)))
            for number in range(len(windows)):
                client.host.sleep(0)  # Raises if the run was stopped.
                yield source.save(number)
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
