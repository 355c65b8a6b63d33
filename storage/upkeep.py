"""Checking what a store holds, and measuring it."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from clipmill.storage.atomic import read_json
from clipmill.storage.bundles import MANIFEST
from clipmill.storage.fingerprints import digest_file
from clipmill.storage.shards import downloads_of
from clipmill.storage.store import Store
from clipmill.storage.views import Record, Views, all_records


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


def published_bytes(store: Store, record: Record) -> int:
    used = {store.root / name for name in record["uses"]}
    used |= {file for path in used for file in downloads_of(store, path)}
    return sum(file.stat().st_size for path in used for file in _files(path))


def checksums(store: Store) -> dict[Path, str]:
    """Return every file that should be there, with the checksum that it should have."""
    expected = {file: file.stem for file in store.downloads.glob("*")}
    shards = [path.with_suffix(".parquet") for path in store.root.glob("shards/*/*.json")]
    bundles = [path.parent for path in store.root.glob(f"bundles/*/*/{MANIFEST}")]
    for _, record in all_records(store):
        for path in (store.root / name for name in record["uses"]):
            (shards if path.suffix == ".parquet" else bundles).append(path)
            expected |= {file: file.stem for file in downloads_of(store, path)}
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
