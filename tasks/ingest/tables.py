"""A table of text cells, built from the rows of any file format."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.columns import Layout, plain
from clipmill.tasks.ingest.link_secrets import excerpt

MAX_CELL_CHARACTERS = 10_000
HEADER_SEARCH_ROWS = 50

UNCALCULATED = "#UNCALCULATED (open the workbook in a spreadsheet program and save it)"
SPREADSHEET_ERRORS = {UNCALCULATED, "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"}
_MISSING_VALUES = {"-", "na", "n/a", "nan", "none", "null"}
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}

_UNIT = r"(\s+(clips?|videos?|files?|rows?|captions?|labels?|classes|s|sec|seconds|min|h))?"
_NUMBER_OR_FORMULA = re.compile(rf"[-\d\s.,:%']+{_UNIT}|=.*", re.IGNORECASE)
_TOTAL = re.compile(
    r"((grand |sub-?)?total[es]?|total g[eé]n[eé]ral|totaal|sum|count|average|summe|ergebnis"
    rf"|gesamt(summe|ergebnis)?|suma|razem|итого?|всего|[合总總][计計]|합계){_UNIT}"
    rf"(:|:? \(?[\d.,]+{_UNIT}\)?)?",
    re.IGNORECASE,
)


@dataclass(slots=True)
class Row:
    origin: str  # such as "clips.csv, row" or "clips.json, entry"
    number: int  # as the user sees it
    cells: dict[str, str]
    labels: tuple[str, ...] | None = None  # if the table has a column of several labels

    @property
    def where(self) -> str:
        return f"{self.origin} {self.number}"

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}")

    def text(self, column: str) -> str:
        """Return a cell without its outer spaces, or "" if the table lacks the column."""
        return self.cells.get(column, "").strip()

    def required(self, column: str) -> str:
        if text := self.text(column):
            return text
        raise self.error(f"{column} is empty. Fill it in or remove the row.")

    def optional(self, column: str) -> str:
        """Return "" for the likes of `N/A`. Not for ids and labels, where `NA` may be a name."""
        text = self.text(column)
        return "" if text.lower() in _MISSING_VALUES else text

    def keyword(self, column: str) -> str:
        """Return an optional time or split, which East Asian keyboards type in wide characters."""
        return self.optional(column).translate(_FULL_WIDTH_TO_ASCII)


@dataclass
class Table:
    name: str
    columns: dict[str, list[int]] = field(default_factory=dict)  # with their header positions
    unused: list[str] = field(default_factory=list)  # the other names in the header
    rows: list[Row] = field(default_factory=list)
    delimiter: str = ""  # only delimited text has one


def find_header(grid: Sequence[Sequence[object]], layout: Layout) -> tuple[tuple[int, int], int]:
    """Return the score and index of the header, which may stand below a title."""
    scores = [(layout.score(row), i) for i, row in enumerate(grid[:HEADER_SEARCH_ROWS]) if any(row)]
    return max(scores, key=lambda scored: scored[0], default=((0, 0), 0))


def from_grid(name: str, grid: Sequence[Sequence[Any]], layout: Layout, notes: list[str]) -> Table:
    """Read the rows of a sheet or of delimited text."""
    if not any(map(any, grid)):
        return Table(name)
    _, at = find_header(grid, layout)
    # Files that were concatenated repeat their header.
    body = [(n, row) for n, row in enumerate(grid[at + 1 :], at + 2) if row != grid[at]]
    totals = []
    while body and (not (texts := _non_empty(body[-1][1])) or _is_total(*texts)):
        number, _ = body.pop()
        if texts:
            totals.append(number)
    if totals:
        notes.append(f"Skipped the totals from {name}, row {min(totals)} on.")
    return _to_table(name, "row", grid[at], body, layout)


def from_records(
    name: str, records: Any, layout: Layout, unit: str = "entry", numbers: Iterable[int] = ()
) -> Table:
    """Read a list of JSON objects or Parquet rows."""
    if not isinstance(records, list):
        raise InputError(f"{name} must be a list of objects, one for each row.")
    numbered = dict(zip(numbers or range(1, len(records) + 1), records, strict=True))
    for n, record in numbered.items():
        if not isinstance(record, dict):
            raise InputError(f"{name}, {unit} {n}: expected an object, found {excerpt(record)!r}.")
    header = list({key: None for record in records for key in record})
    body = ((n, list(map(record.get, header))) for n, record in numbered.items())
    return _to_table(name, unit, header, body, layout) if header else Table(name)


def _to_table(
    name: str, unit: str, header: Sequence[Any], body: Iterable[tuple[int, Any]], layout: Layout
) -> Table:
    columns = layout.check(name, header)
    used = {position for positions in columns.values() for position in positions}
    unused = [str(cell).strip() for i, cell in enumerate(header) if i not in used and plain(cell)]
    table, origin, width = Table(name, columns, unused), f"{name}, {unit}", max(used) + 1
    for number, values in body:
        values = [*values, *[""] * (width - len(values))]
        # A row with several captions becomes one row for each.
        for caption in _flatten([values[i] for i in columns.get("caption", [])]) or [""]:
            row = Row(origin, number, {})
            for column, positions in columns.items():
                _set_cell(row, column, caption if column == "caption" else values[positions[0]])
            if "".join(row.cells.values()).strip():
                table.rows.append(row)
    return table


def _set_cell(row: Row, column: str, value: object) -> None:
    if column == "labels":
        items = value if isinstance(value, list) else re.split("[;|]", _text(value))
        row.labels = tuple(dict.fromkeys(_non_empty(items)))
        value = ";".join(row.labels)
    text = row.cells[column] = value if isinstance(value, str) else _text(value)
    if isinstance(value, (list, dict)):
        raise row.error(f"{column} must be one value, not {excerpt(value)}.")
    if len(text) > MAX_CELL_CHARACTERS:
        limit = f"the limit is {MAX_CELL_CHARACTERS:,}"
        raise row.error(f"{column} has {len(text):,} characters; {limit}.")
    if text in SPREADSHEET_ERRORS:
        raise row.error(f"{column} holds the spreadsheet error {text}.")


def _text(value: object) -> str:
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


def _flatten(cells: list[Any]) -> list[Any]:
    """Return the non-empty values of cells that each hold one value or a list."""
    lists = (cell if isinstance(cell, list) else [cell] for cell in cells)
    return [value for values in lists for value in values if value not in (None, "")]


def _non_empty(row: Sequence[Any]) -> list[str]:
    return [text for cell in row if (text := _text(cell).strip())]


def _is_total(title: str, *others: str) -> bool:
    """A row of totals holds only numbers. A clip named "total" has a file, label or caption."""
    numbers = all(cell == UNCALCULATED or _NUMBER_OR_FORMULA.fullmatch(cell) for cell in others)
    return numbers and bool(_TOTAL.fullmatch(title))
