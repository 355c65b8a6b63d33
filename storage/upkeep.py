"""Checking what a store holds, and freeing what nothing uses."""

import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from clipmill.storage.atomic import read_json
from clipmill.storage.bundles import MANIFEST
from clipmill.storage.fingerprints import digest_file
from clipmill.storage.shards import read_shard
from clipmill.storage.store import Store
from clipmill.storage.views import MAIN, Record, Views, all_records, date_keeper

DAY_SECONDS = 86_400


def _files(path: Path) -> list[Path]:
    if path.is_dir() and not path.is_symlink():
        return [file for child in path.iterdir() for file in _files(child)]
    return [path] if path.is_file() else []


def size_of(*paths: Path) -> int:
    """Count the bytes that deleting these paths would free: a file linked elsewhere stays."""
    names: dict[int, list[tuple[int, int]]] = {}
    for status in (file.lstat() for path in paths for file in _files(path)):
        names.setdefault(status.st_ino, []).append((status.st_size, status.st_nlink))
    return sum(found[0][0] for found in names.values() if len(found) >= found[0][1])


def _downloads_of(store: Store, shard_path: Path) -> set[Path]:
    shard = read_shard(shard_path) if shard_path.suffix == ".parquet" else None
    entries = shard.entries if shard else []
    return {store.downloads / entry.info["file"] for entry in entries if "file" in entry.info}


def published_bytes(store: Store, record: Record) -> int:
    used = {store.root / name for name in record["uses"]}
    used |= {file for path in used for file in _downloads_of(store, path)}
    return sum(file.stat().st_size for path in used for file in _files(path))


def checksums(store: Store) -> dict[Path, str]:
    """Return every file that should be there, with the checksum that it should have."""
    expected = {file: file.stem for file in store.downloads.glob("*")}
    shards = [path.with_suffix(".parquet") for path in store.root.glob("shards/*/*.json")]
    bundles = [path.parent for path in store.root.glob(f"bundles/*/*/{MANIFEST}")]
    for _, record in all_records(store):
        for path in (store.root / name for name in record["uses"]):
            (shards if path.suffix == ".parquet" else bundles).append(path)
            expected |= {file: file.stem for file in _downloads_of(store, path)}
        for table in record["tables"]:
            expected |= {file: file.stem for file in Views(store).table_files(record, table)}
    expected |= {path: path.stem for path in shards}
    for folder in bundles:
        files = read_json(folder / MANIFEST) or [(MANIFEST, 0, "")]
        expected |= {folder / name: checksum for name, _, checksum in files}
    return dict(sorted(expected.items()))


def damage(files: Iterable[tuple[Path, str]]) -> Iterator[tuple[Path, str]]:
    """Yield each file that is not as its checksum says, with what is wrong."""
    known: dict[int, str] = {}  # by inode, since a table's files are links to checkpoints
    for path, checksum in files:
        try:
            inode = path.stat().st_ino
        except FileNotFoundError:
            yield path, "missing"
            continue
        if inode not in known:
            known[inode] = digest_file(path)
        if known[inode] != checksum:
            yield path, "damaged"


def garbage(store: Store, keep_days: float, *, downloads: bool) -> list[Path]:
    """List what no published table uses, and nothing has used for so many days.

    A trial counts as unpublished once it is that old. Downloads stay, with the shards that say
    what they are, unless they are asked for.
    """
    cutoff = time.time() - keep_days * DAY_SECONDS

    def is_old(path: Path) -> bool:
        keeper = date_keeper(path)
        return (keeper if keeper.exists() else path).lstat().st_mtime <= cutoff

    records = list(all_records(store))
    live = {MAIN} | {path.parent.name for path, _ in records if not is_old(path)}
    found = [
        folder
        for variant in sorted({path.parent.name for path, _ in records} - live)
        for folder in (Views(store, variant).home, store.root / "published" / variant)
    ]
    used = {
        store.root / name
        for path, record in records
        if path.parent.name in live
        for name in (*record["uses"], *record["tables"].values())
    }
    kept_downloads: set[Path] = set()
    for pattern in ("views/*", "bundles/*/*", "shards/*/*.parquet"):
        for path in sorted(store.root.glob(pattern)):
            files = _downloads_of(store, path)
            if path in used or not is_old(path) or (files and not downloads):
                kept_downloads |= files
            else:
                found += dict.fromkeys([date_keeper(path), path])
    if downloads:
        found += sorted(set(store.downloads.glob("*")) - kept_downloads)
    return found


def delete(paths: list[Path]) -> None:
    for path in paths:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
