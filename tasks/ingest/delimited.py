"""CSV, TSV and other delimited text."""

import csv
import io
from dataclasses import replace
from itertools import islice

from clipmill.engine.errors import InputError
from clipmill.engine.user_files import MAX_FILE_BYTES
from clipmill.tasks.ingest.columns import Schema
from clipmill.tasks.ingest.sheets import HEADER_SEARCH_ROWS, Sheet, find_header, from_grid

DELIMITERS = ",;\t|"


def read_delimited(name: str, text: str, schema: Schema, notes: list[str]) -> Sheet:
    grid, delimiter = read_grid(name, text, schema)
    return replace(from_grid(name, grid, schema, notes), delimiter=delimiter)


def read_grid(name: str, text: str, schema: Schema) -> tuple[list[list[str]], str]:
    """Return the cells of every row, and the delimiter that gives the best header."""
    headers = {delimiter: _header(text, delimiter, schema) for delimiter in DELIMITERS}
    delimiter = max(headers, key=lambda delimiter: schema.score(headers[delimiter]))
    # Spaces after the delimiter are padding only if the header has them too.
    padded = any(cell.startswith(" ") for cell in headers[delimiter])
    return split_cells(name, text, delimiter, padded=padded), delimiter


def split_cells(name: str, text: str, delimiter: str, *, padded: bool) -> list[list[str]]:
    csv.field_size_limit(MAX_FILE_BYTES)  # A cell of Panda-70M holds all the captions of a video.
    lines = io.StringIO(text, newline="").readlines()
    grid: list[list[str]] = []
    try:
        # Without `strict`, an open quote would swallow the rows that follow it.
        grid.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=padded, strict=True))
    except csv.Error as error:
        if delimiter != "\t":
            raise InputError(
                f"{name}, row {len(grid) + 1}: a quote is not closed. "
                'Inside quotes, write a quote twice ("").'
            ) from error
        # Scripts often write TSV without quoting, so that a quote is part of its cell.
        grid = [line.rstrip("\r\n").split("\t") for line in lines]
    return grid


def top_rows(text: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(text[: 2**16], newline="")
    return list(islice(csv.reader(lines, delimiter=delimiter), HEADER_SEARCH_ROWS)) or [[]]


def _header(text: str, delimiter: str, schema: Schema) -> list[str]:
    top = top_rows(text, delimiter)
    return top[find_header(top, schema)[1]]
