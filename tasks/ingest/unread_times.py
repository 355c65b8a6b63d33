"""Refusing a list whose times were not understood, since its clips would become whole videos."""

import re
from collections.abc import Collection
from typing import Any

from clipmill.tasks.ingest.columns import ColumnError, plain
from clipmill.tasks.ingest.nesting import as_pair
from clipmill.tasks.ingest.sheets import Sheet, as_text
from clipmill.tasks.ingest.tables import keyword
from clipmill.tasks.ingest.times import MAX_SECONDS, parse_seconds, words

_UNIT = r"(time\w*|ms|msecs?|milli\w*|secs?|seconds|frames?|min\w*|hh\w*|mm\w*|pts|ts|tc|point)?"
_SPAN = r"(t|tc|ts|time\w*|secs?|ms|frame|clip|seg|segment|action|event|cut|trim|mark)"
_SIDES = {
    "start": re.compile(
        rf"\b(t?start(s|ed|ing)?|beg(in(s|ning)?)?|onset|anfang|beginn|d[eé]but|inicio){_UNIT}\b"
        r"|\b(first|from|in) ?(frame|time|sec|point)|^(von|offset|time|timestamp|timecode)( s\w*)?$"
        rf"|^({_SPAN} ?)?(from|in) ?{_UNIT}$|^{_SPAN} ?(min|first)$|^min t(ime)?$"
    ),
    "end": re.compile(
        rf"\b(t?end(s|ed|ing)?|stop(ped)?|finish(ed)?|offset|ende|fin){_UNIT}\b"
        r"|\b(last|to|out) ?(frame|time|sec|point)|\b(bis|until|till)\b"
        rf"|^({_SPAN} ?)?(to|out) ?{_UNIT}$|^{_SPAN} ?(max|last)$|^max t(ime)?$"
    ),
}
_NUMBERED = [{"t0", "t1"}, {"t1", "t2"}, {"s", "e"}, {"st", "et"}, {"st", "ed"}]
_NUMBERED += [{f"{word}{n}", f"{word}{n + 1}"} for word in ("time", "sec", "frame") for n in (0, 1)]
_WINDOW = re.compile(r"time|segment|span|window|range|interval|moment|action|event|clip|frames")
_SIZE = re.compile(r"size|shape|resolution|dim|duration|length|count|total|\b(n|num)\b")
_LENGTH = re.compile(r"\b(len|length|dur|duration|dauer|dur[eé]e)\b")
_TIME_WORD = re.compile(r"time|zeit|temps|tiempo|tempo|\b(ms|secs?|seconds)\b")
_TIMECODE = re.compile(r"\d+(:\d\d){2}[:;]\d\d|\d+ ?(ms|f|frames?)|pt[\dhms.]+", re.IGNORECASE)
_TIMED_TEXT = re.compile(r"\S+ +\d+\.\d+ +\d+\.\d+(;|$)")
_LARGEST = MAX_SECONDS * 1000  # in milliseconds. Larger numbers are dates.


def refuse_unread_times(name: str, unused: dict[str, list[Any]], roles: Collection[str]) -> None:
    """`unused` has the first values of each column or nested field that has no role."""
    missing = [side for side in _SIDES if side not in roles]
    if "window" in roles or {"start", "duration"} <= set(roles):
        return
    for column, values in unused.items():
        if role := _likely_role(column, values, missing, unused):
            raise ColumnError(
                f"{name}: the column {column!r} is not understood, and seems to hold times. "
                f'Give it its role, as in data.columns.{role} = "{column}". If it does not say '
                f'where clips lie in their videos, set data.columns.{role} = "".'
            )


def refuse_numbered_times(sheet: Sheet) -> None:
    """`a.mp4 10 20` has the form of a row of mmaction2's, with two classes."""
    if "classes" not in sheet.header:
        return
    cells = zip(sheet.values("frames"), sheet.values("classes"), strict=True)
    rows = [list(map(int, f"{frames or ''} {classes}".split())) for frames, classes in cells]
    if set(map(len, rows)) in ({2}, {3}) and sum(a < b for a, b, *_ in rows) > 0.9 * len(rows):
        raise ColumnError(
            f"{sheet.name}: columns 2 and 3 seem to hold times. If they do, set data.columns.path "
            "= 1, data.columns.start = 2 and data.columns.end = 3. "
            'If not, set data.columns.start = "".'
        )


def _likely_role(
    column: str, values: list[Any], missing: list[str], unused: dict[str, list[Any]]
) -> str | None:
    name = words(column.rpartition(".")[2])
    if len(missing) == 2 and not _SIZE.search(name) and _holds_windows(name, values):
        return "window"
    if not _holds_times(values):
        return None
    if side := next((side for side in missing if _SIDES[side].search(name)), None):
        return side
    if len(missing) < 2:
        return "duration" if missing == ["end"] and _LENGTH.search(name) else None
    # Two columns of clock times, or of numbers with "time" in their names, are likely a window.
    clocks = [
        other
        for other, cells in unused.items()
        if not _SIZE.search(words(other))
        and _holds_times(cells, clock=not _TIME_WORD.search(words(other)))
    ]
    names = {plain(other.rpartition(".")[2]) for other in unused}
    is_numbered = any(plain(name) in pair and pair <= names for pair in _NUMBERED)
    return "start" if is_numbered or (column in clocks and len(clocks) > 1) else None


def _is_time(value: Any) -> bool:
    text = keyword(as_text(value))
    seconds = parse_seconds(text)
    return bool(_TIMECODE.fullmatch(text)) if seconds is None else seconds <= _LARGEST


def _holds_times(values: list[Any], *, clock: bool = False) -> bool:
    items = [item for value in values for item in (value if isinstance(value, list) else [value])]
    times = [item for item in items if _is_time(item) and (not clock or ":" in as_text(item))]
    return len(times) > len(items) / 2


def _holds_windows(name: str, values: list[Any]) -> bool:
    def is_window(value: Any) -> bool:
        if isinstance(value, list) and value and as_pair(value[0]):
            value = value[0]
        if isinstance(value, str) and _TIMED_TEXT.match(value):
            return True
        pair = as_pair(value)
        if isinstance(value, str):  # `1-3;5-9`
            pair = as_pair(re.split("[;|]", value)[0]) or pair
        if not pair or not all(map(_is_time, pair)):
            return False
        # A pair of whole numbers is as likely to be two class numbers or a range of ages.
        return bool(_WINDOW.search(name)) or any(re.search("[:.]", str(time)) for time in pair)

    return sum(map(is_window, values)) > len(values) / 2
