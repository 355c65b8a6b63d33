"""Reading a list file in any of the supported formats."""

import io
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clipmill.engine.errors import InputError
from clipmill.engine.user_files import check_archive, decode, parse_json, read_bytes, reading
from clipmill.tasks.ingest.columns import Layout
from clipmill.tasks.ingest.delimited import read_delimited
from clipmill.tasks.ingest.folders import MEDIA_SUFFIXES, suffix
from clipmill.tasks.ingest.tables import Table, from_records
from clipmill.tasks.ingest.workbooks import read_workbook

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_ZIPPED_SUFFIXES = _JSON_SUFFIXES | {".csv", ".tsv"}
_UNREADABLE_SUFFIXES = {".xls", ".ods", ".numbers", ".gz", ".pkl"} | MEDIA_SUFFIXES
# This finds JSON Lines whatever the extension. Ordinary JSON has a comma between two objects.
_NEXT_OBJECT = re.compile(r"\}[ \t]*[\r\n]\s*\{")


@dataclass
class Annotations:
    """A JSON file that holds several tables, as those of MSR-VTT and COCO do."""

    name: str
    parts: dict[str, Any]

    def table(self, part: str, layout: Layout) -> Table:
        return from_records(self.name, self.parts.get(part, []), layout, f"{part} entry")


def read_documents(path: Path, layout: Layout, notes: list[str]) -> list[Table | Annotations]:
    """Return the content of a file, or of each list in a zip archive."""
    return [_read(name, data, layout, notes) for name, data in _contents(path).items()]


def _contents(path: Path) -> dict[str, bytes]:
    if suffix(path.name) in _UNREADABLE_SUFFIXES:
        raise InputError(
            f"{path.name} is not a list. Give CSV, TSV, JSON, JSON Lines, Parquet or xlsx; "
            "for videos, give their folder."
        )
    data = read_bytes(path)
    if suffix(path.name) != ".zip":
        return {path.name: data}
    with reading(path.name, "a zip archive"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {
            f"{path.name}/{member.filename}": member
            for member in archive.infolist()
            if suffix(member.filename) in _ZIPPED_SUFFIXES
            and not Path(member.filename).name.startswith(".")
        }
        if not members:
            raise InputError(f"{path.name} holds no JSON or CSV file. Unpack it and name the list.")
        check_archive(path.name, archive)
        return {name: archive.read(member) for name, member in sorted(members.items())}


def read_table(path: Path, layout: Layout, notes: list[str]) -> Table:
    match read_documents(path, layout, notes):
        case [Table() as table]:
            return table
    raise InputError(f"{path.name} must be one table of {' and '.join(layout.required)}.")


def _read(name: str, data: bytes, layout: Layout, notes: list[str]) -> Table | Annotations:
    if suffix(name) in {".xlsx", ".xlsm"}:
        return read_workbook(name, data, layout, notes)
    if suffix(name) in {".parquet", ".pq"}:
        with reading(name, "Parquet"):
            records = pq.ParquetFile(pa.BufferReader(data)).read().to_pylist()
        return from_records(name, records, layout, "row")
    text = decode(name, data, notes)
    if suffix(name) not in _JSON_SUFFIXES:
        return read_delimited(name, text, layout, notes)
    if _NEXT_OBJECT.search(text):
        lines = {n: line for n, line in enumerate(io.StringIO(text, None), 1) if line.strip()}
        records = [parse_json(f"{name}, line {n},", line) for n, line in lines.items()]
        return from_records(name, records, layout, "line", lines)
    return _from_json(name, parse_json(name, text), layout)


def _from_json(name: str, value: Any, layout: Layout) -> Table | Annotations:
    if not isinstance(value, dict):
        return from_records(name, value, layout)
    tables = {
        key: part
        for key, part in value.items()
        if isinstance(part, list) and part and isinstance(part[0], dict)
    }
    if (
        "sentences" in tables
        or tables.keys() >= {"images", "annotations"}
        or ("videos" in tables and "start time" in tables["videos"][0])
        or ("images" in tables and "file_name" in tables["images"][0])
    ):
        return Annotations(name, value)
    records = next(iter(tables.values())) if tables else _records(value, layout)
    if records is None or len(tables) > 1:
        raise InputError(
            f"{name} is neither MSR-VTT nor COCO JSON. Write it as one list of objects, "
            f"each with {' and '.join(layout.required)}."
        )
    return from_records(name, records, layout)


def _records(value: dict[str, Any], layout: Layout) -> list[dict[str, Any]] | None:
    """Return the rows of an object that is a single row, or is keyed by column or by clip."""
    nested = all(isinstance(part, dict) for part in value.values())
    if set(layout.required) <= layout.match(list(value)).keys():
        if not nested:
            return [value]
        # pandas writes {"clip_id": {"0": "a"}, "label": {"0": "cat"}} unless told otherwise.
        rows = dict.fromkeys(row for cells in value.values() for row in cells)
        return [{column: cells.get(row) for column, cells in value.items()} for row in rows]
    if nested:
        return [{"clip_id": key} | part for key, part in value.items()]
    if len(layout.required) == 2 and not layout.match(list(value)):
        return [dict(zip(layout.required, pair, strict=True)) for pair in value.items()]
    return None
