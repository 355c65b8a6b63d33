"""The general reader: it finds a sheet's layout, flattens it, and gives each column its role."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import PurePath
from typing import Any

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.bad_rows import BadRows
from clipmill.tasks.ingest.columns import CLIPS, Schema, plain
from clipmill.tasks.ingest.layouts import FILE_NAME, LAYOUTS, TABLE, Layout
from clipmill.tasks.ingest.link_secrets import excerpt
from clipmill.tasks.ingest.nesting import Flattener, parsed, samples
from clipmill.tasks.ingest.sheets import Sheet, as_text, non_empty
from clipmill.tasks.ingest.tables import Table, with_roles
from clipmill.tasks.ingest.unread_times import refuse_unread_times

_NAMING_ROLES = ("clip_id", "video", "path", "url")
# Choosing a column for a role takes these others away from the columns that had them by default.
_RIVALS = {
    "label": ("labels",),
    "labels": ("label",),
    "window": ("start", "end", "duration"),
    "start": ("window",),
    "duration": ("end",),
}


@dataclass(frozen=True)
class Mapped:
    table: Table
    layout: Layout
    is_nested: bool
    chosen: dict[str, str]
    """The entries of `data.columns` that apply to this file."""
    unused: list[str]
    left_out: dict[str, int]
    """How many rows the layout has left out, for each reason."""


def header_schema(chosen: Mapping[str, str]) -> Schema:
    """Return the schema that finds a clip list's header: a row that names a clip or its video."""
    given = {role: plain(column.partition(".")[0]) for role, column in chosen.items() if column}
    naming = [*(CLIPS.synonyms[role] for role in _NAMING_ROLES), "videofilename", *given.values()]
    others = {f"chosen {role}": name for role, name in given.items()}
    return Schema(CLIPS.synonyms | others | {"name": " ".join(naming)}, required=("name",))


def recognise(sheet: Sheet) -> Layout:
    names = {_comparable(path) for path in samples(sheet)}
    own_id = [_comparable(sheet.header[i]) for i in CLIPS.match(sheet.header).get("clip_id", [])]
    for layout in LAYOUTS:
        needs = set(map(_comparable, layout.needs))
        is_named = re.fullmatch(layout.file or ".*", PurePath(sheet.name).name, re.IGNORECASE)
        fits = needs <= names if layout.has_more else needs == names
        # A table that has ids of its own has been reworked, and is no longer the published file.
        if needs and fits and is_named and (layout.file or needs.issuperset(own_id)):
            return layout
    return TABLE


def map_columns(
    sheet: Sheet, layout: Layout, chosen: Mapping[str, str], bad_rows: BadRows
) -> Mapped:
    header = sheet.header
    sheet, left_out = _filtered(sheet, layout)
    flattener = Flattener(sheet, bad_rows)
    _parse_cells(flattener, layout)
    first_values = samples(flattener.sheet)
    known = {_comparable(path) for path in first_values}

    def exists(column: str) -> bool:
        return _comparable(column) in known or _comparable(re.sub(r"\.\d+$", "", column)) in known

    chosen = {role: column for role, column in chosen.items() if not column or exists(column)}
    bad_rows.set_aside |= layout.is_published
    bad_rows.set_aside |= any(chosen.get(role) for role in (*_NAMING_ROLES, "start", "window"))
    named = {role: column for role, column in layout.roles.items() if exists(column)}
    usual = _usual_roles(header, layout, named, chosen)
    named = {role: column for role, column in named.items() if not _is_replaced(role, chosen)}
    named |= {role: column for role, column in chosen.items() if column}
    if not any(role in named or role in usual for role in _NAMING_ROLES):
        _refuse_nameless(sheet)

    taken = [*named.values(), *(header[i] for positions in usual.values() for i in positions)]
    used = {_comparable(column) for column in taken}
    unused = {
        path: values
        for path, values in first_values.items()
        if _comparable(path) not in used and "[]" not in path and plain(path)
    }
    refuse_unread_times(sheet.name, unused if layout.usual_names else {}, {*usual, *named, *chosen})

    single = {role: header[found[0]] for role, found in usual.items() if len(found) == 1}
    named = flattener.flatten(single | named if named else {})
    left_out["with no timed clip"] = flattener.empty
    sheet, columns = _label_lists(flattener.sheet, usual, named, "label" in chosen)
    for role in {"caption"} & (chosen.keys() | layout.roles.keys()) & columns.keys():
        at = columns[role][0]
        sheet = sheet.with_column(sheet.header[at], list(map(_list_or_text, sheet.columns[at])))
    roots = used | {column.partition(".")[0] for column in used}
    spare = [name for name in header if plain(name) and _comparable(name) not in roots]
    table = with_roles(sheet, columns, bad_rows)
    return Mapped(table, layout, flattener.is_nested, chosen, spare, left_out)


def _comparable(path: str) -> str:
    return ".".join(plain(part) + "[]" * part.endswith("[]") for part in path.split("."))


def _is_replaced(role: str, chosen: Mapping[str, str]) -> bool:
    return role in chosen or any(role in _RIVALS.get(other, ()) for other in chosen)


