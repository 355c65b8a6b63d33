"""Checkpoints of single rows, kept in immutable Parquet shards.

A shard is named by its checksum and counts only once the JSON manifest beside it exists.
Each row is its own row group, so that one row can be read alone. A row may be joined from several
parts, each with its own columns and key, and is then the checkpoint of each of them.
"""

import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from clipmill.storage.atomic import commit, has_size, read_json, write_json
from clipmill.storage.fingerprints import digest, digest_file
from clipmill.storage.store import Store

MAX_BYTES = 256 * 2**20  # before compression
MAX_ROWS = 512
MAX_SECONDS = 40
MAX_SMALL_SHARDS = 8
SMALL_ROWS, SMALL_BYTES = 16, 16 * 2**20


class Entry(NamedTuple):
    """What a manifest says of a row, so that planning opens no shard."""

    name: str  # the row's first column
    key: str  # hash of what it was computed from
    digest: str  # hash of its value
    stamp: int  # when it was computed; of two rows with one key, the later counts
    info: dict[str, Any]


class Row(NamedTuple):
    entry: Entry
    shard: Path
    position: int

    @property
    def digest(self) -> str:
        return self.entry.digest

    def parts(self) -> list[Row]:
        """Return the rows that were joined into this one, or else the row itself."""
        entries = [Entry(self.entry.name, *part) for part in self.entry.info.get("parts", ())]
        return [self._replace(entry=entry) for entry in entries] or [self]


@dataclass(frozen=True)
class Shard:
    path: Path
    size: int
    entries: list[Entry]

    def rows(self) -> Iterator[Row]:
        return (Row(entry, self.path, i) for i, entry in enumerate(self.entries))

    @property
    def small(self) -> bool:
        return len(self.entries) < SMALL_ROWS and self.size < SMALL_BYTES


def read_shard(path: Path) -> Shard | None:
    """Return a shard, or None if it is unfinished, deleted or cut short."""
    manifest = read_json(path.with_suffix(".json"))
    if manifest is None or not has_size(path, manifest["size"]):
        return None
    return Shard(path, manifest["size"], [Entry(*entry) for entry in manifest["rows"]])


def downloads_of(store: Store, checkpoint: Path) -> set[Path]:
    """Return the downloaded files that a checkpoint's rows name."""
    shard = read_shard(checkpoint) if checkpoint.suffix == ".parquet" else None
    entries = shard.entries if shard else []
    return {store.downloads / entry.info["file"] for entry in entries if "file" in entry.info}


