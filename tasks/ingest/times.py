"""The start and end of each clip, in seconds."""

import re
from collections.abc import Callable, Iterable

from clipmill.tasks.ingest.columns import ColumnError
from clipmill.tasks.ingest.link_secrets import excerpt
from clipmill.tasks.ingest.tables import Table, keyword

type Times = list[float | None]
type FrameRate = Callable[[str], float | None]
"""Gives the frames a second of a named video, if they are known."""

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
# Words in a column's name, and the seconds in each such unit.
_UNITS = {r"ms|msecs?|milli\w*": 0.001, r"mins?|minutes?": 60.0}
_FRAMES = r"frames?"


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


def words(column: str) -> str:
    """Return a column's name as lower-case words: `startMs` and `Start (ms)` are `start ms`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", column)
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def read_windows(table: Table, frame_rate: FrameRate) -> tuple[Times, Times]:
    """Return the start and the end of each row."""
    # Without a start, a duration describes the whole video and sets no window.
    uses_duration = "start" in table.columns and "end" not in table.columns
    roles = ["start", "duration" if uses_duration else "end"]
    cells = {keyword(cell) for role in roles for cell in set(table.raw(role))}
    separator = _possible_thousands_separator(cells, table)
    starts, ends = (_read_times(table, role, separator, frame_rate) for role in roles)
    if uses_duration:
        pairs = zip(starts, ends, strict=True)
        ends = [None if span is None else round((start or 0) + span, 6) for start, span in pairs]
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        if end is not None and end <= (start or 0):
            table.reject(index, f"the end, {end:g} s, is not after the start, {start or 0:g} s.")
    return starts, ends


def _possible_thousands_separator(cells: Iterable[str], table: Table) -> str | None:
    """Return the mark that the table's other times do not show to be its decimal mark."""
    clear = "".join(cell for cell in cells if not _THOUSANDS_OR_DECIMALS.fullmatch(cell))
    if "," in clear and "." not in clear:
        return "."
    if table.delimiter != ";" or "." in clear:
        return ","
    # A published list has semicolons only once a spreadsheet with decimal commas has saved it.
    return "." if table.bad_rows.set_aside else None


def _read_times(table: Table, role: str, separator: str | None, frame_rate: FrameRate) -> Times:
    cells, name = table.raw(role), words(table.header(role))
    parsed = {cell: parse_seconds(keyword(cell)) for cell in set(cells)}
    times = list(map(parsed.__getitem__, cells))
    if units := _seconds_per_unit(table, name, role, frame_rate):
        # A time such as 1:23 says its own unit, whatever its column is called.
        rows = zip(cells, times, units, strict=True)
        times = [t if t is None or ":" in cell else round(t * unit, 6) for cell, t, unit in rows]
    doubtful = {
        cell
        for cell, text in zip(parsed, map(keyword, parsed), strict=True)
        if (text and parsed[cell] is None) or _is_ambiguous(text, separator)
    }
    if doubtful or max(filter(None, times), default=0) > MAX_SECONDS:
        for index, (cell, seconds) in enumerate(zip(cells, times, strict=True)):
            if cell in doubtful or (seconds or 0) > MAX_SECONDS:
                table.reject(index, f"{role} {_problem(keyword(cell), separator)}")
    return times


def _seconds_per_unit(table: Table, name: str, role: str, frame_rate: FrameRate) -> list[float]:
    """Return each row's unit if the column's name, or a column of rates, says it is not seconds."""
    if "fps" in table.columns or re.search(rf"(\b|start|end|stop){_FRAMES}\b", name):
        source = next((r for r in ("path", "video", "clip_id") if r in table.columns), "url")
        rows = list(zip(table.texts("fps"), table.texts(source), strict=True))
        rates = {(fps, video): parse_seconds(fps) or frame_rate(video) for fps, video in set(rows)}
        if not all(rates.values()):
            raise ColumnError(
                f"{table.sheet.name}: the column {table.header(role)!r} counts frames. "
                "Give their rate as data.fps, or set data.videos to the folder of all the videos."
            )
        return [1 / (rates[row] or 1) for row in rows]
    units = (u for word, u in _UNITS.items() if re.search(rf"(\b|start|end|time)({word})$", name))
    return [unit] * len(table.sheet.numbers) if (unit := next(units, None)) else []


def _is_ambiguous(text: str, separator: str | None) -> bool:
    return bool(separator and separator in text and _THOUSANDS_OR_DECIMALS.fullmatch(text))


def _problem(text: str, separator: str | None) -> str:
    if _is_ambiguous(text, separator):
        return (
            f"{text!r} could be {re.sub('[.,]', '', text)} or {text.replace(',', '.')} seconds. "
            "Write all times with one decimal mark and no thousands separator."
        )
    return (
        f"{excerpt(text)!r} is not a time between 0 and 24 hours. "
        "Write seconds (83.5) or minutes and seconds (1:23.5)."
    )
