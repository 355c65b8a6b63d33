"""What the commands print."""

import json
import logging
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.filesize import decimal
from rich.table import Table

from clipmill.engine import progress

UNWRAPPED = 10_000  # columns, where there is no terminal to fit


class _LogLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        progress.console.print(record.getMessage(), style="dim", soft_wrap=True)


def show_log() -> None:
    progress.log.handlers = [_LogLines()]


@contextmanager
def logged_warnings(category: type[Warning]) -> Iterator[None]:
    """Show the warnings of this kind as plain lines, with no file name."""
    with warnings.catch_warnings(record=True) as caught:
        yield
    for warning in caught:
        if warning.category is category:
            progress.log.warning(warning.message)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def print_table(rows: Sequence[Mapping[str, object]]) -> None:
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name, value in rows[0].items():
        justify = "left" if isinstance(value, str) else "right"
        table.add_column(name, justify=justify, overflow="fold")  # type: ignore[arg-type]
    for row in rows:
        table.add_row(*map(_cell, row.values()))
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = UNWRAPPED
    console.line()
    console.print(table)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.1f}"
    return f"{value:,}" if isinstance(value, int) else str(value or "")


def print_lines(*lines: str) -> None:
    if lines:
        print("", *lines, sep="\n")


def size(count: int) -> str:
    return decimal(count) if count else ""
