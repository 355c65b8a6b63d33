"""Merging accepted suggestions into the corrections file, whose earlier rows stay."""

import csv
import io
from itertools import count
from pathlib import Path
from typing import NamedTuple

from clipmill.engine import settings_file
from clipmill.engine.errors import InputError
from clipmill.engine.user_files import decode, read_bytes
from clipmill.storage.atomic import rewrite
from clipmill.tasks.audit.output import SUGGESTIONS
from clipmill.tasks.audit.stage import check_corrections_file
from clipmill.tasks.ingest.columns import CORRECTIONS, plain
from clipmill.tasks.ingest.corrections import Correction, guarded, read_rows
from clipmill.tasks.ingest.delimited import read_grid
from clipmill.tasks.ingest.documents import read_table
from clipmill.tasks.ingest.settings import DataSettings
from clipmill.tasks.ingest.sheets import find_header

COLUMNS = ["action", "target", "value", "reason"]


class Accepted(NamedTuple):
    file: Path
    added: int
    known: int  # rows that the file had already
    replaces: Path | None  # a corrections file that could not be added to


def accept(workspace: Path, suggestions: Path | None = None) -> Accepted:
    """Add the rows of a file, by default the audit's, and have the settings name the result."""
    named = settings_file.load(workspace).of(DataSettings).corrections
    check_corrections_file(named, workspace)
    if suggestions is None and not (workspace / SUGGESTIONS).exists():
        raise InputError(f"{workspace} has no {SUGGESTIONS}. Run `clipmill audit` first.")
    offered = read_rows(read_table(suggestions or workspace / SUGGESTIONS, CORRECTIONS, []))
    file, replaces = named or workspace / "corrections.csv", None
    table = read_table(file, CORRECTIONS, []) if file.exists() else None
    earlier = read_rows(table) if table else []
    new = _not_in_effect(offered, earlier)

    if new and table and table.delimiter:
        _write(
            file, read_grid(file.name, decode(file.name, read_bytes(file), []), CORRECTIONS), new
        )
    elif new or not table:
        if table:  # saving a workbook from here would lose the results of its formulas
            file, replaces = _free_name(workspace), file
        _write(file, ([], ","), earlier + new)
    if file != named:
        settings_file.set_value(workspace, "data", "corrections", file.name)
    return Accepted(file, len(new), len(offered) - len(new), replaces)


def _not_in_effect(offered: list[Correction], earlier: list[Correction]) -> list[Correction]:
    def subject(row: Correction) -> tuple[str, ...]:
        # A clip's caption rows add up. Of other rows about one thing, the last counts.
        return row.action, row.target, row.value if row.action == "caption" else ""

    values = {subject(row): row.value for row in earlier}
    latest = {subject(row): row for row in offered}
    return [row for about, row in latest.items() if values.get(about) != row.value]


def _free_name(workspace: Path) -> Path:
    names = (f"corrections{f'-{n}' if n > 1 else ''}.csv" for n in count(1))
    return next(workspace / name for name in names if not (workspace / name).exists())


def _write(file: Path, before: tuple[list[list[str]], str], rows: list[Correction]) -> None:
    """Write the cells that were there, and below them the rows, in the file's own columns."""
    grid, delimiter = before
    grid = grid if any(map(any, grid)) else [[*COLUMNS]]
    header = grid[find_header(grid, CORRECTIONS)[1]]
    if "value" not in map(plain, header):
        header.append("value")
    names = list(map(plain, header))
    added = [[guarded(getattr(row, n)) if n in COLUMNS else "" for n in names] for row in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(grid + added)
    rewrite(file, text.getvalue().encode("utf-8-sig"))
