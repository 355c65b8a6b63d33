"""A table whose columns have their roles, and whose cells are text."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.bad_rows import SPREADSHEET_DAMAGE, BadRows
from clipmill.tasks.ingest.columns import Schema
from clipmill.tasks.ingest.link_secrets import excerpt
from clipmill.tasks.ingest.sheets import UNCALCULATED, Sheet, as_text

MAX_CELL_CHARACTERS = 10_000

SPREADSHEET_ERRORS = {UNCALCULATED, "#N/A", "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!"}
_MISSING_VALUES = {"-", "na", "n/a", "nan", "none", "null"}
_FULL_WIDTH_TO_ASCII = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_SEVERAL_VALUES = ("caption", "labels")


def optional(cell: str) -> str:
    """Return "" for the likes of `N/A`. Not for ids and labels, where `NA` may be a name."""
    text = cell.strip()
    return "" if text.lower() in _MISSING_VALUES else text


def keyword(cell: str) -> str:
    """Return an optional time or split, which East Asian keyboards type in wide characters."""
    return optional(cell).translate(_FULL_WIDTH_TO_ASCII)


@dataclass(slots=True)
class Row:
    origin: str  # such as "clips.csv, row" or "clips.json, entry"
    number: int  # as the user sees it
    cells: dict[str, str]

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

    def keyword(self, column: str) -> str:
        return keyword(self.text(column))


@dataclass
class Table:
    sheet: Sheet
    columns: dict[str, list[int]]
    """For each role, the positions of its columns in the sheet."""
    bad_rows: BadRows
    cells: dict[str, list[str]] = field(default_factory=dict)
    """For each role that takes one value, the text of every row."""
    lists: dict[str, list[list[str]]] = field(default_factory=dict)
    """For `caption` and `labels`, the texts of every row."""
    rejected: set[int] = field(default_factory=set)

    @property
    def delimiter(self) -> str:
        return self.sheet.delimiter

    @property
    def origin(self) -> str:
        return f"{self.sheet.name}, {self.sheet.unit}"

    def header(self, role: str) -> str:
        return ", ".join(self.sheet.header[i] for i in self.columns.get(role, []))

    def raw(self, role: str) -> list[str]:
        """Return a column's cells, which are empty if the table lacks it."""
        return self.cells.get(role) or [""] * len(self.sheet.numbers)

    def texts(self, role: str) -> list[str]:
        return list(map(str.strip, self.raw(role)))

    def reject(self, index: int, problem: str) -> None:
        """Stop at a bad row, or set it aside if the list is a published one."""
        if index not in self.rejected:
            self.rejected.add(index)
            self.bad_rows.add(self.sheet.where(index), problem)

    @cached_property
    def rows(self) -> list[Row]:
        """The cells by row, for short tables."""
        rows = zip(self.sheet.numbers, *self.cells.values(), strict=True)
        return [Row(self.origin, n, dict(zip(self.cells, row, strict=True))) for n, *row in rows]


def to_table(sheet: Sheet, schema: Schema) -> Table:
    """Give the columns their roles by their names."""
    columns = schema.check(sheet.name, sheet.header) if sheet.header else {}
    return with_roles(sheet, columns, BadRows())


def with_roles(sheet: Sheet, columns: dict[str, list[int]], bad_rows: BadRows) -> Table:
    table = Table(_without_blank_rows(sheet, columns), columns, bad_rows)
    _check_width(table)
    for role, positions in columns.items():
        values = [table.sheet.columns[position] for position in positions]
        if role in _SEVERAL_VALUES:
            items = [list(_items(cells)) for cells in zip(*values, strict=True)]
            owners = [index for index, row in enumerate(items) for _ in row]
            texts = iter(_texts(table, role, [item for row in items for item in row], owners))
            table.lists[role] = [[next(texts) for _ in row] for row in items]
        elif len(positions) > 1:
            raise InputError(f"{sheet.name} has {len(positions)} {role} columns. Keep one.")
        else:
            table.cells[role] = _texts(table, role, values[0], range(len(values[0])))
    return table


def _without_blank_rows(sheet: Sheet, columns: dict[str, list[int]]) -> Sheet:
    used = [sheet.columns[i] for positions in columns.values() for i in positions]
    unnamed = [v for name, v in zip(sheet.header, sheet.columns, strict=True) if not name]
    blank: Sequence[int] = range(len(sheet.numbers))
    for values in used + (unnamed if sheet.delimiter and sheet.header[:1] != [""] else []):
        blank = [i for i in blank if not as_text(values[i]).strip()]
    return sheet.take(sorted(set(range(len(sheet.numbers))) - set(blank))) if blank else sheet


def _check_width(table: Table) -> None:
    """A delimiter that is not quoted shifts a row's cells beyond the header."""
    sheet = table.sheet
    width = max((i + 1 for i, name in enumerate(sheet.header) if name), default=0)
    for values in sheet.columns[width:] if sheet.delimiter else []:
        for index in (index for index, cell in enumerate(values) if cell.strip()):
            table.reject(
                index,
                f"more cells than the header's {width}. "
                f"Put double quotes around any cell that holds {sheet.delimiter!r}.",
            )


def _items(cells: tuple[Any, ...]) -> Iterator[Any]:
    """Yield the non-empty values of cells that each hold one value or a list."""
    for cell in cells:
        yield from (v for v in (cell if isinstance(cell, list) else [cell]) if v not in (None, ""))


def _texts(table: Table, role: str, values: list[Any], owners: Sequence[int]) -> list[str]:
    """Turn values into text. `owners` has the index of each value's row."""
    types = set(map(type, values))
    texts = values if types == {str} else list(map(as_text, values))
    longest = max(map(len, texts), default=0)
    if types & {list, dict} or longest > MAX_CELL_CHARACTERS or SPREADSHEET_ERRORS & set(texts):
        for index, value, text in zip(owners, values, texts, strict=True):
            if isinstance(value, (list, dict)):
                table.reject(index, f"{role} must be one value, not {excerpt(value)}.")
            elif len(text) > MAX_CELL_CHARACTERS:
                limit = f"the limit is {MAX_CELL_CHARACTERS:,}"
                table.reject(index, f"{role} has {len(text):,} characters; {limit}.")
            elif text in SPREADSHEET_ERRORS:
                table.reject(index, f"{role} {SPREADSHEET_DAMAGE} {text}.")
    return texts
