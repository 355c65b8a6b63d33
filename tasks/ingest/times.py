"""The start and end of each clip, in seconds."""

import re

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.columns import plain
from clipmill.tasks.ingest.link_secrets import excerpt
from clipmill.tasks.ingest.tables import Table

MAX_SECONDS = 24 * 3600
BLANKS = frozenset({"", "-", "na", "n/a", "nan", "none", "null"})
"""How programs and people write that a cell has no value. Never applied to ids or labels."""

_SECONDS = r"(\d+(?:[.,]\d*)?|[.,]\d+)"
_FORMS = [
    re.compile(rf"()()\+?{_SECONDS}"),
    re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)"),
    re.compile(rf"(?=.)(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(?:{_SECONDS} ?s(?:ecs?|econds?)?)?"),
    re.compile(r"()()(\d+(?:[.,]\d+)?e[-+]?\d+)"),
]
_GROUPED = re.compile(r"([1-9]\d{0,2})(?:,(\d{3}\.\d+)|\.(\d{3},\d+)|[\s'](\d{3}(?:[.,]\d+)?))")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def parse_seconds(text: str) -> float | None:
    """Seconds from `83.5`, `83,5`, `1:23.5`, `0:01:23.5` or `1m23.5s`; None if it is not a time."""
    if grouped := _GROUPED.fullmatch(text):
        text = "".join(grouped.groups(""))
    for form in _FORMS:
        if match := form.fullmatch(text.lower()):
            hours, minutes, seconds = (float(p.replace(",", ".") or 0) for p in match.groups(""))
            # Rounded, so that every spelling of a time gives the same number and the same key.
            return round(hours * 3600 + minutes * 60 + seconds, 6)
    return None


def read_windows(table: Table) -> list[tuple[float | None, float | None]]:
    _check_headers(table)
    # Alone, a duration describes the whole video and sets no window.
    uses_duration = "start" in table.cells and "end" not in table.cells
    names = ["start", "duration" if uses_duration else "end"]
    doubtful = _doubtful_mark(table, [cell for name in names for cell in table.column(name)])
    windows = []
    columns = (_read_column(table, name, doubtful) for name in names)
    for index, (start, end) in enumerate(zip(*columns, strict=True)):
        if uses_duration and end is not None:
            end = round((start or 0) + end, 6)
        if end is not None and end <= (start or 0):
            raise table.error(
                index, f"the end, {end:g} s, is not after the start, {start or 0:g} s."
            )
        windows.append((start, end))
    return windows


def _check_headers(table: Table) -> None:
    """Passing over `start_frame` would silently turn a window into the whole video."""
    for column in ("start", "end"):
        for header in table.unused if column not in table.cells else []:
            if re.fullmatch(
                rf"{column}(time)?(ms|milli\w*|frames?|min\w*|hh\w*|mm\w*)", plain(header)
            ):
                raise InputError(
                    f"{table.name}: the column {header!r} is not understood. "
                    f"Name it {column}, and give times in seconds or as 1:23.5."
                )


def _doubtful_mark(table: Table, cells: list[str]) -> str:
    """The mark that may separate thousands in this table, so that `1,234` cannot be trusted."""
    plain_cells = "".join(cell for cell in cells if not _THOUSANDS_OR_DECIMALS.fullmatch(cell))
    if "," in plain_cells and "." not in plain_cells:
        return "."
    return "" if table.delimiter == ";" and "." not in plain_cells else ","


def _read_column(table: Table, name: str, doubtful: str) -> list[float | None]:
    values: list[float | None] = []
    for index, cell in enumerate(table.column(name)):
        if cell.lower() in BLANKS:
            values.append(None)
            continue
        if (match := _THOUSANDS_OR_DECIMALS.fullmatch(cell)) and match[1] == doubtful:
            whole, decimal = cell.replace(doubtful, ""), cell.replace(",", ".")
            raise table.error(
                index,
                f"{name} {cell!r} could be {whole} or {decimal} seconds. "
                "Write all times with one decimal mark and no thousands separator.",
            )
        seconds = parse_seconds(cell)
        if seconds is None or seconds > MAX_SECONDS:
            raise table.error(
                index,
                f"{name} {excerpt(cell)!r} is not a time between 0 and 24 hours. "
                "Write seconds (83.5) or minutes and seconds (1:23.5).",
            )
        values.append(seconds)
    return values
