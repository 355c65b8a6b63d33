"""Excel workbooks, read as they appear on screen."""

import io
import zipfile
from datetime import time, timedelta
from typing import Any

from clipmill.tasks.ingest.columns import Layout
from clipmill.tasks.ingest.files import check_archive, reading
from clipmill.tasks.ingest.tables import Table, find_header, from_grid


def read_workbook(name: str, data: bytes, layout: Layout, notes: list[str]) -> Table:
    """Read the sheet whose header fits best."""
    import openpyxl

    grids = {}
    with reading(name, "an Excel workbook"):
        check_archive(name, zipfile.ZipFile(io.BytesIO(data)))
        book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
        for sheet in book.worksheets:
            # Some programs record a wrong extent, which would cut the table short.
            sheet.reset_dimensions()
            if sheet.sheet_state == "visible":
                grids[sheet.title] = [[_shown(cell) for cell in row] for row in sheet.iter_rows()]
        scores = {title: find_header(grid, layout)[0] for title, grid in grids.items()}
        best = max(scores, key=scores.__getitem__)
    if sum(score[0] == len(layout.required) for score in scores.values()) > 1:
        notes.append(f"{name} has several sheets with such a table; only {best!r} was read.")
    return from_grid(name, grids[best], layout)


def _shown(cell: Any) -> object:
    value = cell.value
    if isinstance(value, time):
        value = timedelta(0, value.second, value.microsecond, 0, value.minute, value.hour)
    if isinstance(value, timedelta):
        # Excel stores a typed 1:23 as an hour and 23 minutes, and shows it without seconds.
        return value if "s" in cell.number_format.lower() else value / 60
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return value
