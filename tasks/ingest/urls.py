"""Canonical URLs, so that all links to one video give the same source."""

import re
from urllib.parse import parse_qs, urlsplit

_VIDEO_ID = re.compile(r"[\w-]{11}", re.ASCII)
_YOUTUBE = re.compile(
    r"(https?://|//)?([\w-]+\.)*(youtube\.com|youtube-nocookie\.com|youtu\.be)(/|$)", re.IGNORECASE
)
_ID_IN_PATH = re.compile(r"/(?:embed|shorts|live|v|e|watch)/([^/&]+)")
WATCH = "https://www.youtube.com/watch?v="


def is_url(text: str) -> bool:
    return "://" in text or bool(_YOUTUBE.match(text))


def youtube_id(text: str) -> str | None:
    """Return the id if `text` is a bare YouTube id, or its canonical link."""
    return video_id if _VIDEO_ID.fullmatch(video_id := text.removeprefix(WATCH)) else None


def canonical_url(text: str) -> str:
    """Raises ValueError with advice if `text` is neither a web address nor a YouTube id."""
    if video_id := youtube_id(text):
        return WATCH + video_id
    if _YOUTUBE.match(text):
        return WATCH + _id_in_link(text)
    parts = urlsplit(text)
    if parts.scheme not in {"http", "https"} or not parts.hostname:
        raise ValueError("it must begin with http:// or https://, and a file belongs under path")
    user, at, host = parts.netloc.rpartition("@")
    return parts._replace(netloc=user + at + host.lower(), fragment="").geturl()


def _id_in_link(text: str) -> str:
    parts = urlsplit(text if "//" in text[:8] else f"//{text}")
    if (parts.hostname or "").endswith("youtu.be"):
        found = re.split("[/&]", parts.path.lstrip("/"))[0]
    elif match := _ID_IN_PATH.match(parts.path):
        found = match[1]
    else:
        found = parse_qs(parts.query.replace("&amp;", "&")).get("v", [""])[0].partition("?")[0]
    if not _VIDEO_ID.fullmatch(found) or found == "videoseries":
        raise ValueError("it does not name one YouTube video, whose id has 11 characters")
    return found


def source_of(url: str) -> str:
    """The video behind a canonical, public URL: its YouTube id, or the address without scheme."""
    if url.startswith(WATCH):
        return url.removeprefix(WATCH)
    parts = urlsplit(url)
    return parts.netloc + parts.path + (f"?{parts.query}" if parts.query else "")
