"""Published tables: folders of hard links to the checkpoints that are current.

One JSON record for each stage says what is published, so a stage switches in one step.
The folders under `tables/` follow that record, for people and for other programs.
"""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from clipmill.storage.atomic import read_json, write_json
from clipmill.storage.fingerprints import digest
from clipmill.storage.store import Store
from clipmill.storage.table_folders import fill, switch

MAIN = "main"


class Record(TypedDict):
    """Paths count from the store's root."""

    tables: dict[str, str]  # each table's folder
    files: dict[str, list[str]]  # the checksums of each table's files
    uses: list[str]  # the checkpoints behind the tables
    state: dict[str, Any]  # whatever the publisher wants to remember


@dataclass(frozen=True)
class Views:
    """What is published under one set of settings: the workspace's own, or a trial's."""

    store: Store
    variant: str = MAIN

    @property
    def home(self) -> Path:
        """The folder that holds `tables/` and the report."""
        workspace = self.store.workspace
        return workspace if self.variant == MAIN else workspace / "trials" / self.variant

    def record_path(self, stage: str) -> Path:
        return self.store.root / "published" / self.variant / f"{stage}.json"

    def table_files(self, record: Record, table: str) -> list[Path]:
        folder = self.store.root / record["tables"][table]
        return [folder / f"{checksum}.parquet" for checksum in record["files"][table]]

    def record(self, stage: str) -> Record | None:
        record: Record | None = read_json(self.record_path(stage))
        return record

    def publish(
        self,
        stage: str,
        tables: Mapping[str, Mapping[str, Path]],
        uses: Sequence[Path],
        state: dict[str, Any],
        hidden: Collection[str] = (),
    ) -> None:
        """Make these the stage's tables. Each is given as its files by their checksums.

        The folder under `tables/` of a `hidden` table is another stage's, and is left alone.
        """
        folders = {name: self._build(name, files) for name, files in tables.items()}
        record = Record(
            tables={name: self._relative(folder) for name, folder in folders.items()},
            files={name: sorted(files) for name, files in tables.items()},
            uses=sorted(map(self._relative, uses)),
            state=state,
        )
        before = self.record(stage)
        if record != before:
            if before:
                self._mark_used(before)
                for name in before["tables"].keys() - folders.keys():
                    switch(self.home / "tables" / name, {})
            write_json(self.record_path(stage), record)
        elif self.variant != MAIN:
            self.record_path(stage).touch()  # `gc` keeps a trial while it is in use
        for name, files in tables.items():
            if name not in hidden:
                switch(self.home / "tables" / name, files)

    def withdraw(self, stage: str) -> None:
        if self.record(stage):
            self.publish(stage, {}, [], {"inputs": {}, "keys": {}, "failures": {}})
            self.record_path(stage).unlink()

    def _relative(self, path: Path) -> str:
        return path.relative_to(self.store.root).as_posix()

    def _mark_used(self, record: Record) -> None:
        """Date what leaves the view, so that `gc` knows when it was last used."""
        for name in [*record["uses"], *record["tables"].values()]:
            with suppress(FileNotFoundError):
                os.utime(last_use_marker(self.store.root / name))

    def _build(self, name: str, files: Mapping[str, Path]) -> Path:
        folder = self.store.root / "views" / f"{name}-{digest(sorted(files))}"
        fill(folder, files)
        return folder


def last_use_marker(checkpoint: Path) -> Path:
    """Return the file or folder whose date says when a checkpoint was last used."""
    return checkpoint.with_suffix(".json") if checkpoint.suffix == ".parquet" else checkpoint


def all_records(store: Store) -> Iterator[tuple[Path, Record]]:
    for path in sorted((store.root / "published").glob("*/*.json")):
        if record := read_json(path):
            yield path, record
