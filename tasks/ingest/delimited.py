"""CSV and its relatives."""

import csv
import io
from contextlib import suppress
from itertools import islice

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.columns import Layout
from clipmill.tasks.ingest.tables import (
    HEADER_SEARCH_ROWS,
    MAX_CELL_CHARACTERS,
    Table,
    find_header,
    from_grid,
)


def read_grid(name: str, text: str, layout: Layout) -> tuple[list[list[str]], str]:
    """Return every row's cells, and the delimiter: the one under which a header appears."""
    heads = {delimiter: _head(text, delimiter) for delimiter in ",;\t|"}
    delimiter = max(heads, key=lambda d: find_header(heads[d], layout)[0])
    _, at = find_header(heads[delimiter], layout)
    header = heads[delimiter][at] if heads[delimiter] else []
    # Spaces after the delimiter are padding only if the header has them too.
    padded = any(cell.startswith(" ") for cell in header)
    return _rows(name, text, delimiter, padded), delimiter


def read_delimited(name: str, text: str, layout: Layout) -> Table:
    grid, delimiter = read_grid(name, text, layout)
    _, at = find_header(grid, layout)
    header = grid[at] if grid else []
    table = from_grid(name, grid, layout)
    table.delimiter = delimiter
    width = max((i + 1 for i, cell in enumerate(header) if cell.strip()), default=0)
    for number, row in enumerate(grid[at + 1 :], at + 2):
        if len(row) > width and "".join(row[width:]).strip():
            raise InputError(
                f"{name}, row {number}: more cells than the header's {width}. "
                f"Put double quotes around any cell that holds {delimiter!r}."
            )
    return table


def _head(text: str, delimiter: str) -> list[list[str]]:
    rows: list[list[str]] = []
    # Faults are reported by the full reading, which knows the row.
    with suppress(csv.Error):
        reader = csv.reader(io.StringIO(text[: 2**16], newline=""), delimiter=delimiter)
        rows.extend(islice(reader, HEADER_SEARCH_ROWS))
    return rows


def _rows(name: str, text: str, delimiter: str, padded: bool) -> list[list[str]]:
    rows: list[list[str]] = []
    lines = io.StringIO(text, newline="")
    try:
        # Unless it is strict, the reader lets an open quote swallow the rows that follow.
        rows.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True))
    except csv.Error as error:
        if delimiter == "\t":
            # Scripts write tab-separated text without quoting, so a quote is part of its cell.
            return [line.rstrip("\r\n").split("\t") for line in io.StringIO(text, newline="")]
        raise InputError(
            f"{name}, row {len(rows) + 1}: a quote is not closed, or a cell is over the limit of "
            f'{MAX_CELL_CHARACTERS:,} characters. Inside quotes, write a quote twice ("").'
        ) from error
    return rows