def _usual_roles(
    header: list[str], layout: Layout, named: dict[str, str], chosen: Mapping[str, str]
) -> dict[str, list[int]]:
    """Find roles by the usual names of columns, among the columns that have no role yet."""
    if not layout.usual_names:
        return {}
    taken = {plain(column) for column in chosen.values()}
    found = CLIPS.match(["" if plain(name) in taken else name for name in header])
    if "labels" in found:
        found.pop("label", None)
    if found.get("video") == found.get("clip_id"):
        found.pop("video", None)
    if "caption" in found:
        named.pop("caption", None)
    return {r: at for r, at in found.items() if r not in named and not _is_replaced(r, chosen)}


def _refuse_nameless(sheet: Sheet) -> None:
    seen = ", ".join(repr(excerpt(name)) for name in sheet.header[:12] if name)
    raise InputError(
        f"{sheet.name} has no clip_id column; its header reads {seen}. The header must name "
        'clip_id, path or url. Say which column that is, as in data.columns.path = "NAME", '
        "or data.columns.path = 1 for the first column of a list without a header."
    )


def _filtered(sheet: Sheet, layout: Layout) -> tuple[Sheet, dict[str, int]]:
    for column, meanings in layout.renamed.items():
        sheet = sheet.with_column(column, [meanings[code] for code in sheet.values(column)])
    if not layout.only:
        return sheet, {}
    column, wanted = layout.only
    cells = [as_text(cell).strip().lower() for cell in sheet.values(column)]
    kept = [index for index, cell in enumerate(cells) if re.fullmatch(wanted, cell)]
    reason = f"whose {column} is not {wanted.replace('|', ' or ')}"
    return sheet.take(kept), {reason: sum(map(bool, cells)) - len(kept)}


def _parse_cells(flattener: Flattener, layout: Layout) -> None:
    """Turn cells of text into the lists and fields that the layout finds in them."""
    sheet = flattener.sheet
    if FILE_NAME in layout.fields:
        sheet = sheet.with_column(FILE_NAME, [PurePath(sheet.name).name] * len(sheet.numbers))
    for column, item in layout.lists.items():
        at = sheet.find(column) or 0
        unnamed = {i for i, name in enumerate(sheet.header) if not name}
        # A spreadsheet spreads a list over the columns beside it, which have no header.
        spread = [at]
        for side in range(at + 1, len(sheet.header)), range(at - 1, -1, -1):
            spread += takewhile(unnamed.__contains__, side)
        rows = zip(*(sheet.columns[i] for i in spread), strict=True)
        items = list(map(re.compile(item).findall, (";".join(map(as_text, row)) for row in rows)))
        kept = [i for i in range(len(sheet.header)) if i not in spread[1:]]
        sheet = replace(
            sheet,
            header=[sheet.header[i] for i in kept],
            columns=[items if i == at else sheet.columns[i] for i in kept],
        )
    flattener.sheet = sheet
    for column, pattern in layout.fields.items():
        if column in layout.lists:
            flattener.spread(column)
        form, sheet = re.compile(pattern, re.IGNORECASE), flattener.sheet
        texts = (as_text(cell).strip() for cell in sheet.values(column))
        matches = {}
        for index, text in enumerate(texts):
            if match := form.fullmatch(text):
                matches[index] = match
            elif non_empty(values[index] for values in sheet.columns):
                flattener.bad_rows.set_aside = True
                problem = f"{column} {excerpt(text)!r} does not have the form of {layout.name}."
                flattener.bad_rows.add(sheet.where(index), problem)
        sheet = sheet.take(list(matches))
        for group in form.groupindex:
            sheet = sheet.with_column(f"{column}.{group}", [m[group] for m in matches.values()])
        flattener.sheet = sheet


def _label_lists(
    sheet: Sheet, usual: dict[str, list[int]], named: dict[str, str], label_is_chosen: bool
) -> tuple[Sheet, dict[str, list[int]]]:
    """Return the position of each role's columns, with the cells of `labels` as lists."""
    found = {role: sheet.find(column) for role, column in named.items()}
    columns = usual | {role: [at] for role, at in found.items() if at is not None}
    if label_is_chosen and "label" in columns:
        cells = sheet.columns[columns["label"][0]]
        if any(isinstance(_list_or_text(cell), list) for cell in cells):
            columns["labels"] = columns.pop("label")
    for at in columns.get("labels", []):
        cells = list(map(_list_or_text, sheet.columns[at]))
        lists = [c if isinstance(c, list) else _divided(as_text(c)) for c in cells]
        sheet = replace(sheet, columns=[*sheet.columns[:at], lists, *sheet.columns[at + 1 :]])
    return sheet, columns


def _divided(text: str) -> list[str]:
    bracketed = re.fullmatch(r"\[([^][]*)\]", text.strip())  # a list typed without its quotes
    labels = re.split("[;|,]", bracketed[1]) if bracketed else re.split("[;|]", text)
    return [label for label in labels if label.strip()]


def _list_or_text(cell: Any) -> Any:
    return value if isinstance(value := parsed(cell), list) else cell
