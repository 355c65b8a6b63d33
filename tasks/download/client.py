"""yt-dlp, set up to find a video's file and to make requests with the user's cookies and proxy."""

import io
import re
import threading
from collections.abc import Generator
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from yt_dlp import YoutubeDL
from yt_dlp.extractor import gen_extractor_classes
from yt_dlp.networking.exceptions import RequestError
from yt_dlp.utils import DownloadError, update_url_query

from clipmill.engine.errors import InputError
from clipmill.media.errors import ClipError
from clipmill.tasks.download import failures
from clipmill.tasks.download.failures import RateLimit, Temporary
from clipmill.tasks.download.hosts import Host
from clipmill.tasks.download.settings import DownloadSettings
from clipmill.tasks.download.watching import watched

_COOKIE_LINE = re.compile(
    r"^(?:[^\t\n]*\t){4}(?:\d+(?:\.\d+)?)?\t[^\t\n]*\t[^\t\n]*$", re.MULTILINE
)
_DROPBOX = re.compile(r"https?://(www\.)?dropbox\.com/(s|sh|scl/f[io])/")
_REQUESTS_TO_RESOLVE = 10
"""Resolving makes several requests, and gets as long as this many timeouts."""


@dataclass(frozen=True)
class Media:
    """Where a video's bytes are."""

    url: str
    headers: dict[str, str] = field(default_factory=dict)
    available_at: float = 0
    """The Unix time before which the site refuses to serve it."""
    is_users_link: bool = False


@lru_cache(maxsize=256)
def is_known_site(url: str) -> bool:
    """Say whether a link is a page that yt-dlp must resolve, rather than the file itself."""
    # The generic extractor would take any video on any page, such as an error page's advert.
    sites = (site for site in gen_extractor_classes() if site.ie_key() != "Generic")
    return not _DROPBOX.match(url) and any(site.suitable(url) for site in sites)


def _file_behind(url: str) -> str:
    """Dropbox answers a share link with a preview page, unless it is asked for the file."""
    return update_url_query(url, {"dl": "1"}) if _DROPBOX.match(url) else url


class _Silence:
    """yt-dlp's messages can quote the proxy and signed URLs, so none is logged."""

    def debug(self, message: str) -> None: ...

    warning = error = debug


class Client(YoutubeDL):  # type: ignore[misc]
    """The connection to one source."""

    def __init__(self, url: str, settings: DownloadSettings, stop: threading.Event) -> None:
        options = {
            "logger": _Silence(),
            "format": "bv*[protocol~='^https?$']",
            "format_sort": [f"res:{settings.max_height}", "vcodec:h264", "+size"],
            "allowed_extractors": ["default", "-generic"],
            "noplaylist": True,
            "extract_flat": "in_playlist",
            "playlist_items": "1",
            "extractor_retries": 0,
            "check_formats": False,
            "geo_bypass": False,
            "socket_timeout": settings.timeout_seconds,
            "proxy": settings.proxy,
            "cookiefile": _copy_of_cookies(settings.cookies) if settings.cookies else None,
        }
        super().__init__(options, auto_init=False)
        self.url = url
        self.settings = settings
        self.stop = stop
        self.host = Host(url, settings, stop)
        self._trouble: ClipError | None = None

    def locate(self) -> Media:
        """The file behind the link: the link itself, unless it is the page of a known site."""
        self.host.wait_for_turn()
        if not is_known_site(self.url):
            return Media(_file_behind(self.url), is_users_link=True)
        self.add_default_info_extractors()
        timeout = _REQUESTS_TO_RESOLVE * self.settings.timeout_seconds
        [media] = self.host.attempt(lambda: list(watched(self._resolve(), self.stop, timeout)))
        return media

    def urlopen(self, req: Any) -> Any:
        """Every request of an extractor comes through here, which shows what really failed."""
        if self.stop.is_set() or isinstance(self._trouble, RateLimit):
            raise RequestError("not sent")
        try:
            return super().urlopen(req)
        except RequestError as error:
            own = getattr(req, "url", req) == self.url and not self.host.is_youtube
            self._trouble = failures.of_request(error, can_be_dead=own)
            raise

    def send(self, request: Any) -> Any:
        """Make a request of our own, outside any extractor."""
        return super().urlopen(request)

    def _resolve(self) -> Generator[Media]:
        self._trouble = None
        try:
            info = self.extract_info(self.url, download=False)
        except Exception as error:  # an extractor that meets a changed site can raise anything
            cause = (
                error.exc_info[1] if isinstance(error, DownloadError) and error.exc_info else None
            )
            pause = self.settings.pause_seconds
            raise failures.of_site(cause or error, self._trouble, pause, self._secrets()) from None
        if info.get("_type", "video") != "video":
            raise ClipError("the link is a playlist or a channel; list the videos themselves")
        if info.get("is_live"):
            raise Temporary("the video is a live stream that has not ended")
        if urlsplit(info["url"]).scheme not in ("http", "https"):
            raise Temporary("the site offers the video over neither http nor https")
        yield Media(info["url"], dict(info.get("http_headers", {})), info.get("available_at") or 0)

    def _secrets(self) -> list[str]:
        values = [cookie.value for cookie in self.cookiejar]
        for proxy in self.proxies.values():
            values += re.split(r"[:/@]+", proxy)
        return [value for value in values if value and len(value) > 3]


def _copy_of_cookies(path: Path) -> io.StringIO:
    """yt-dlp rewrites the file that it is given, and prints any line that it cannot read."""
    try:
        lines = _COOKIE_LINE.findall(path.read_text("utf-8-sig", errors="replace"))
    except OSError as error:
        raise InputError(f"download.cookies cannot be read: {error.strerror}") from None
    if not lines:
        raise InputError("download.cookies holds no cookies; export them in Netscape format")
    cookies = [line.split("\t") for line in lines]
    for cookie in cookies:  # Python refuses the whole file, quoting the line, if these disagree
        cookie[1] = str(cookie[0].removeprefix("#HttpOnly_").startswith(".")).upper()
    rows = ["# Netscape HTTP Cookie File", *map("\t".join, cookies), ""]
    return io.StringIO("\n".join(rows))
