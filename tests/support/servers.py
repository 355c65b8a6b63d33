"""Web servers on loopback: a folder of files, and a stand-in for YouTube."""

import gzip
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from unittest import mock
from urllib.parse import quote, unquote, urlsplit

from yt_dlp import YoutubeDL
from yt_dlp.networking import Request


@dataclass
class Seen:
    path: str
    headers: dict[str, str]
    query: str = ""
    sent: int = 0
    """Bytes of the body."""


@dataclass(frozen=True)
class Fault:
    """How to answer wrongly: with this status, or else with the first half of the body."""

    status: int | None = None
    headers: dict[str, str] = field(default_factory=dict)
    hang: threading.Event | None = None
    """Set when the request arrives, which is then never answered."""


@dataclass
class Server:
    """Fields may be changed while it runs."""

    folder: Path
    ranges: bool = True
    lengths: bool = True
    states_size: bool = True
    """If not, a range ends in "/*"."""
    gzip: str | None = None
    """What is compressed: the "file", whose ranges are then cut, or each "response"."""
    moved: dict[str, str] = field(default_factory=dict)
    """The address that each of these paths redirects to."""
    outage: bool = False
    """Answer every request with HTTP 503."""
    faults: list[Fault | None] = field(default_factory=list)
    """One for each coming request; None answers it properly."""
    players: dict[str, Any] = field(default_factory=dict)
    """YouTube's player response for each video id."""
    requests: list[Seen] = field(default_factory=list)
    address: str = ""
    closed: threading.Event = field(default_factory=threading.Event)

    def url(self, name: str) -> str:
        return f"{self.address}/{quote(name)}"

    @property
    def bytes_sent(self) -> int:
        return sum(request.sent for request in self.requests)


class _Handler(BaseHTTPRequestHandler):
    site: Server

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        site = self.site
        seen = Seen(
            unquote(urlsplit(self.path).path), dict(self.headers), urlsplit(self.path).query
        )
        site.requests.append(seen)
        status, headers, body = self._answer(seen.path)
        fault = Fault(503) if site.outage else site.faults.pop(0) if site.faults else None
        if fault and fault.hang:
            fault.hang.set()
            site.closed.wait()
            return
        if site.gzip and status in (200, 206):
            headers["Content-Encoding"] = "gzip"
            body = gzip.compress(body) if site.gzip == "response" else body
        if fault and fault.status:
            status, headers, body = fault.status, dict(fault.headers), b""
        if site.lengths:
            headers["Content-Length"] = str(len(body))
        if fault:
            body = body[: len(body) // 2]
        seen.sent = len(body)
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def _answer(self, path: str) -> tuple[int, dict[str, str], bytes]:
        if self.command == "POST":
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            reply = self.site.players[asked["videoId"]] if path.endswith("/player") else {}
            return 200, {"Content-Type": "application/json"}, json.dumps(reply).encode()
        if path == "/watch":
            return 200, {"Content-Type": "text/html"}, b"<html></html>"
        if path.startswith("/embed/"):
            return 200, {}, b'ytcfg.set({"INNERTUBE_CONTEXT": {"client": {}}});'
        if path in self.site.moved:
            return 302, {"Location": self.site.moved[path]}, b""
        file = self.site.folder / path.lstrip("/")
        if not file.is_file():
            return 404, {}, b""
        data = file.read_bytes()
        data = gzip.compress(data, mtime=0) if self.site.gzip == "file" else data
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if not (wanted and self.site.ranges and data):
            return 200, {}, data
        first, last = int(wanted[1]), min(int(wanted[2] or len(data)), len(data) - 1)
        size = len(data) if self.site.states_size else "*"
        return 206, {"Content-Range": f"bytes {first}-{last}/{size}"}, data[first : last + 1]


@contextmanager
def serve(folder: Path, *, ranges: bool = True) -> Iterator[Server]:
    """Serve a folder's files at `server.url(name)`."""
    site = Server(folder, ranges)
    with ThreadingHTTPServer(
        ("127.0.0.1", 0), type("Handler", (_Handler,), {"site": site})
    ) as http:
        site.address = f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.closed.set()
            http.shutdown()


@contextmanager
def serve_youtube(folder: Path) -> Iterator[Server]:
    """Send every request that yt-dlp makes, whatever its host, to a stand-in."""
    real = YoutubeDL.urlopen
    with serve(folder) as site:

        def redirected(ydl: YoutubeDL, request: Any) -> Any:
            request = Request(request) if isinstance(request, str) else request.copy()
            parts = urlsplit(request.url)
            request.url = f"{site.address}{parts.path}?{parts.query}"
            return real(ydl, request)

        with mock.patch.object(YoutubeDL, "urlopen", redirected):
            yield site


def playable(site: Server, video_id: str, files: dict[int, str]) -> dict[str, Any]:
    """A player response that offers a file for each height."""
    itags = {144: 160, 240: 133, 360: 134, 480: 135, 720: 136}
    formats = [
        {
            "itag": itags[height],
            "url": site.url(name),
            "mimeType": 'video/mp4; codecs="avc1.4d401e"',
            "width": height * 4 // 3,
            "height": height,
        }
        for height, name in files.items()
    ]
    return {
        "playabilityStatus": {"status": "OK"},
        "videoDetails": {"videoId": video_id, "title": "A video"},
        "streamingData": {"adaptiveFormats": formats},
    }


def unplayable(reason: str, detail: str = "") -> dict[str, Any]:
    """A player response that refuses."""
    message = {"reason": {"simpleText": reason}, "subreason": {"simpleText": detail}}
    screen = {"playerErrorMessageRenderer": message}
    return {"playabilityStatus": {"status": "ERROR", "reason": reason, "errorScreen": screen}}
