"""Rate limiting, retries and pauses for each host. All threads share a host's state."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import urlsplit

from clipmill.tasks.download.failures import (
    STOPPED,
    HostDownError,
    RateLimitError,
    RetryableError,
    TemporaryError,
)
from clipmill.tasks.download.settings import DownloadSettings

OUTAGES_BEFORE_PAUSE = 20  # A host is paused once this many videos in a row have found it down.
_YOUTUBE = ("youtube.com", "youtu.be", "youtube-nocookie.com")


@dataclass
class _HostState:
    next_start: float = 0
    paused_until: float = 0
    pause_reason: str = ""
    outages: int = 0


_lock = threading.Lock()
_states: defaultdict[str, _HostState] = defaultdict(_HostState)


def forget_hosts() -> None:
    """Lift every pause, as a new process would."""
    with _lock:
        _states.clear()


class Host:
    """The host of `url`, as seen by the thread that fetches it."""

    def __init__(self, url: str, settings: DownloadSettings, stop: threading.Event) -> None:
        parts = urlsplit(url)
        self.is_youtube = any(f".{parts.hostname}".endswith(f".{name}") for name in _YOUTUBE)
        self._settings = settings
        self._stop = stop
        self._has_failed = False
        name = "youtube" if self.is_youtube else f"{parts.hostname}:{parts.port}"
        with _lock:
            self._state = _states[name]

    def sleep(self, seconds: float) -> None:
        """Wait, and raise as soon as the run is stopped. `sleep(0)` only checks for a stop."""
        if self._stop.wait(max(0, seconds)):
            raise TemporaryError(STOPPED)

    def wait_for_turn(self) -> None:
        """Wait until one more video may be started."""
        settings, state = self._settings, self._state
        gap = settings.youtube_interval_seconds if self.is_youtube else settings.interval_seconds
        while True:
            self._wait_while_paused()
            with _lock:
                wait = state.next_start - time.monotonic()
                if wait <= 0:
                    state.next_start = time.monotonic() + gap
                    return
            self.sleep(min(wait, 1))  # Wake up often, since a pause may begin meanwhile.

    def retry[T](self, action: Callable[[], T]) -> T:
        """Call `action`, and retry it with exponential back-off if it raises a RetryableError."""
        retries = 0
        while True:
            self._wait_while_paused()
            try:
                result = action()
            except RetryableError as error:
                self._has_failed = True
                self._back_off(error, retries)
                retries += 1
            else:
                with _lock:
                    self._state.outages = 0
                return result

    def _back_off(self, error: RetryableError, retries: int) -> None:
        """Wait before the next retry or pause the host. Raise `error` if no retry is left."""
        settings = self._settings
        is_last = retries >= settings.retries
        wait = settings.backoff_seconds * 2**retries
        if isinstance(error, RateLimitError):
            default = settings.pause_seconds if is_last else wait
            self._pause(default if error.seconds is None else error.seconds, error.reason)
        elif not is_last:
            self.sleep(wait)
        elif isinstance(error, HostDownError):
            with _lock:
                self._state.outages += 1
            if self._state.outages >= OUTAGES_BEFORE_PAUSE:
                self._pause(settings.pause_seconds, error.reason)
        if is_last:
            raise error

    def _pause(self, seconds: float, reason: str) -> None:
        with _lock:
            self._state.paused_until = max(self._state.paused_until, time.monotonic() + seconds)
            self._state.pause_reason = reason

    def _wait_while_paused(self) -> None:
        self.sleep(0)
        while (left := self._state.paused_until - time.monotonic()) > 0:
            if left > self._settings.max_wait_seconds:
                reason = f"the host is paused: {self._state.pause_reason}"
                raise TemporaryError(reason, attempted=self._has_failed)
            self.sleep(left)
