"""Politeness to each host, shared by every thread: pacing, retries and pauses."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from urllib.parse import urlsplit

from clipmill.tasks.download.failures import STOPPED, Outage, Passing, RateLimit, Temporary
from clipmill.tasks.download.settings import DownloadSettings

OUTAGES_BEFORE_PAUSE = 20
"""After this many sources in a row find a host down, the rest need not wait to find the same."""

_YOUTUBE = ("youtube.com", "youtu.be", "youtube-nocookie.com")


@dataclass
class _State:
    next_start: float = 0
    paused_until: float = 0
    pause_reason: str = ""
    outages: int = 0


_lock = threading.Lock()
_states: defaultdict[str, _State] = defaultdict(_State)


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
        with _lock:
            self._state = _states[
                "youtube" if self.is_youtube else f"{parts.hostname}:{parts.port}"
            ]

    def sleep(self, seconds: float) -> None:
        if self._stop.wait(max(0, seconds)):
            raise Temporary(STOPPED)

    def wait_for_turn(self) -> None:
        """Wait until one more video may be started."""
        settings, state = self._settings, self._state
        gap = settings.youtube_interval_seconds if self.is_youtube else settings.interval_seconds
        while True:
            self._sit_out_pause()
            with _lock:
                wait = state.next_start - time.monotonic()
                if wait <= 0:
                    state.next_start = time.monotonic() + gap
                    return
            self.sleep(min(wait, 1))  # a pause may begin meanwhile

    def attempt[T](self, action: Callable[[], T]) -> T:
        """Call `action`, and again after a growing wait while its trouble may pass."""
        tries = count()
        while True:
            self._sit_out_pause()
            try:
                result = action()
            except Passing as trouble:
                self._has_failed = True
                self._back_off(trouble, next(tries))
            else:
                with _lock:
                    self._state.outages = 0
                return result

    def _back_off(self, trouble: Passing, retries: int) -> None:
        settings = self._settings
        last = retries >= settings.retries
        wait = settings.backoff_seconds * 2**retries
        if isinstance(trouble, RateLimit):
            unstated = settings.pause_seconds if last else wait
            self._pause(unstated if trouble.seconds is None else trouble.seconds, trouble.reason)
        elif not last:
            self.sleep(wait)
        elif isinstance(trouble, Outage):
            with _lock:
                self._state.outages += 1
            if self._state.outages >= OUTAGES_BEFORE_PAUSE:
                self._pause(settings.pause_seconds, trouble.reason)
        if last:
            raise trouble

    def _pause(self, seconds: float, reason: str) -> None:
        with _lock:
            self._state.paused_until = max(self._state.paused_until, time.monotonic() + seconds)
            self._state.pause_reason = reason

    def _sit_out_pause(self) -> None:
        self.sleep(0)
        while (left := self._state.paused_until - time.monotonic()) > 0:
            if left > self._settings.max_wait_seconds:
                reason = f"the host is paused: {self._state.pause_reason}"
                raise Temporary(reason, attempted=self._has_failed)
            self.sleep(left)
