"""A file on a web server that can be read like a local one. No byte is fetched twice."""

import io
import math
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import IO, Any, NamedTuple
from urllib.parse import urlsplit

from yt_dlp.networking import Request
from yt_dlp.networking.exceptions import HTTPError, RequestError

from clipmill.tasks.download import failures
from clipmill.tasks.download.client import Client, Media
from clipmill.tasks.download.failures import DROPPED, RetryableError, TemporaryError
from clipmill.tasks.download.timeouts import with_timeout
from clipmill.tasks.ingest.link_secrets import public_link

_BLOCK_BYTES = 32 * 1024
_MAX_BLOCKS = 256  # A request is for at most 8 MiB, as YouTube throttles ranges over 10 MiB.


class _Piece(NamedTuple):
    offset: int
    data: bytes
    is_range: bool
    file_size: int | None
    etag: str | None


class RemoteFile(io.RawIOBase):
    """Fetches blocks into `cache` on demand, or the whole file if the server has no ranges."""

    def __init__(self, client: Client, media: Media, cache: IO[bytes]) -> None:
        self._client = client
        self._media = media
        self._cache = cache
        self._redirected: str | None = None
        self._blocks: set[int] = set()
        self._position = 0
        self._clip_bytes = 0
        self._failure: Exception | None = None
        self._size_and_etag: tuple[int | None, str | None] | None = None
        self.size = 0
        self.size_is_known = False  # Without a size, a dropped connection looks like the end.
        self._fetch(0, _BLOCK_BYTES)

    @contextmanager
    def reading_clip(self) -> Iterator[None]:
        """Count one clip's bytes against the size limit, and raise any fetch error on exit.

        FFmpeg takes a failed read for a short or damaged file, which would make an outage look
        permanent. So a failed read returns no bytes, and its error replaces FFmpeg's.
        """
        self._failure, self._clip_bytes = None, 0
        try:
            yield
        finally:
            if self._failure:
                raise self._failure from None

    @property
    def has_failed(self) -> bool:
        """Whether a read has failed for the current clip."""
        return self._failure is not None

    @property
    def max_bytes(self) -> float:
        return self._client.settings.max_megabytes * 1e6

    def check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise TemporaryError(
                f"the download is over the limit of {self.max_bytes / 1e6:g} MB; "
                "raise download.max_megabytes"
            )

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self.size)[whence])
        return self._position

    def readinto(self, buffer: Any) -> int:
        end = min(self._position + len(buffer), self.size)
        if self._failure or end <= self._position:
            return 0
        try:
            for block in range(self._position // _BLOCK_BYTES, (end - 1) // _BLOCK_BYTES + 1):
                if block not in self._blocks:
                    stop = min(self._read_ahead(block) * _BLOCK_BYTES, self.size)
                    self._fetch(block * _BLOCK_BYTES, stop)
            self._cache.seek(self._position)
            data = self._cache.read(end - self._position)
        except Exception as error:
            self._failure = error
            return 0
        buffer[: len(data)] = data
        self._position = end
        return len(data)

    def _read_ahead(self, block: int) -> int:
        """Return the block to stop before. Reading ahead grows, but wastes at most a third."""
        behind = 0
        while behind < 2 * _MAX_BLOCKS and block - behind - 1 in self._blocks:
            behind += 1
        stop = block + max(1, behind // 2)
        return min(self._blocks.intersection(range(block, stop)), default=stop)

    def _fetch(self, start: int, stop: int) -> None:
        client, timeout = self._client, self._client.settings.timeout_seconds
        position = start

        def transfer() -> None:
            nonlocal position, start, stop
            with closing(with_timeout(self._get(position, stop), client.stop, timeout)) as pieces:
                for piece in pieces:
                    self._store(piece)
                    if piece.is_range:  # A retry resumes from here.
                        position, stop = piece.offset + len(piece.data), min(stop, self.size)
            if not piece.is_range:
                start, position, stop = 0, self.size, self.size

        while position < stop:  # A server may send less than was asked for.
            client.host.retry(transfer)
        self._blocks.update(range(start // _BLOCK_BYTES, math.ceil(stop / _BLOCK_BYTES)))

    def _store(self, piece: _Piece) -> None:
        if self._blocks and self._size_and_etag != (piece.file_size, piece.etag):
            raise TemporaryError("the file changed on the server while it was being fetched")
        self._size_and_etag = (piece.file_size, piece.etag)
        self.size_is_known = piece.file_size is not None
        self.size = piece.file_size or piece.offset + len(piece.data)
        self._clip_bytes += len(piece.data)
        self.check_size(self._clip_bytes if piece.is_range else self.size)
        self._cache.seek(piece.offset)
        self._cache.write(piece.data)

    def _get(self, start: int, stop: int) -> Generator[_Piece]:
        """Make one request, and yield its body in at least one piece."""
        try:
            with self._open(start, stop) as response:
                is_range = response.status == 206
                first, end, size = _byte_range(response)
                if is_range and first != start:
                    raise TemporaryError("the server sent a different byte range than requested")
                offset = first
                while data := response.read(_BLOCK_BYTES):
                    yield _Piece(offset, data, is_range, size, response.headers.get("ETag"))
                    offset += len(data)
        except RequestError as error:
            raise failures.from_request_error(error, can_be_dead=self._can_be_dead(error)) from None
        except ValueError:
            raise TemporaryError("the link, a redirect or download.proxy is malformed") from None
        if end is not None and offset < end:
            raise RetryableError(DROPPED)
        if offset == first:
            raise TemporaryError("the server sent an empty file")

    def _can_be_dead(self, error: RequestError) -> bool:
        # Some servers answer 410 Gone when a link's signature has expired.
        url, gone = self._media.url, getattr(error, "status", None) == 410
        return self._media.is_listed_link and not (gone and public_link(url) != url)

    def _open(self, start: int, stop: int) -> Any:
        """Request a range, or the whole file if the server's ranges cannot be used."""
        response = self._send({"Range": f"bytes={start}-{stop - 1}"})
        # A range of compressed bytes cannot be unpacked alone, and seeking needs the file's size.
        unsized = response.headers.get("Content-Range", "").endswith("/*")
        if response.status == 206 and (unsized or _is_compressed(response)):
            response.close()
            return self._send({})
        return response

    def _send(self, headers: dict[str, str]) -> Any:
        """Send a request to the last redirect's target, or to the link if that has expired."""
        headers = self._media.headers | {"Accept-Encoding": "identity"} | headers
        if self._redirected:
            try:
                return self._client.send(Request(self._redirected, headers=headers))
            except HTTPError as error:
                if not 400 <= error.status < 429:
                    raise
        response = self._client.send(Request(self._media.url, headers=headers))
        self._redirected = _redirect_target(self._media.url, response.url)
        return response


def _redirect_target(asked: str, answered: str) -> str | None:
    """Return the redirect's target, if any. It keeps the link's login only on the same host."""
    link, target = urlsplit(asked), urlsplit(answered)
    if (link.scheme, link.hostname, link.port) != (target.scheme, target.hostname, target.port):
        return answered
    moved = (link.path, link.query) != (target.path, target.query)
    return target._replace(netloc=link.netloc).geturl() if moved else None


def _is_compressed(response: Any) -> bool:
    return bool(response.headers.get("Content-Encoding", "identity") != "identity")


def _byte_range(response: Any) -> tuple[int, int | None, int | None]:
    """Return the offsets at which a response's body starts and ends, and the file's size."""
    if response.status == 206:
        match = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", response.headers.get("Content-Range", ""))
        if not match:
            raise TemporaryError("the server sent a byte range with no valid Content-Range")
        return int(match[1]), int(match[2]) + 1, int(match[3])
    length = response.headers.get("Content-Length", "")
    size = int(length) if length.isdecimal() and not _is_compressed(response) else None
    return 0, size, size
