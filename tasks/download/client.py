"""yt-dlp, set up to find a video's file and to make requests with the user's cookies and proxy."""

import io
import logging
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
from clipmill.tasks.download.failures import RateLimitError, TemporaryError
from clipmill.tasks.download.hosts import Host
from clipmill.tasks.download.settings import DownloadSettings
from clipmill.tasks.download.timeouts import with_timeout

_COOKIE_LINE = re.compile(
    r"^(?:[^\t\n]*\t){4}(?:\d+(?:\.\d+)?)?\t[^\t\n]*\t[^\t\n]*$", re.MULTILINE
)
_DROPBOX = re.compile(r"https?://(www\.)?dropbox\.com/(s|sh|scl/f[io])/")
_TIMEOUTS_TO_RESOLVE = 10  # Resolving a page takes several requests, so it gets more time.


@dataclass(frozen=True)
class Media:
    """The address of a video's file, and how to request it."""

    url: str
    headers: dict[str, str] = field(default_factory=dict)
    available_at: float = 0  # The site refuses to serve the file before this Unix time.
    is_listed_link: bool = False  # True if the link is from the clip list, and not from a site.


_matching = threading.Lock()


@lru_cache(maxsize=256)
def is_known_site(url: str) -> bool:
    """Say whether a link is a page that yt-dlp must resolve, rather than the file itself."""
    # The generic extractor would take any video on any page, such as an error page's advert.
    sites = (site for site in gen_extractor_classes() if site.ie_key() != "Generic")
    with _matching:  # The first call compiles 2,000 patterns, which each thread would do again.
        return not _DROPBOX.match(url) and any(site.suitable(url) for site in sites)


class Client(YoutubeDL):  # type: ignore[misc]
    """The connection to one source video."""

    def __init__(self, url: str, settings: DownloadSettings, stop: threading.Event) -> None:
        options = {
            # yt-dlp's messages can quote the proxy and signed URLs, so they are all discarded.
            "logger": logging.Logger("yt-dlp", logging.CRITICAL),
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
        self._http_error: ClipError | None = None

    def locate(self) -> Media:
        """Find the video's file. That is the link itself, unless it is a page of a known site."""
        self.host.wait_for_turn()
        if _DROPBOX.match(self.url):  # Without dl=1, Dropbox answers with a preview page.
            return Media(update_url_query(self.url, {"dl": "1"}), is_listed_link=True)
        if not is_known_site(self.url):
            return Media(self.url, is_listed_link=True)
        self.add_default_info_extractors()
        timeout = _TIMEOUTS_TO_RESOLVE * self.settings.timeout_seconds
        return self.host.retry(lambda: next(with_timeout(self._resolve(), self.stop, timeout)))

    def urlopen(self, req: Any) -> Any:
        """Send an extractor's request and record its failure, which the extractor would hide."""
        if self.stop.is_set() or isinstance(self._http_error, RateLimitError):
            raise RequestError("not sent")
        try:
            return super().urlopen(req)
        except RequestError as error:
            can_be_dead = getattr(req, "url", req) == self.url and not self.host.is_youtube
            self._http_error = failures.from_request_error(error, can_be_dead=can_be_dead)
            raise

    def send(self, request: Any) -> Any:
        """Make a request of our own, outside any extractor."""
        return super().urlopen(request)

    def _resolve(self) -> Generator[Media]:
        self._http_error = None
        try:
            info = self.extract_info(self.url, download=False)
        except Exception as error:  # An extractor can raise anything when its site has changed.
            cause = error
            if isinstance(error, DownloadError) and error.exc_info:
                cause = error.exc_info[1] or error
            pause, secrets = self.settings.pause_seconds, self._secrets()
            raise failures.from_extractor_error(cause, self._http_error, pause, secrets) from None
        if info.get("_type", "video") != "video":
            raise ClipError("the link is a playlist or a channel; list the videos themselves")
        if info.get("is_live"):
            raise TemporaryError("the video is a live stream that has not ended")
        if urlsplit(info["url"]).scheme not in ("http", "https"):
            raise TemporaryError("the site offers the video over neither http nor https")
        yield Media(info["url"], dict(info.get("http_headers", {})), info.get("available_at") or 0)

    def _secrets(self) -> list[str]:
        values = [cookie.value for cookie in self.cookiejar]
        for proxy in self.proxies.values():
            values += re.split(r"[:/@]+", proxy)
        return [value for value in values if value and len(value) > 3]


def _copy_of_cookies(path: Path) -> io.StringIO:
    """Copy the valid lines, since yt-dlp rewrites its cookie file and prints any bad line."""
    try:
        lines = _COOKIE_LINE.findall(path.read_text("utf-8-sig", errors="replace"))
    except OSError as error:
        raise InputError(f"download.cookies cannot be read: {error.strerror}") from None
    if not lines:
        raise InputError("download.cookies holds no cookies; export them in Netscape format")
    cookies = [line.split("\t") for line in lines]
    for cookie in cookies:  # Python refuses a subdomain flag that disagrees with the domain's dot.
        cookie[1] = str(cookie[0].removeprefix("#HttpOnly_").startswith(".")).upper()
    rows = ["# Netscape HTTP Cookie File", *map("\t".join, cookies), ""]
    return io.StringIO("\n".join(rows))
