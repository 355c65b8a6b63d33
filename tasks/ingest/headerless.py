"""Lists without a header, which are recognised by the form of their rows."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.bad_rows import SPREADSHEET_DAMAGE, BadRows
from clipmill.tasks.ingest.delimited import split_cells, top_rows
from clipmill.tasks.ingest.layouts import LAYOUTS, Layout
from clipmill.tasks.ingest.link_secrets import excerpt
from clipmill.tasks.ingest.sheets import HEADER_SEARCH_ROWS, Sheet, from_rows, non_empty
from clipmill.tasks.ingest.tables import SPREADSHEET_ERRORS

type Grid = Sequence[Sequence[Any]]


def read_lines(name: str, content: str | Grid, bad_rows: BadRows) -> tuple[Sheet, Layout] | None:
    """Read text or a workbook's rows, if most of the first rows have the form of a layout."""
    if isinstance(content, str):
        tops: dict[str, Grid] = {delimiter: top_rows(content, delimiter) for delimiter in "\t,;|"}
        # A comma in a few files' names divides nothing, and one in most rows is part of no name.
        tops = {d: top for d, top in tops.items() if _is_divided(top)} or {"\t": tops["\t"]}
    else:
        tops = {"": content[:HEADER_SEARCH_ROWS]}
    shares = [
        (_matching_share(layout, top), layout, delimiter)
        for layout in LAYOUTS
        if layout.line and re.fullmatch(layout.file or ".*", PurePath(name).name, re.IGNORECASE)
        for delimiter, top in tops.items()
    ]
    layout = next((layout for share, layout, _ in shares if share > 0.5), None)
    if layout is None:
        return None
    _, _, delimiter = max((s for s in shares if s[1] is layout), key=lambda s: s[0])
    if isinstance(content, str):
        content = split_cells(name, content, delimiter, padded=True)
    bad_rows.set_aside = True
    return _parse(name, content, layout, bad_rows), layout


def numbered_columns(name: str, content: str | Grid) -> Sheet:
    """Read a list whose columns `data.columns` gives by number, from 1."""
    if isinstance(content, str):
        text = content
        narrowest = {d: min(map(len, filter(None, top_rows(text, d))), default=0) for d in "\t;,| "}
        delimiter = next((d for d, cells in narrowest.items() if cells > 1), ",")
        content = split_cells(name, text, delimiter, padded=True)
    sheet = from_rows(name, [], content, range(1, len(content) + 1))
    return replace(sheet, header=[str(n) for n in range(1, len(sheet.header) + 1)])


def _is_divided(top: Grid) -> bool:
    return sum(len(row) > 1 for row in top) > sum(map(bool, top)) / 2


def _line(row: Sequence[Any]) -> str:
    return "\t".join(non_empty(row))


def _matching_share(layout: Layout, top: Grid) -> float:
    lines = [line for line in map(_line, top) if line and not line.startswith("#")]
    return sum(bool(re.fullmatch(layout.line, line)) for line in lines) / max(len(lines), 1)


def _parse(name: str, grid: Grid, layout: Layout, bad_rows: BadRows) -> Sheet:
    form = re.compile(layout.line)
    rows, numbers = [], []
    for number, line in enumerate(map(_line, grid), 1):
        if match := form.fullmatch(line):
            rows.append(match.groups(""))
            numbers.append(number)
        elif (first := line.partition("\t")[0]) in SPREADSHEET_ERRORS:
            bad_rows.add(f"{name}, row {number}", f"it {SPREADSHEET_DAMAGE} {first}.")
        elif line and not line.startswith("#"):
            problem = f"{excerpt(line)!r} is not a row of {layout.name}."
            bad_rows.add(f"{name}, row {number}", problem)
    sheet = from_rows(name, list(form.groupindex), rows, numbers)
    if "frames" in sheet.header and {len(c.split()) for c in sheet.values("classes")} == {2}:
        raise InputError(
            f"{name}: three numbers after a folder may be a frame count and two classes, or an "
            "offset, a frame count and a class. Offsets into folders of frames are not read. For "
            "classes, write a table with the columns clip_id and labels."
        )
    return sheet
