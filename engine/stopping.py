"""Stopping a run's work at once, whatever it is in the middle of."""

import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar, copy_context
from queue import Empty, Queue, ShutDown

POLL_SECONDS = 0.1
THREAD_NAME = "clipmill work"
_signal = ContextVar("stop", default=threading.Event())  # noqa: B039


class StoppedError(Exception):
    """The run was cancelled, or another of its tasks failed."""


def stop_signal() -> threading.Event:
    """Return the event that stops the run to which this thread's work belongs."""
    return _signal.get()


def check_stop() -> None:
    if stop_signal().is_set():
        raise StoppedError


@contextmanager
def stopped_by(signal: threading.Event) -> Iterator[None]:
    with _signal.set(signal):
        yield


def interruptible[T](items: Generator[T], check: Callable[[], None] = check_stop) -> Generator[T]:
    """Compute the items in another thread, and leave it behind as soon as `check` raises.

    A library call or a blocked socket cannot look at a signal, so this waits in its place.
    """
    results: Queue[T | BaseException] = Queue(maxsize=16)

    def produce() -> None:
        with suppress(ShutDown):  # The caller has stopped reading.
            try:
                with closing(items):
                    for item in items:
                        results.put(item)
            except BaseException as error:
                results.put(error)
            results.shutdown()

    check()
    threading.Thread(target=produce, name=THREAD_NAME, daemon=True, context=copy_context()).start()
    try:
        while True:
            try:
                result = results.get(timeout=POLL_SECONDS)
            except ShutDown:
                return
            except Empty:
                check()
                continue
            if isinstance(result, BaseException):
                raise result
            yield result
    finally:
        results.shutdown(immediate=True)


def call_interruptibly[T](work: Callable[[], T]) -> T:
    (result,) = interruptible(work() for _ in range(1))
    return result


def has_abandoned_work() -> bool:
    return any(thread.name == THREAD_NAME for thread in threading.enumerate())
