"""Progress on standard error, and the signal that stops long work.

Both belong to the process, so that code in any thread can reach them without being handed one.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

LINE_SECONDS = 10  # between plain lines, where there is no terminal to draw on
QUIET_SECONDS = 0.5  # shorter work shows nothing

log = logging.getLogger("clipmill")
log.setLevel(logging.INFO)
log.propagate = False  # the command line and the flow each attach their own handler
console = Console(stderr=True, markup=False, highlight=False, emoji=False)
stop = threading.Event()
_wanted: ContextVar[Callable[[], bool]] = ContextVar("wanted", default=lambda: True)
_bars: dict[str, Bar] = {}


class StoppedError(Exception):
    """The run was cancelled, or another of its tasks failed."""


def check_stop() -> None:
    if stop.is_set() or not _wanted.get()():
        raise StoppedError


@contextmanager
def stopping_unless(wanted: Callable[[], bool]) -> Iterator[None]:
    """Give this thread's work a signal of its own, in a process that serves several runs."""
    before = _wanted.set(wanted)
    try:
        yield
    finally:
        _wanted.reset(before)


class Bar:
    def __init__(self, title: str, total: int, unit: str, done: int) -> None:
        self.title, self.total, self.unit, self.done = title, total, unit, done
        self.note = ""
        self._first = done
        self._started = self._logged = time.monotonic()
        self._lock = threading.Lock()

    def advance(self, count: int = 1) -> None:
        with self._lock:
            self.done += count
            if not console.is_terminal and time.monotonic() - self._logged >= LINE_SECONDS:
                self._logged = time.monotonic()
                log.info("%s: %s", self.title, self._figures())

    def _figures(self) -> str:
        done = self.done - self._first
        rate = done / max(time.monotonic() - self._started, 1e-9)
        # The first unit has waited for its whole batch, so it says nothing of the rest.
        left = timedelta(seconds=round((self.total - self.done) / rate)) if done > 1 else "?"
        counts = f"{self.done:,}/{self.total:,} {self.unit}, {rate:,.1f}/s, {left} left"
        return f"{counts}, {self.note}" if self.note else counts

    def __rich__(self) -> Table:
        line = Table.grid(padding=(0, 1))
        if time.monotonic() - self._started >= QUIET_SECONDS:
            line.add_row(self.title, ProgressBar(self.total, self.done, width=20), self._figures())
        return line


@contextmanager
def bar(title: str, total: int, unit: str, done: int = 0) -> Iterator[Bar]:
    _bars[title] = shown = Bar(title, total, unit, done)
    try:
        if console.is_terminal:
            with Live(shown, console=console, transient=True, redirect_stdout=False):
                yield shown
        else:
            yield shown
    finally:
        del _bars[title]


def advance(title: str) -> None:
    """Count one unit on a bar, if this process shows it."""
    if shown := _bars.get(title):
        shown.advance()


def track[T](items: Sequence[T], title: str, unit: str) -> Iterator[T]:
    with bar(title, len(items), unit) as shown:
        for item in items:
            check_stop()
            yield item
            shown.advance()
