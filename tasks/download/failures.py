"""Classify download errors. An error is temporary unless it shows that the link is dead.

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


class TemporaryError(ClipError):
    """The download failed, but a later run may succeed."""

    def __init__(self, reason: str, *, attempted: bool = True) -> None:
        super().__init__(reason, permanent=False, attempted=attempted)


class RetryableError(TemporaryError):
    """The request failed, but a retry within this run may succeed."""


class HostDownError(RetryableError):
    """The host as a whole does not answer."""


class RateLimitError(RetryableError):
    """The host asks for a pause. `seconds` is its length, if that is known."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


STOPPED = "the run was stopped"
TIMED_OUT = "the server timed out"
DROPPED = "the connection dropped"

_DEAD_STATUSES = {404: "not found", 410: "removed", 451: "blocked for legal reasons"}
_RATE_LIMIT_MESSAGES = {
    r"not a bot|captcha": "the site asks for a bot check; wait, or set download.cookies",
    r"try again later|rate.limit": "the site's rate limit was reached; try again later",
}
_DEAD_MESSAGES = {
    r"private video|video is private": "the video is private",
    r"members.only|channel's members": "the video is private to the channel's members",
    r"(has been|was) (removed|deleted|terminated)": "the video has been removed",
    r"no longer available|isn.t available anymore": "the video has been removed",
    r"blocked it|copyright (claim|grounds)": "the video is blocked on copyright grounds",
}


def from_request_error(error: RequestError, *, can_be_dead: bool) -> ClipError:
    """Only a listed link `can_be_dead`, since a link that a site returned may just have expired."""
    if isinstance(error, HTTPError):
        return _from_status(error, can_be_dead)
    if isinstance(error, ProxyError):
        return HostDownError("the proxy cannot be reached or refused the connection")
    if isinstance(error, CertificateVerifyError):
        return TemporaryError("the server's certificate cannot be verified")
    if not isinstance(error, TransportError):
        return TemporaryError("the request cannot be sent; check the link and download.proxy")
    if "timed out" in str(error):
        return HostDownError(TIMED_OUT)
    if isinstance(error, IncompleteRead) or re.search("aborted|reset", str(error)):
        return RetryableError(DROPPED)
    return HostDownError("the server cannot be reached; check the network")


def _from_status(error: HTTPError, can_be_dead: bool) -> ClipError:
    status = error.status
    wait = _retry_after_seconds(error.response.headers.get("Retry-After", ""))
    if status == 429:
        return RateLimitError("the site's rate limit was reached (HTTP 429)", wait)
    if status >= 500 or status == 408:
        reason = f"the server reported an error (HTTP {status})"
        if wait is not None:
            return RateLimitError(reason, wait)
        return HostDownError(reason) if status in (502, 503, 504) else RetryableError(reason)
    if can_be_dead and status in _DEAD_STATUSES:
        return ClipError(f"the link is dead: {_DEAD_STATUSES[status]} (HTTP {status})")
    return TemporaryError(f"the server refused the request (HTTP {status})")


def _retry_after_seconds(header: str) -> float | None:
    if header.strip().isdecimal():
        return min(float(header), 24 * 3600)
    date = parsedate_tz(header)
    return max(0, mktime_tz(date) - time.time()) if date else None


def from_extractor_error(
    error: BaseException, http_error: ClipError | None, pause_seconds: float, secrets: Iterable[str]
) -> ClipError:
    """Classify an extractor's error. `http_error` is the failed request behind it, if any."""
    if isinstance(error, GeoRestrictedError):
        return ClipError("the video is blocked in this country")
    message = ""
    if isinstance(error, ExtractorError) and not isinstance(error.cause, RequestError):
        message = error.orig_msg
    # Check rate limits first, because YouTube words one as "Video unavailable", like a removal.
    for pattern, reason in _RATE_LIMIT_MESSAGES.items():
        if re.search(pattern, message, re.IGNORECASE):
            return RateLimitError(reason, pause_seconds)
    for pattern, reason in _DEAD_MESSAGES.items():
        if re.search(pattern, message, re.IGNORECASE):
            return ClipError(reason)
    site_refused = message and getattr(error, "expected", False)
    if http_error and (isinstance(http_error, RetryableError) or not site_refused):
        return http_error
    if "--cookies" in message:
        return TemporaryError("the site wants a signed-in user; set download.cookies")
    if "Requested format is not available" in message:
        return TemporaryError("the site offers the video only as a segmented stream, or not at all")
    for secret in secrets:
        message = message.replace(secret, "...")
    message = re.sub(r"\w+://\S+", "...", message)[:200]
    return TemporaryError(f"the site gave no video: {message or type(error).__name__}")
