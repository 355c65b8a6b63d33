"""Make blocking network calls interruptible.

A blocked socket cannot see a stop event, and its timeout never fires while a server sends a byte
now and then. So network calls run in a daemon thread, which the caller can abandon.
"""

import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress
from queue import Empty, Queue, ShutDown

from clipmill.tasks.download.failures import STOPPED, TIMED_OUT, HostDownError, TemporaryError

_POLL_SECONDS = 0.1


def interruptible[T](
    items: Generator[T], stop: threading.Event, timeout_seconds: float
) -> Generator[T]:
    """Yield `items`, giving up when `stop` is set or the next one takes too long."""
    results: Queue[T | Exception] = Queue(maxsize=16)

    def produce() -> None:
        with suppress(ShutDown):  # The caller has stopped reading.
            try:
                with closing(items):
                    for item in items:
                        results.put(item)
            except Exception as error:
                results.put(error)
            results.shutdown()

    threading.Thread(target=produce, daemon=True).start()
    try:
        deadline = time.monotonic() + timeout_seconds
        while not stop.is_set():
            try:
                result = results.get(timeout=_POLL_SECONDS)
            except ShutDown:
                return
            except Empty:
                if time.monotonic() > deadline:
                    raise HostDownError(TIMED_OUT) from None
                continue
            if isinstance(result, Exception):
                raise result
            yield result
            deadline = time.monotonic() + timeout_seconds
        raise TemporaryError(STOPPED)
    finally:
        results.shutdown(immediate=True)
