"""The rows of a file under the file's own header, before any column has a role."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from operator import itemgetter
from typing import Any, Self

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.columns import Schema, plain
from clipmill.tasks.ingest.link_secrets import excerpt

HEADER_SEARCH_ROWS = 50
UNCALCULATED = "#UNCALCULATED (open the workbook in a spreadsheet program and save it)"

_UNIT = r"(\s+(clips?|videos?|files?|rows?|captions?|labels?|classes|s|sec|seconds|min|h))?"
_NUMBER_OR_FORMULA = re.compile(rf"[-\d\s.,:%']+{_UNIT}|=.*", re.IGNORECASE)
_TOTAL = re.compile(
    r"((grand |sub-?)?total[es]?|total g[eé]n[eé]ral|totaal|sum|count|average|summe|ergebnis"
    rf"|gesamt(summe|ergebnis)?|suma|razem|итого?|всего|[合总總][计計]|합계){_UNIT}"
    rf"(:|:? \(?[\d.,]+{_UNIT}\)?)?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sheet:
    """Values are kept by column, which is several times faster for a long list."""

    name: str
    unit: str  # what a message calls a row: "row", "line" or "entry"
    header: list[str]
    columns: list[list[Any]]
    numbers: Sequence[int]  # of each row, as the user sees it
    delimiter: str = ""  # only delimited text has one

    def where(self, index: int) -> str:
        return f"{self.name}, {self.unit} {self.numbers[index]}"

    def find(self, column: str) -> int | None:
        """Return the position of a column. Case and punctuation count only to tell two apart."""
        if column in self.header:
            return self.header.index(column)
        return next((i for i, name in enumerate(self.header) if plain(name) == plain(column)), None)

    def values(self, column: str) -> list[Any]:
        """Return the values of a column, which are all None if there is no such column."""
        position = self.find(column)
        return [None] * len(self.numbers) if position is None else self.columns[position]

    def with_column(self, column: str, values: list[Any]) -> Self:
        """Add a column, or replace the one of that name."""
        header, columns = [*self.header], [*self.columns]
        at = header.index(column) if column in header else len(header)
        header[at : at + 1], columns[at : at + 1] = [column], [values]
        return replace(self, header=header, columns=columns)

    def take(self, indices: Sequence[int]) -> Self:
        """Return the rows at these indices, which may repeat."""
        numbers, *columns = ([v[i] for i in indices] for v in (self.numbers, *self.columns))
        return replace(self, columns=columns, numbers=numbers)

    def records(self) -> list[dict[str, Any]]:
        return [dict(zip(self.header, row, strict=True)) for row in zip(*self.columns, strict=True)]


def find_header(grid: Sequence[Sequence[object]], schema: Schema) -> tuple[tuple[int, int], int]:
    """Return the score and index of the header, which may stand below a title."""
    scores = [(schema.score(row), i) for i, row in enumerate(grid[:HEADER_SEARCH_ROWS]) if any(row)]
    return max(scores, key=itemgetter(0), default=((0, 0), 0))


def from_grid(name: str, grid: Sequence[list[Any]], schema: Schema, notes: list[str]) -> Sheet:
    """Read the rows of a workbook's sheet or of delimited text."""
    if not any(map(any, grid)):
        return Sheet(name, "row", [], [], [])
    _, at = find_header(grid, schema)
    header = grid[at]
    # Files that were concatenated repeat their header.
    kept = [i for i in range(at + 1, len(grid)) if grid[i] and grid[i] != header]
    totals = []
    while kept and (not (texts := non_empty(grid[kept[-1]])) or _is_total(*texts)):
        index = kept.pop()
        if texts:
            totals.append(index + 1)
    if totals:
        notes.append(f"Skipped the totals from {name}, row {min(totals)} on.")
    names = [as_text(cell).strip() for cell in header]
    return from_rows(name, names, [grid[i] for i in kept], [i + 1 for i in kept])


def from_rows(name: str, header: list[str], rows: Sequence[Any], numbers: Sequence[int]) -> Sheet:
    """Rows may be shorter or longer than the header. Columns beyond it have an empty name."""
    lengths = set(map(len, rows))
    width = max([len(header), *lengths])
    if lengths != {width}:
        rows = [[*row, *[""] * (width - len(row))] for row in rows]
    columns = [list(map(itemgetter(i), rows)) for i in range(width)]
    return Sheet(name, "row", header + [""] * (width - len(header)), columns, numbers)


def from_records(
    name: str, records: Any, unit: str = "entry", numbers: Iterable[int] = ()
) -> Sheet:
    """Read a list of JSON objects."""
    if not isinstance(records, list):
        raise InputError(f"{name} must be a list of objects, one for each row.")
    numbers = list(numbers) or range(1, len(records) + 1)
    for n, record in zip(numbers, records, strict=True):
        if not isinstance(record, dict):
            raise InputError(f"{name}, {unit} {n}: expected an object, found {excerpt(record)!r}.")
    header = list({key: None for record in records for key in record})
    columns = [[record.get(key) for record in records] for key in header]
    return Sheet(name, unit, header, columns, numbers)


def as_text(value: object) -> str:
    if isinstance(value, (int, str)):
        return str(value)
    if value is None or value != value:  # NaN differs from itself
        return ""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    # pandas saves a column of whole numbers as floats as soon as one is missing.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def non_empty(row: Iterable[Any]) -> list[str]:
    return [text for cell in row if (text := as_text(cell).strip())]


def _is_total(title: str, *others: str) -> bool:
    """A row of totals holds only numbers. A clip named "total" has a file, label or caption."""
    numbers = all(cell == UNCALCULATED or _NUMBER_OR_FORMULA.fullmatch(cell) for cell in others)
    return numbers and bool(_TOTAL.fullmatch(title))
