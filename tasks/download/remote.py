"""A file on a web server that can be read like a local one. No byte is fetched twice."""

import io
import re
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from typing import IO, Any, NamedTuple
from urllib.parse import urlsplit

from yt_dlp.networking import Request
from yt_dlp.networking.exceptions import HTTPError, RequestError

from clipmill.tasks.download import failures
from clipmill.tasks.download.client import Client, Media
from clipmill.tasks.download.failures import DROPPED, Passing, Temporary
from clipmill.tasks.download.watching import watched
from clipmill.tasks.ingest.link_secrets import public_link

_BLOCK = 32 * 1024
_MAX_BLOCKS = 256  # 8 MiB: YouTube throttles ranges over 10 MiB


class _Piece(NamedTuple):
    offset: int
    data: bytes
    ranged: bool
    size: int | None
    """Of the whole file, if the server says."""
    version: str | None


class RemoteFile(io.RawIOBase):
    """Fetches blocks into `cache` as they are read; all at once if the server has no ranges."""

    def __init__(self, client: Client, media: Media, cache: IO[bytes]) -> None:
        self._client = client
        self._media = media
        self._cache = cache
        self._redirected: str | None = None
        self._blocks: set[int] = set()
        self._position = 0
        self._spent = 0
        self._failure: Exception | None = None
        self._identity: tuple[int | None, str | None] | None = None
        self.size = 0
        self.size_is_stated = False
        """If not, a dropped connection looks just like the end of the file."""
        self._fetch(0, _BLOCK)

    @contextmanager
    def for_one_clip(self) -> Iterator[None]:
        """Read within the size limit, and raise any failure to fetch on the way out.

        FFmpeg takes a failed read for a short or damaged file, which would make an outage look
        permanent. So reads only come back empty, and the true failure overrides what follows.
        """
        self._failure, self._spent = None, 0
        try:
            yield
        finally:
            if self._failure:
                raise self._failure from None

    def check_size(self, size: int) -> None:
        limit = self._client.settings.max_megabytes
        if size > limit * 1e6:
            raise Temporary(
                f"the download is over the limit of {limit:g} MB; raise download.max_megabytes"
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
            for block in range(self._position // _BLOCK, (end - 1) // _BLOCK + 1):
                if block not in self._blocks:
                    self._fetch(block * _BLOCK, min(self._read_ahead(block) * _BLOCK, self.size))
            self._cache.seek(self._position)
            data = self._cache.read(end - self._position)
        except Exception as error:
            self._failure = error
            return 0
        buffer[: len(data)] = data
        self._position = end
        return len(data)

    def _read_ahead(self, block: int) -> int:
        """The block to stop before: further as reading goes on, wasting at most a third."""
        behind = 0
        while behind < 2 * _MAX_BLOCKS and block - behind - 1 in self._blocks:
            behind += 1
        stop = block + max(1, behind // 2)
        return min(self._blocks.intersection(range(block, stop)), default=stop)

    def _fetch(self, start: int, stop: int) -> None:
        client = self._client
        position = start

        def transfer() -> None:
            nonlocal position, start, stop
            pieces = watched(
                self._get(position, stop), client.stop, client.settings.timeout_seconds
            )
            with closing(pieces):
                for piece in pieces:
                    self._store(piece)
                    if piece.ranged:  # a retry resumes from here
                        position, stop = piece.offset + len(piece.data), min(stop, self.size)
            if not piece.ranged:
                start, position, stop = 0, self.size, self.size

        while position < stop:  # a server may send less than was asked for
            client.host.attempt(transfer)
        self._blocks.update(range(start // _BLOCK, -(-stop // _BLOCK)))

    def _store(self, piece: _Piece) -> None:
        if self._blocks and self._identity != (piece.size, piece.version):
            raise Temporary("the file changed on the server while it was being fetched")
        self._identity = (piece.size, piece.version)
        self.size_is_stated = piece.size is not None
        self.size = piece.size or piece.offset + len(piece.data)
        self._spent += len(piece.data)
        self.check_size(self._spent if piece.ranged else self.size)
        self._cache.seek(piece.offset)
        self._cache.write(piece.data)

    def _get(self, start: int, stop: int) -> Generator[_Piece]:
        """One response, in at least one piece."""
        try:
            with self._open(start, stop) as response:
                ranged = response.status == 206
                first, end, size = _extent(response)
                if ranged and first != start:
                    raise Temporary("the server answered with another range than was asked for")
                offset = first
                while data := response.read(_BLOCK):
                    yield _Piece(offset, data, ranged, size, response.headers.get("ETag"))
                    offset += len(data)
        except RequestError as error:
            raise failures.of_request(error, can_be_dead=self._can_be_dead(error)) from None
        except ValueError:
            raise Temporary("the link, a redirect or download.proxy is malformed") from None
        if end is not None and offset < end:
            raise Passing(DROPPED)
        if offset == first:
            raise Temporary("the server sent an empty file")

    def _can_be_dead(self, error: RequestError) -> bool:
        # Some servers say "gone" of a signature that has expired.
        url, gone = self._media.url, getattr(error, "status", None) == 410
        return self._media.is_users_link and not (gone and public_link(url) != url)

    def _open(self, start: int, stop: int) -> Any:
        """Ask for a range, or for the whole file where the server's ranges are of no use."""
        response = self._send({"Range": f"bytes={start}-{stop - 1}"})
        # A range of compressed bytes cannot be unpacked alone, and seeking needs the file's size.
        unsized = response.headers.get("Content-Range", "").endswith("/*")
        if response.status == 206 and (unsized or _is_encoded(response)):
            response.close()
            return self._send({})
        return response

    def _send(self, headers: dict[str, str]) -> Any:
        """Go straight to where the link last led, for as long as that address answers."""
        headers = self._media.headers | {"Accept-Encoding": "identity"} | headers
        if self._redirected:
            try:
                return self._client.send(Request(self._redirected, headers=headers))
            except HTTPError as error:
                if not 400 <= error.status < 429:
                    raise
        response = self._client.send(Request(self._media.url, headers=headers))
        self._redirected = _redirect(self._media.url, response.url)
        return response


def _redirect(asked: str, answered: str) -> str | None:
    """Return the address that answered if it is another, with the login if it is the same host."""
    ours, theirs = urlsplit(asked), urlsplit(answered)
    if (ours.scheme, ours.hostname, ours.port) != (theirs.scheme, theirs.hostname, theirs.port):
        return answered
    moved = (ours.path, ours.query) != (theirs.path, theirs.query)
    return theirs._replace(netloc=ours.netloc).geturl() if moved else None


def _is_encoded(response: Any) -> bool:
    return bool(response.headers.get("Content-Encoding", "identity") != "identity")


def _extent(response: Any) -> tuple[int, int | None, int | None]:
    """Where a response's body starts and ends in the file, and the file's size."""
    if response.status == 206:
        match = re.fullmatch(r"bytes (\d+)-(\d+)/(\d+)", response.headers.get("Content-Range", ""))
        if not match:
            raise Temporary("the server sent a range without saying which")
        return int(match[1]), int(match[2]) + 1, int(match[3])
    length = response.headers.get("Content-Length", "")
    size = int(length) if length.isdecimal() and not _is_encoded(response) else None
    return 0, size, size
