"""Reading a list file in any of the supported formats."""

import io
import re
import zipfile
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq

from clipmill.engine.errors import InputError
from clipmill.engine.user_files import check_archive, decode, parse_json, read_bytes, reading
from clipmill.tasks.ingest.columns import KEY, Schema
from clipmill.tasks.ingest.delimited import DELIMITERS, read_delimited, top_rows
from clipmill.tasks.ingest.folders import MEDIA_SUFFIXES, suffix
from clipmill.tasks.ingest.sheets import Sheet, find_header, from_grid, from_records
from clipmill.tasks.ingest.tables import Table, to_table
from clipmill.tasks.ingest.workbooks import read_workbook

_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_ZIPPED_SUFFIXES = _JSON_SUFFIXES | {".csv", ".tsv"}
_UNREADABLE_SUFFIXES = {".xls", ".ods", ".numbers", ".gz", ".pkl"} | MEDIA_SUFFIXES
_MOST_COLUMNS = 1000
_WRAPPERS = ("database", "videos", "clips", "data")
# This finds JSON Lines whatever the extension. Ordinary JSON has a comma between two objects.
_NEXT_OBJECT = re.compile(r"\}[ \t]*[\r\n]\s*\{")


@dataclass
class Annotations:
    """A JSON file that holds several tables, as those of MSR-VTT and COCO do."""

    name: str
    parts: dict[str, Any]

    def table(self, part: str, schema: Schema) -> Table:
        return to_table(self.sheet(part), schema)

    def sheet(self, part: str) -> Sheet:
        return from_records(self.name, self.parts.get(part, []), f"{part} entry")


@dataclass
class Rows:
    """Delimited text or a workbook's cells, which may or may not have a header."""

    name: str
    content: str | list[list[Any]]

    def has_header(self, schema: Schema) -> bool:
        text = self.content
        tops = [top_rows(text, d) for d in DELIMITERS] if isinstance(text, str) else [text]
        return any(find_header(top, schema)[0][0] for top in tops)

    def sheet(self, schema: Schema, notes: list[str]) -> Sheet:
        if isinstance(self.content, str):
            return read_delimited(self.name, self.content, schema, notes)
        return from_grid(self.name, self.content, schema, notes)


@dataclass
class Xml:
    name: str
    root: ElementTree.Element


type Document = Sheet | Rows | Annotations | Xml


def read_documents(path: Path, schema: Schema, notes: list[str], name: str = "") -> list[Document]:
    """Return the content of a file, or of each list in a zip archive. Messages call it `name`."""
    contents = _contents(path, name or path.name)
    return [_read(part, data, schema, notes) for part, data in contents.items()]


def _contents(path: Path, name: str) -> dict[str, bytes]:
    if suffix(path.name) in _UNREADABLE_SUFFIXES:
        raise InputError(
            f"{path.name} is not a list. Give CSV, TSV, JSON, JSON Lines, Parquet or xlsx; "
            "for videos, give their folder."
        )
    data = read_bytes(path)
    if suffix(path.name) != ".zip":
        return {name: data}
    with reading(path.name, "a zip archive"), zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = {
            f"{path.name}/{member.filename}": member
            for member in archive.infolist()
            if (suffix(member.filename) in _ZIPPED_SUFFIXES or member.filename == "annotations.xml")
            and not Path(member.filename).name.startswith(".")
        }
        if not members:
            raise InputError(f"{path.name} holds no JSON or CSV file. Unpack it and name the list.")
        check_archive(path.name, archive)
        return {part: archive.read(member) for part, member in sorted(members.items())}


def read_table(path: Path, schema: Schema, notes: list[str]) -> Table:
    match read_documents(path, schema, notes):
        case [Sheet() | Rows() as document]:
            return as_table(document, schema, notes)
    raise InputError(f"{path.name} must be one table of {' and '.join(schema.required)}.")


def as_table(document: Sheet | Rows, schema: Schema, notes: list[str]) -> Table:
    sheet = document.sheet(schema, notes) if isinstance(document, Rows) else document
    return to_table(sheet, schema)


def _read(name: str, data: bytes, schema: Schema, notes: list[str]) -> Document:
    if suffix(name) in {".xlsx", ".xlsm"}:
        return Rows(name, read_workbook(name, data, schema, notes))
    if suffix(name) in {".parquet", ".pq"}:
        with reading(name, "Parquet"):
            table = pq.ParquetFile(pa.BufferReader(data)).read()
            columns = [column.to_pylist() for column in table.columns]
        return Sheet(name, "row", table.column_names, columns, range(1, len(table) + 1))
    if suffix(name) == ".xml":
        with reading(name, "XML"):
            return Xml(name, ElementTree.fromstring(data))
    text = decode(name, data, notes)
    if suffix(name) not in _JSON_SUFFIXES:
        return Rows(name, text)
    if _NEXT_OBJECT.search(text):
        lines = {n: line for n, line in enumerate(io.StringIO(text, None), 1) if line.strip()}
        records = [parse_json(f"{name}, line {n},", line) for n, line in lines.items()]
        return from_records(name, records, "line", lines)
    return _from_json(name, parse_json(name, text), schema)


def _from_json(name: str, value: Any, schema: Schema) -> Sheet | Annotations:
    if not isinstance(value, dict):
        return from_records(name, value)
    value = next((value[key] for key in _WRAPPERS if _is_keyed(value.get(key))), value)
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
    records = _from_tables(value, tables, schema) if tables else _records(value, schema)
    if records is None:
        raise InputError(
            f"{name} is neither MSR-VTT nor COCO JSON, nor in another known layout. "
            "Write it as one list of objects, one for each row."
        )
    return from_records(name, records)


def _is_keyed(value: object) -> bool:
    return isinstance(value, dict) and {type(part) for part in value.values()} == {dict}


def _from_tables(value: dict[str, Any], tables: dict[str, Any], schema: Schema) -> Any:
    """Return the rows of an object that wraps one list, or that has a list for each video."""
    if {"data", "annotations"} <= value.keys() and isinstance(value["data"], dict):
        return [value]  # one task of Label Studio
    if len(tables) == 1:
        return next(iter(tables.values()))
    rows = [(key, row) for key, part in tables.items() for row in part]
    roles = schema.match(list(rows[0][1])).keys()
    if "start" not in roles or roles & {"clip_id", "url"} or {type(r) for _, r in rows} != {dict}:
        return None
    return [{"video id": key} | row for key, row in rows]


def _records(value: dict[str, Any], schema: Schema) -> list[dict[str, Any]] | None:
    """Return the rows of an object that is a single row, or is keyed by column or by clip."""
    nested = all(isinstance(part, dict) for part in value.values())
    known = schema.match(list(islice(value, _MOST_COLUMNS)))
    if set(schema.required) <= known.keys():
        if not nested:
            return [value]
        # pandas writes {"clip_id": {"0": "a"}, "label": {"0": "cat"}} unless told otherwise.
        rows = dict.fromkeys(row for cells in value.values() for row in cells)
        return [{column: cells.get(row) for column, cells in value.items()} for row in rows]
    if nested:
        return [{KEY: key} | part for key, part in value.items()]
    if len(schema.required) == 2 and not known:
        return [dict(zip(schema.required, pair, strict=True)) for pair in value.items()]
    if all(suffix(key) in MEDIA_SUFFIXES and isinstance(v, list) for key, v in value.items()):
        return [{"path": key, "caption": part} for key, part in value.items()]  # as in mmaction2
    return None
