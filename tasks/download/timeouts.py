"""Giving up on a network call that is stopped or takes too long.

A socket's own timeout never fires while a server sends a byte now and then.
"""

import threading
import time
from collections.abc import Generator
from contextlib import closing

from clipmill.engine.stopping import interruptible
from clipmill.tasks.download.failures import STOPPED, TIMED_OUT, HostDownError, TemporaryError


def with_timeout[T](items: Generator[T], stop: threading.Event, seconds: float) -> Generator[T]:
    """Yield `items`, until `stop` is set or the next one takes more than so many seconds."""
    deadline = time.monotonic() + seconds

    def check() -> None:
        if stop.is_set():
            raise TemporaryError(STOPPED)
        if time.monotonic() > deadline:
            raise HostDownError(TIMED_OUT)

    with closing(interruptible(items, check)) as results:
        for result in results:
            yield result
            deadline = time.monotonic() + seconds
            check()
