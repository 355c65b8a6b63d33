"""Tell a dead link from passing trouble. Whatever is not known to be dead is temporary.

Reasons are written here rather than quoted from network errors, which can hold the proxy's
address and password, a signed URL or a cookie.
"""

import re
import time
from collections.abc import Iterable
from email.utils import mktime_tz, parsedate_tz

from yt_dlp.networking.exceptions import (
    CertificateVerifyError,
    HTTPError,
    IncompleteRead,
    ProxyError,
    RequestError,
    TransportError,
)
from yt_dlp.utils import ExtractorError, GeoRestrictedError

from clipmill.media.errors import ClipError


class Temporary(ClipError):
    """Another run may succeed."""

    def __init__(self, reason: str, *, attempted: bool = True) -> None:
        super().__init__(reason, permanent=False, attempted=attempted)


class Passing(Temporary):
    """Another try in a moment may succeed."""


class Outage(Passing):
    """The host as a whole does not answer."""


class RateLimit(Passing):
    """The host wants to be left alone, for `seconds` if it said how long."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


STOPPED = "the run was stopped"
TIMED_OUT = "the server timed out"
DROPPED = "the connection dropped"

_DEAD_STATUSES = {404: "not found", 410: "removed", 451: "blocked for legal reasons"}
_RATE_LIMITS = {
    r"not a bot|captcha": "the site asks for a bot check; wait, or set download.cookies",
    r"try again later|rate.limit": "the site's rate limit was reached; try again later",
}
_DEAD = {
    r"private video|video is private": "the video is private",
    r"members.only|channel's members": "the video is private to the channel's members",
    r"(has been|was) (removed|deleted|terminated)": "the video has been removed",
    r"no longer available|isn.t available anymore": "the video has been removed",
    r"blocked it|copyright (claim|grounds)": "the video is blocked on copyright grounds",
}


def of_request(error: RequestError, *, can_be_dead: bool) -> ClipError:
    """Only the user's own link `can_be_dead`: one that a site handed out may just have expired."""
    if isinstance(error, HTTPError):
        return _of_status(error, can_be_dead)
    if isinstance(error, ProxyError):
        return Outage("the proxy cannot be reached or refused the connection")
    if isinstance(error, CertificateVerifyError):
        return Temporary("the server's certificate cannot be verified")
    if not isinstance(error, TransportError):
        return Temporary("the request cannot be sent; check the link and download.proxy")
    if "timed out" in str(error):
        return Outage(TIMED_OUT)
    if isinstance(error, IncompleteRead) or re.search("aborted|reset", str(error)):
        return Passing(DROPPED)
    return Outage("the server cannot be reached; check the network")


def _of_status(error: HTTPError, can_be_dead: bool) -> ClipError:
    status = error.status
    wait = _retry_after(error.response.headers.get("Retry-After", ""))
    if status == 429:
        return RateLimit("the site's rate limit was reached (HTTP 429)", wait)
    if status >= 500 or status == 408:
        reason = f"the server has trouble (HTTP {status})"
        if wait is not None:
            return RateLimit(reason, wait)
        return Outage(reason) if status in (502, 503, 504) else Passing(reason)
    if can_be_dead and status in _DEAD_STATUSES:
        return ClipError(f"the link is dead: {_DEAD_STATUSES[status]} (HTTP {status})")
    return Temporary(f"the server refused the request (HTTP {status})")


def _retry_after(header: str) -> float | None:
    if header.strip().isdecimal():
        return min(float(header), 24 * 3600)
    date = parsedate_tz(header)
    return max(0, mktime_tz(date) - time.time()) if date else None


def of_site(
    error: BaseException, request: ClipError | None, pause_seconds: float, secrets: Iterable[str]
) -> ClipError:
    """Explain an extractor's failure. It hides a failed `request` behind messages of its own."""
    if isinstance(error, GeoRestrictedError):
        return ClipError("the video is blocked in this country")
    said = ""
    if isinstance(error, ExtractorError) and not isinstance(error.cause, RequestError):
        said = error.orig_msg
    # Rate limits come first: YouTube's begins "Video unavailable", like its removals.
    for pattern, reason in _RATE_LIMITS.items():
        if re.search(pattern, said, re.IGNORECASE):
            return RateLimit(reason, pause_seconds)
    for pattern, reason in _DEAD.items():
        if re.search(pattern, said, re.IGNORECASE):
            return ClipError(reason)
    site_refused = said and getattr(error, "expected", False)
    if request and (isinstance(request, Passing) or not site_refused):
        return request
    if "--cookies" in said:
        return Temporary("the site wants a signed-in user; set download.cookies")
    if "Requested format is not available" in said:
        return Temporary("the site offers the video only as a segmented stream, or not at all")
    for secret in secrets:
        said = said.replace(secret, "...")
    said = re.sub(r"\w+://\S+", "...", said)[:200]
    return Temporary(f"the site gave no video: {said or type(error).__name__}")
