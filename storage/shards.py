"""Checkpoints of single rows, kept in immutable Parquet shards.

A shard is named by its checksum and counts only once the JSON manifest beside it exists.
Each row is its own row group, so that one row can be read alone.
"""

import time
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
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

    def pack(self, wanted: Mapping[str, Row], known: Sequence[Shard]) -> list[Shard]:
        """Return shards that hold just the wanted rows, once each and under the wanted names.

        A known shard is taken as it is if all its rows are wanted. Other rows are copied into
        new shards, as are the rows of small shards once there are many.
        """
        left = dict(wanted)

        def is_left(entry: Entry) -> bool:
            row = left.get(entry.name)
            return row is not None and (row.entry.key, row.entry.digest) == entry[1:3]

        kept = []
        for shard in sorted(known, key=lambda shard: -len(shard.entries)):
            if all(map(is_left, shard.entries)):
                kept.append(shard)
                for entry in shard.entries:
                    del left[entry.name]
        small = [shard for shard in kept if shard.small]
        if len(small) > MAX_SMALL_SHARDS:
            kept = [shard for shard in kept if not shard.small]
            left |= {row.entry.name: row for shard in small for row in shard.rows()}
        if not left:
            return kept
        names = sorted(left, key=lambda name: left[name][1:])
        with self.writer() as writer:
            for name, values in zip(names, read_rows(left[name] for name in names), strict=True):
                renamed = values.set_column(0, values.field(0), [[name]])
                writer.add(left[name].entry._replace(name=name), renamed)
        return kept + writer.written


def latest_rows(shards: Iterable[Shard]) -> dict[str, Row]:
    """Return the newest row for each key."""
    rows = (row for shard in shards for row in shard.rows())
    return {row.entry.key: row for row in sorted(rows, key=lambda row: row.entry.stamp)}
