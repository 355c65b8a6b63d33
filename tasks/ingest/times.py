"""The start and end of each clip, in seconds."""

import re

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.columns import plain
from clipmill.tasks.ingest.link_secrets import excerpt
from clipmill.tasks.ingest.tables import Row, Table

MAX_SECONDS = 24 * 3600

_SECONDS = r"(\d+(?:[.,]\d*)?|[.,]\d+)"
# Each form captures hours, minutes and seconds: 83.5 or 8.35e1, 0:01:23.5, and 1m23.5s.
_FORMS = [
    re.compile(r"()()(\+?(?:\d+(?:[.,]\d*)?|[.,]\d+)|\d+(?:[.,]\d+)?e[-+]?\d+)"),
    re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:[.,]\d+)?)"),
    re.compile(rf"(?=.)(?:(\d+) ?h ?)?(?:(\d+) ?m(?:in)? ?)?(?:{_SECONDS} ?s(?:ecs?|econds?)?)?"),
]
# A thousands separator that cannot be a decimal mark: 1,234.5 or 1.234,5 or 1 234.
_GROUPED = re.compile(r"([1-9]\d{0,2})(?:,(\d{3}\.\d+)|\.(\d{3},\d+)|[\s'](\d{3}(?:[.,]\d+)?))")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_OTHER_UNIT = re.compile(r"(start|end)(time)?(ms|milli\w*|frames?|min\w*|hh\w*|mm\w*)")


def parse_seconds(text: str) -> float | None:
    """Read `83.5`, `83,5`, `1:23.5`, `0:01:23.5` or `1m23.5s`. Return None for other text."""
    if grouped := _GROUPED.fullmatch(text):
        text = "".join(grouped.groups(""))
    for form in _FORMS:
        if match := form.fullmatch(text.lower()):
            hours, minutes, seconds = (float(p.replace(",", ".") or 0) for p in match.groups(""))
            # Rounding gives every spelling of a time the same number, and so the same key.
            return round(hours * 3600 + minutes * 60 + seconds, 6)
    return None


def read_windows(table: Table) -> list[tuple[float | None, float | None]]:
    """Return the start and end of each row."""
    for header in table.unused:
        # Ignoring a column such as `start_frame` would silently select the whole video.
        if (match := _OTHER_UNIT.fullmatch(plain(header))) and match[1] not in table.columns:
            raise InputError(
                f"{table.name}: the column {header!r} is not understood. "
                f"Name it {match[1]}, and give times in seconds or as 1:23.5."
            )
    # Without a start, a duration describes the whole video and sets no window.
    uses_duration = "start" in table.columns and "end" not in table.columns
    columns = ["start", "duration" if uses_duration else "end"]
    separator = _possible_thousands_separator(table, columns)
    windows = []
    for row in table.rows:
        start, end = (_read_time(row, column, separator) for column in columns)
        if uses_duration and end is not None:
            end = round((start or 0) + end, 6)
        if end is not None and end <= (start or 0):
            raise row.error(f"the end, {end:g} s, is not after the start, {start or 0:g} s.")
        windows.append((start, end))
    return windows


def _possible_thousands_separator(table: Table, columns: list[str]) -> str | None:
    """Return the mark that the table's other times do not show to be its decimal mark."""
    cells = (row.keyword(column) for row in table.rows for column in columns)
    clear = "".join(cell for cell in cells if not _THOUSANDS_OR_DECIMALS.fullmatch(cell))
    if "," in clear and "." not in clear:
        return "."
    return None if table.delimiter == ";" and "." not in clear else ","


def _read_time(row: Row, column: str, separator: str | None) -> float | None:
    if not (cell := row.keyword(column)):
        return None
    if separator and separator in cell and _THOUSANDS_OR_DECIMALS.fullmatch(cell):
        whole, decimal = cell.replace(separator, ""), cell.replace(",", ".")
        raise row.error(
            f"{column} {cell!r} could be {whole} or {decimal} seconds. "
            "Write all times with one decimal mark and no thousands separator."
        )
    seconds = parse_seconds(cell)
    if seconds is None or seconds > MAX_SECONDS:
        raise row.error(
            f"{column} {excerpt(cell)!r} is not a time between 0 and 24 hours. "
            "Write seconds (83.5) or minutes and seconds (1:23.5)."
        )
    return seconds
