"""CSV, TSV and other delimited text."""

import csv
import io
from itertools import islice

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest import tables
from clipmill.tasks.ingest.columns import Layout


def read_delimited(name: str, text: str, layout: Layout, notes: list[str]) -> tables.Table:
    grid, delimiter = read_grid(name, text, layout)
    table = tables.from_grid(name, grid, layout, notes)
    table.delimiter = delimiter
    _, at = tables.find_header(grid, layout)
    header = grid[at] if grid else []
    width = max((i + 1 for i, cell in enumerate(header) if cell.strip()), default=0)
    for number, row in enumerate(grid[at + 1 :], at + 2):
        if "".join(row[width:]).strip():
            raise InputError(
                f"{name}, row {number}: more cells than the header's {width}. "
                f"Put double quotes around any cell that holds {delimiter!r}."
            )
    return table


def read_grid(name: str, text: str, layout: Layout) -> tuple[list[list[str]], str]:
    """Return the cells of every row, and the delimiter that gives the best header."""
    headers = {delimiter: _header(text, delimiter, layout) for delimiter in ",;\t|"}
    delimiter = max(headers, key=lambda delimiter: layout.score(headers[delimiter]))
    # Spaces after the delimiter are padding only if the header has them too.
    padded = any(cell.startswith(" ") for cell in headers[delimiter])
    lines = io.StringIO(text, newline="").readlines()
    grid: list[list[str]] = []
    try:
        # Without `strict`, an open quote would swallow the rows that follow it.
        grid.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True))
    except csv.Error as error:
        if delimiter != "\t":
            raise InputError(
                f"{name}, row {len(grid) + 1}: a quote is not closed, or a cell is over the limit "
                f"of {tables.MAX_CELL_CHARACTERS:,} characters. "
                'Inside quotes, write a quote twice ("").'
            ) from error
        # Scripts often write TSV without quoting, so that a quote is part of its cell.
        grid = [line.rstrip("\r\n").split("\t") for line in lines]
    return grid, delimiter


def _header(text: str, delimiter: str, layout: Layout) -> list[str]:
    reader = csv.reader(io.StringIO(text[: 2**16], newline=""), delimiter=delimiter)
    top = list(islice(reader, tables.HEADER_SEARCH_ROWS)) or [[]]
    return top[tables.find_header(top, layout)[1]]