def read_rows(rows: Iterable[Row], columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Yield each row as a table of one row, keeping a shard open while the rows stay in it."""
    opened, file = None, None
    for row in rows:
        if file is None or row.shard != opened:
            opened, file = row.shard, pq.ParquetFile(row.shard, page_checksum_verification=True)
        yield file.read_row_group(row.position, columns, use_threads=False)


class ShardWriter:
    """Appends rows, and closes a shard whenever it has grown large or old."""

    def __init__(self, folder: Path, scratch: Path) -> None:
        self.written: list[Shard] = []
        self._folder, self._scratch = folder, scratch
        self._file: pq.ParquetWriter | None = None
        self._reset()

    def _reset(self) -> None:
        self._path = self._scratch / uuid.uuid4().hex
        self._entries: list[Entry] = []
        self._bytes = 0
        self._deadline = time.monotonic() + MAX_SECONDS

    def add(self, entry: Entry, values: pa.Table) -> None:
        if self._file is None:
            self._file = pq.ParquetWriter(
                self._path,
                values.schema,
                compression="zstd",
                use_dictionary=False,
                write_statistics=values.column_names[:1],
                write_page_checksum=True,
            )
        self._file.write_table(values)
        self._entries.append(entry)
        self._bytes += values.nbytes
        full = self._bytes >= MAX_BYTES or len(self._entries) >= MAX_ROWS
        if full or time.monotonic() >= self._deadline:
            self.close()

    def close(self) -> None:
        if self._file is None:
            return
        # Other keys may give the very same rows. With the keys in its bytes, and so in its name,
        # this shard never takes the place of theirs and of its manifest.
        self._file.add_key_value_metadata({"keys": digest([entry.key for entry in self._entries])})
        self._file.close()
        self._file = None
        target = self._folder / f"{digest_file(self._path)}.parquet"
        shard = Shard(target, self._path.stat().st_size, self._entries)
        commit(self._path, target)
        write_json(target.with_suffix(".json"), {"size": shard.size, "rows": shard.entries})
        self.written.append(shard)
        self._reset()


@dataclass(frozen=True)
class Shards:
    """All the rows that one stage has ever computed."""

    store: Store
    stage: str

    @property
    def folder(self) -> Path:
        return self.store.root / "shards" / self.stage

    def all(self) -> list[Shard]:
        paths = sorted(self.folder.glob("*.parquet"))
        return [shard for path in paths if (shard := read_shard(path))]

    @contextmanager
    def writer(self) -> Iterator[ShardWriter]:
        with self.store.scratch() as scratch:
            writer = ShardWriter(self.folder, scratch)
            yield writer
            writer.close()

    def pack(
        self, wanted: Mapping[str, Sequence[Row]], track: Callable[[list[str]], Iterable[str]]
    ) -> list[Shard]:
        """Return shards that hold one row for each name, joined from the wanted parts.

        A shard is taken as it is if all its rows are wanted. Other rows are copied into
        new shards, as are the rows of small shards once there are many.
        """
        left = dict(wanted)

        def is_left(entry: Entry) -> bool:
            return entry.name in left and _identity(left[entry.name]) == entry[1:3]

        kept = []
        for shard in sorted(self.all(), key=lambda shard: -len(shard.entries)):
            if all(map(is_left, shard.entries)):
                kept.append(shard)
                for entry in shard.entries:
                    del left[entry.name]
        small = [shard for shard in kept if shard.small]
        if len(small) > MAX_SMALL_SHARDS:
            kept = [shard for shard in kept if not shard.small]
            left |= {row.entry.name: row.parts() for shard in small for row in shard.rows()}
        if not left:
            return kept
        names = sorted(left, key=lambda name: left[name][0][1:])
        readers = [read_rows(rows) for rows in zip(*(left[name] for name in names), strict=True)]
        with self.writer() as writer:
            for name, *tables in zip(track(names), *readers, strict=True):
                writer.add(*_join(name, left[name], tables))
        return kept + writer.written


def joint_key(keys: Sequence[str]) -> str:
    return keys[0] if len(keys) == 1 else digest(keys)


def _identity(parts: Sequence[Row]) -> tuple[str, str]:
    return joint_key([row.entry.key for row in parts]), joint_key([row.digest for row in parts])


def _join(name: str, parts: Sequence[Row], tables: Sequence[pa.Table]) -> tuple[Entry, pa.Table]:
    joined = pa.table([[name]], schema=pa.schema([tables[0].field(0)]))
    info: dict[str, Any] = {}
    recorded = []
    for row, table in zip(parts, tables, strict=True):
        own = dict(row.entry.info)
        columns = own.pop("columns", table.column_names[1:])
        for column in columns:
            joined = joined.append_column(table.field(column), table[column])
        info |= own
        recorded.append([*row.entry[1:4], own | {"columns": columns}])
    if len(parts) > 1:
        info["parts"] = recorded
    return Entry(name, *_identity(parts), max(row.entry.stamp for row in parts), info), joined


def latest_rows(shards: Iterable[Shard]) -> dict[str, Row]:
    """Return the newest row, or part of a row, for each key."""
    rows = (part for shard in shards for row in shard.rows() for part in row.parts())
    return {row.entry.key: row for row in sorted(rows, key=lambda row: row.entry.stamp)}
