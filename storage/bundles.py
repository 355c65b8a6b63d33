"""A bundle is one job's checkpoint: a folder of files with a manifest of their checksums."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from clipmill.storage.atomic import commit, has_size, read_json, sync, write_json
from clipmill.storage.fingerprints import digest_file, digest_table
from clipmill.storage.store import Store

if TYPE_CHECKING:
    import pandas as pd

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Bundle:
    folder: Path
    digests: dict[str, str]  # Each file's checksum, by its name.
    size: int

    def table_files(self) -> dict[str, Path]:
        return {checksum: self.folder / name for name, checksum in self.digests.items()}


def read_bundle(folder: Path) -> Bundle | None:
    """Return a bundle, or None if any of its files is absent or cut short."""
    files = read_json(folder / MANIFEST)
    if files is None or not all(has_size(folder / name, size) for name, size, _ in files):
        return None
    digests = {name: digest for name, _, digest in files}
    return Bundle(folder, digests, sum(size for _, size, _ in files))


def seal(folder: Path) -> None:
    """Flush a folder's files to disk and write their manifest, which makes it a bundle."""
    files = sorted(folder.iterdir())
    for path in files:
        sync(path)
    write_json(folder / MANIFEST, [(p.name, p.stat().st_size, digest_file(p)) for p in files])


@dataclass(frozen=True)
class Bundles:
    """The bundles of every job that one stage has finished, each under the job's key."""

    store: Store
    stage: str

    def folder(self, key: str) -> Path:
        return self.store.root / "bundles" / self.stage / key

    def get(self, key: str) -> Bundle | None:
        return read_bundle(self.folder(key))

    def all(self) -> Iterator[Bundle]:
        return filter(None, map(read_bundle, self.folder("").glob("*")))

    def resume_file(self, key: str) -> Path:
        """Return where an unfinished job may keep its progress."""
        return self.folder(key).with_suffix(".resume")

    def keep_table(self, table: pd.DataFrame) -> Bundle:
        """Store a table that no job has computed, under a hash of its content."""
        key = digest_table(table)
        if not self.get(key):
            with self.writing(key) as folder:
                table.to_parquet(folder / "rows.parquet", index=False)
        bundle = self.get(key)
        assert bundle
        return bundle

    @contextmanager
    def writing(self, key: str) -> Iterator[Path]:
        """Yield a folder to fill, which becomes the key's bundle if the block succeeds."""
        with self.store.scratch() as scratch:
            fresh, target = scratch / "new", self.folder(key)
            fresh.mkdir()
            yield fresh
            seal(fresh)
            if target.exists():
                target.rename(scratch / "old")
            commit(fresh, target)
        self.resume_file(key).unlink(missing_ok=True)
