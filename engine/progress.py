"""The log, and progress bars on standard error.

Both belong to the process, so that code in any thread can reach them without being handed one.
"""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from clipmill.engine.stopping import check_stop

LINE_SECONDS = 10  # between plain lines, where there is no terminal to draw on
QUIET_SECONDS = 0.5  # shorter work shows nothing

log = logging.getLogger("clipmill")
log.setLevel(logging.INFO)
log.propagate = False  # the command line and the flow each attach their own handler
console = Console(stderr=True, markup=False, highlight=False, emoji=False)
_bars: dict[str, Bar] = {}
_showing = threading.Lock()
_display = Live(
    console=console,
    transient=True,
    redirect_stdout=False,
    get_renderable=lambda: Group(*list(_bars.values())),
)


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
    """Show a bar below those of the other stages that are running."""
    with _showing:
        _bars[title] = shown = Bar(title, total, unit, done)
        if console.is_terminal:
            _display.start()
    try:
        yield shown
    finally:
        with _showing:
            _bars.pop(title, None)
            if not _bars:
                _display.stop()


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
