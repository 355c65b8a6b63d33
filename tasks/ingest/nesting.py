"""Flattening nested records into rows. The column `a.b` is the field `b` inside the column `a`."""

import ast
import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

from pydantic_core import from_json

from clipmill.engine.wording import counted
from clipmill.tasks.ingest.bad_rows import BadRows
from clipmill.tasks.ingest.columns import plain
from clipmill.tasks.ingest.link_secrets import excerpt
from clipmill.tasks.ingest.sheets import Sheet

_SAMPLE_SIZE = 100
_RANGE = re.compile(r"(\S+?)(?:\s*(?:-+>?|\u2013|to)\s*|[,;]?\s+)(\S+)")
# `1,5` alone is a number with a decimal comma.
_JOINED = re.compile(r"(?=.*[.:;])([\d.:]+)[,;]([\d.:]+)")
_NUMPY_ITEM = r"""'[^'\\]*'|"[^"\\]*"|-?[\d.]++"""
_NUMPY_LIST = re.compile(rf"\[\s*(?:{_NUMPY_ITEM})(?:\s+(?:{_NUMPY_ITEM}))+\s*\]")
_QUOTED_LIST = re.compile(r"""\s*\[\s*['"\u2018-\u201f]""")
# A list on the way to one of these roles gives a clip several values, and not several clips.
_GATHERED = ("label", "labels", "caption")


def parsed(value: Any) -> Any:
    """Return the list or object that a cell spells in JSON or Python, or else the cell."""
    if isinstance(value, str) and (text := value.strip()).startswith(("[", "{", "(")):
        text = text.replace("\N{NO-BREAK SPACE}", " ")
        if _NUMPY_LIST.fullmatch(text):  # Python would join its strings into one.
            text = f"[{','.join(re.findall(_NUMPY_ITEM, text))}]"
        for parse in (from_json, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                value = parse(text)
                break
    return list(value) if isinstance(value, tuple) else value


def samples(sheet: Sheet) -> dict[str, list[Any]]:
    """Return the first values of every column and nested field.

    A field inside a list of objects is there twice, as `a.b` and as `a[].b`.
    """
    found: dict[str, list[Any]] = defaultdict(list)

    def visit(paths: list[str], value: Any) -> None:
        if isinstance(value, dict):
            for key, part in value.items():
                visit([f"{path}.{key}" for path in paths], part)
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            for item in value[:_SAMPLE_SIZE]:
                visit([paths[0], f"{paths[0]}[]"], item)
        else:
            for path in paths:
                found[path].append(value)

    for name, values in zip(sheet.header, sheet.columns, strict=True):
        found.setdefault(name, [])
        for value in islice(filter(None, values), _SAMPLE_SIZE):
            visit([name], parsed(value))
    return dict(found)


def as_pair(value: Any) -> list[Any] | None:
    """Return the start and end of `[1, 2]` or of `0:01-0:02`."""
    value = parsed(value)
    if isinstance(value, str) and (
        match := _RANGE.fullmatch(value.strip()) or _JOINED.fullmatch(value.strip())
    ):
        return list(match.groups())
    return value if isinstance(value, list) and len(value) == 2 else None


@dataclass
class Flattener:
    """Changes a sheet until each role has a column of its own, and each clip a row."""

    sheet: Sheet
    bad_rows: BadRows
    is_nested: bool = False
    """Whether a row of the file could give several clips."""
    empty: int = 0
    """How many rows gave none."""

    def flatten(self, roles: dict[str, str]) -> dict[str, str]:
        """Return the roles, with a `window` as its `start` and `end`."""
        for role in sorted(roles, key=_GATHERED.__contains__):
            self._reach(roles[role], gather=role in _GATHERED)
        if times := roles.get("window") or roles.get("start"):
            self._spread_times(times, roles)
        if window := roles.get("window"):
            self._split_pairs(window)
            roles = roles | {"start": f"{window}.0", "end": f"{window}.1"}
        return {role: column for role, column in roles.items() if role != "window"}

    def spread(self, column: str, beside: Sequence[str] = ()) -> None:
        """Make a row of each item of a column's lists. The lists `beside` it are read in step."""
        own = [_listed(parsed(value)) for value in self.sheet.values(column)]
        others = {name: list(map(parsed, self.sheet.values(name))) for name in beside}
        self.is_nested, self.empty = True, self.empty + own.count([])
        for name, values in others.items():
            for index, value in enumerate(values):
                if own[index] and (fault := _out_of_step(value, len(own[index]))):
                    problem = (
                        f"{column} has {counted(len(own[index]), 'item')}, and {name} {fault}."
                    )
                    self.bad_rows.add(self.sheet.where(index), problem)
                    own[index] = []
        places = [(index, n) for index, items in enumerate(own) for n in range(len(items))]
        self.sheet = self.sheet.take([index for index, _ in places])
        for name, values in (others | {column: own}).items():
            items = [values[i][n] if isinstance(values[i], list) else values[i] for i, n in places]
            self.sheet = self.sheet.with_column(self._own_name(name), items)

    def _own_name(self, column: str) -> str:
        position = self.sheet.find(column)
        return column if position is None else self.sheet.header[position]

    def _reach(self, path: str, *, gather: bool) -> None:
        parent, _, key = path.rpartition(".")
        if not parent or self.sheet.find(path) is not None:
            return
        self._reach(parent, gather=gather)
        values = list(map(parsed, self.sheet.values(parent)))
        if not gather and not key.isdecimal() and list in set(map(type, values)):
            self.spread(parent)
            values = self.sheet.values(parent)
        self.sheet = self.sheet.with_column(path, [_field(value, key) for value in values])

    def _spread_times(self, column: str, roles: dict[str, str]) -> None:
        """Make a row of each time in a cell that lists several."""
        first = map(parsed, islice(filter(None, self.sheet.values(column)), _SAMPLE_SIZE))
        lists = [value for value in first if isinstance(value, list) and value]
        if any("window" not in roles or as_pair(value[0]) for value in lists):
            self.spread(column, [name for name in roles.values() if name != column])

    def _split_pairs(self, column: str) -> None:
        values = self.sheet.values(column)
        pairs = {index: pair for index, value in enumerate(values) if (pair := as_pair(value))}
        if len(pairs) < len(values):
            for index in sorted(set(range(len(values))) - pairs.keys()):
                problem = f"{column} must be a start and an end, not {excerpt(values[index])!r}."
                self.bad_rows.add(self.sheet.where(index), problem)
            self.sheet = self.sheet.take(list(pairs))
        for side in (0, 1):
            times = [pair[side] for pair in pairs.values()]
            self.sheet = self.sheet.with_column(f"{column}.{side}", times)


def _out_of_step(value: Any, length: int) -> str | None:
    if isinstance(value, list):
        return None if len(value) == length else f"has {len(value)}"
    is_broken = isinstance(value, str) and _QUOTED_LIST.match(value)
    return "is a list whose quotes are damaged" if is_broken else None


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value in (None, "") else [value]


def _field(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        if key in value:
            return value[key]
        return next((part for name, part in value.items() if plain(name) == plain(key)), None)
    if not isinstance(value, list):
        return None
    if key.isdecimal() and not any(isinstance(item, list) for item in value):
        return value[int(key)] if int(key) < len(value) else None
    return [_field(item, key) for item in value]
