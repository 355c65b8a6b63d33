"""One table of text cells, from rows of any format."""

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
SPREADSHEET_ERRORS = frozenset(
    {UNCALCULATED, "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"}
)
_COUNTED = r"(\s+(clips?|videos?|files?|rows?|captions?|labels?|classes|s|sec|seconds|min|h))?"
_FIGURE = re.compile(rf"[-\d\s.,:%']+{_COUNTED}|=.*", re.IGNORECASE)
_TOTAL = re.compile(
    r"((grand |sub-?)?total[es]?|total g[eé]n[eé]ral|totaal|sum|count|average|summe|ergebnis"
    rf"|gesamt(summe|ergebnis)?|suma|razem|итого?|всего|[合总總][计計]|합계){_COUNTED}"
    rf"(:|:? \(?[\d.,]+{_COUNTED}\)?)?",
    re.IGNORECASE,
)


@dataclass
class Table:
    name: str
    unit: str = "row"
    rows: list[int] = field(default_factory=list)
    """Each row's number as the user sees it."""
    cells: dict[str, list[str]] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    totals: list[int] = field(default_factory=list)
    """The numbers of the closing rows that were skipped as a spreadsheet's totals."""
    delimiter: str = ""
    id_is_file: bool = False
    """Whether one column serves as both clip_id and path."""

    @property
    def origin(self) -> str:
        return f"{self.name}, {self.unit}"

    def where(self, index: int) -> str:
        return f"{self.origin} {self.rows[index]}"

    def error(self, index: int, problem: str) -> InputError:
        return InputError(f"{self.where(index)}: {problem}")

    def column(self, name: str) -> list[str]:
        """Cells without their outer spaces; all blank if the table lacks the column."""
        if name not in self.cells:
            return [""] * len(self.rows)
        return [cell.strip() for cell in self.cells[name]]

    def filled(self, name: str) -> list[str]:
        cells = self.column(name)
        if "" in cells:
            raise self.error(cells.index(""), f"{name} is empty. Fill it in or remove the row.")
        return cells


def find_header(rows: Sequence[Sequence[object]], layout: Layout) -> tuple[tuple[int, int], int]:
    """The score and position of the header, which may stand below a title."""
    scores = [(layout.score(row), i) for i, row in enumerate(rows[:HEADER_SEARCH_ROWS]) if any(row)]
    return max(scores, key=lambda scored: scored[0], default=((0, 0), 0))


def from_grid(name: str, grid: Sequence[Sequence[Any]], layout: Layout) -> Table:
    """Read the rows of a sheet or of delimited text."""
    if not any(any(row) for row in grid):
        return Table(name)
    _, at = find_header(grid, layout)
    header = grid[at]
    # Files that were joined end to end repeat their header.
    numbers = [n for n, row in enumerate(grid[at + 1 :], at + 2) if row != header]
    totals: list[int] = []
    while numbers and (_is_total(row := grid[numbers[-1] - 1]) or not _filled_cells(row)):
        number = numbers.pop()
        if _is_total(row):
            totals.insert(0, number)
    body = [grid[n - 1] for n in numbers]
    columns = {
        position: [row[position] if position < len(row) else "" for row in body]
        for positions in layout.check(name, header).values()
        for position in positions
    }
    return _build(Table(name, rows=numbers, totals=totals), header, columns, layout)


def _filled_cells(row: Sequence[Any]) -> list[str]:
    return [text for cell in row if (text := _text(cell).strip())]


def _is_total(row: Sequence[Any]) -> bool:
    """A clip that is named "total" has more to it than figures: a file, a label or a caption."""
    title, *others = _filled_cells(row) or [""]
    figures = all(cell == UNCALCULATED or _FIGURE.fullmatch(cell) for cell in others)
    return figures and bool(_TOTAL.fullmatch(title))


def from_records(
    name: str, records: Any, layout: Layout, unit: str = "entry", numbers: Iterable[int] = ()
) -> Table:
    """Read a list of JSON objects or Parquet rows."""
    if not isinstance(records, list):
        raise InputError(f"{name} must be a list of objects, one for each row.")
    table = Table(name, unit, list(numbers or range(1, len(records) + 1)))
    keys: dict[str, Any] = {}
    for index, record in enumerate(records):
        if not isinstance(record, dict):
            raise table.error(index, f"expected an object, found {excerpt(record)!r}.")
        keys.update(record)
    if not keys:
        return Table(name)
    header = list(keys)
    columns = {
        position: [record.get(header[position]) for record in records]
        for positions in layout.check(name, header).values()
        for position in positions
    }
    return _build(table, header, columns, layout)


def _build(
    table: Table, header: Sequence[Any], columns: dict[int, list[Any]], layout: Layout
) -> Table:
    found = layout.match(header)
    table.unused = [str(h).strip() for i, h in enumerate(header) if i not in columns and plain(h)]
    table.id_is_file = "path" in found and found["path"] == found["clip_id"]
    values = {column: columns[positions[0]] for column, positions in found.items()}
    several = [columns[position] for position in found.get("caption", [])]
    if len(several) > 1 or (several and list in set(map(type, several[0]))):
        captions = [_captions_in(cells) for cells in zip(*several, strict=True)]
        spread = [index for index, texts in enumerate(captions) for _ in texts]
        table.rows = [table.rows[index] for index in spread]
        values = {column: [cells[index] for index in spread] for column, cells in values.items()}
        values["caption"] = [text for texts in captions for text in texts]
    table.cells = {column: _texts(table, column, cells) for column, cells in values.items()}
    _drop_empty_rows(table)
    return table


def _captions_in(cells: Sequence[Any]) -> list[Any]:
    """The captions of a row that has a list of them, or a column for each."""
    texts = [text for cell in cells for text in (cell if isinstance(cell, list) else [cell])]
    return [text for text in texts if text] or [""]


def _texts(table: Table, column: str, values: list[Any]) -> list[str]:
    kinds = set(map(type, values))
    if kinds & {list, dict}:
        index = next(i for i, value in enumerate(values) if isinstance(value, list | dict))
        raise table.error(index, f"{column} must be one value, not {excerpt(values[index])}.")
    texts: list[str] = values if kinds == {str} else list(map(_text, values))
    if max(map(len, texts), default=0) > MAX_CELL_CHARACTERS:
        index = next(i for i, text in enumerate(texts) if len(text) > MAX_CELL_CHARACTERS)
        raise table.error(
            index,
            f"{column} has {len(texts[index]):,} characters; the limit is {MAX_CELL_CHARACTERS:,}.",
        )
    if errors := SPREADSHEET_ERRORS.intersection(texts):
        index = min(map(texts.index, errors))
        raise table.error(index, f"{column} holds the spreadsheet error {texts[index]}.")
    return texts


def _text(value: object) -> str:
    if isinstance(value, int | str):
        return str(value)
    if value is None or value != value:
        return ""
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    # A column of whole numbers turns into floats as soon as one is missing.
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def _drop_empty_rows(table: Table) -> None:
    columns = list(table.cells.values())
    empty = {
        index
        for index, first in enumerate(columns[0])
        if not first.strip() and not any(cells[index].strip() for cells in columns)
    }
    if empty:
        kept = [index for index in range(len(table.rows)) if index not in empty]
        table.rows = [table.rows[index] for index in kept]
        table.cells = {name: [cells[i] for i in kept] for name, cells in table.cells.items()}
