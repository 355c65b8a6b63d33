"""Excel workbooks, read as they appear on screen."""

import io
import zipfile
from datetime import datetime, time, timedelta
from typing import Any

from clipmill.engine.user_files import check_archive, reading
from clipmill.tasks.ingest.columns import Schema
from clipmill.tasks.ingest.sheets import UNCALCULATED, find_header


def read_workbook(name: str, data: bytes, schema: Schema, notes: list[str]) -> list[list[object]]:
    """Return the rows of the sheet whose header fits best."""
    with reading(name, "an Excel workbook"):
        check_archive(name, zipfile.ZipFile(io.BytesIO(data)))
        formulas = _sheets(data, results=False)
        has_formula = any(c.data_type == "f" for rows in formulas.values() for r in rows for c in r)
        results = _sheets(data, results=True) if has_formula else formulas
        grids = {title: _shown_rows(results[title], formulas[title]) for title in results}
        scores = {title: find_header(grid, schema)[0] for title, grid in grids.items()}
        best = max(scores, key=scores.__getitem__)
    if sum(score[0] == len(schema.required) for score in scores.values()) > 1:
        notes.append(f"{name} has several sheets with such a table; only {best!r} was read.")
    return grids[best]


def _sheets(data: bytes, *, results: bool) -> dict[str, list[Any]]:
    """Return the cells of each visible sheet, with either formulas or their saved results."""
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=results)
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    for sheet in visible:
        # Some programs record a wrong extent, which would cut the table short.
        sheet.reset_dimensions()
    return {sheet.title: list(sheet.iter_rows()) for sheet in visible}


def _shown_rows(results: list[Any], formulas: list[Any]) -> list[list[object]]:
    return [list(map(_shown, *rows, strict=False)) for rows in zip(results, formulas, strict=True)]


def _shown(cell: Any, formula: Any) -> object:
    value = cell.value
    if value is None and formula.data_type == "f" and cell.data_type == "n":
        # A script saves a formula without its result, which looks like an empty cell.
        return UNCALCULATED
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value) - datetime.min
    if isinstance(value, timedelta):
        # Excel stores a typed 1:23 as an hour and 23 minutes, and shows it without seconds.
        return value if "s" in cell.number_format.lower() else value / 60
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return str(value).zfill(len(cell.number_format))
    return value
