"""Wait on the network without being held by it.

A blocked socket cannot see a stop event, and its timeout never fires while a server sends a byte
now and then. So network calls run on a thread of their own, which can be left behind.
"""

import queue
import threading
import time
from collections.abc import Generator
from contextlib import closing, suppress

from clipmill.tasks.download.failures import STOPPED, TIMED_OUT, Outage, Temporary

_POLL_SECONDS = 0.1


def watched[T](items: Generator[T], stop: threading.Event, timeout_seconds: float) -> Generator[T]:
    """Yield `items`, giving up when `stop` is set or the next one takes too long."""
    results: queue.Queue[tuple[T] | Exception | None] = queue.Queue(maxsize=16)
    abandoned = threading.Event()

    def hand_over(result: tuple[T] | Exception | None) -> bool:
        while not abandoned.is_set():
            with suppress(queue.Full):
                results.put(result, timeout=_POLL_SECONDS)
                return True
        return False

    def produce() -> None:
        try:
            with closing(items):
                for item in items:
                    if not hand_over((item,)):
                        break
        except Exception as error:
            hand_over(error)
        else:
            hand_over(None)

    threading.Thread(target=produce, daemon=True).start()
    try:
        deadline = time.monotonic() + timeout_seconds
        while not stop.is_set():
            try:
                result = results.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                if time.monotonic() > deadline:
                    raise Outage(TIMED_OUT) from None
                continue
            if result is None:
                return
            if isinstance(result, Exception):
                raise result
            yield result[0]
            deadline = time.monotonic() + timeout_seconds
        raise Temporary(STOPPED)
    finally:
        abandoned.set()
