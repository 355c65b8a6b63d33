"""Finding what nothing uses any more, and freeing it."""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from clipmill.storage.bundles import read_bundle
from clipmill.storage.fingerprints import digest_file
from clipmill.storage.leases import is_leased
from clipmill.storage.receipts import Receipts
from clipmill.storage.shards import downloads_of
from clipmill.storage.store import Store
from clipmill.storage.table_folders import is_table_file
from clipmill.storage.views import MAIN, Views, all_records, last_use_marker

DAY_SECONDS = 86_400


def garbage(store: Store, keep_days: float, *, downloads: bool) -> list[Path]:
    """List what no published table or open reader uses, and nothing has used for so many days.

    A trial counts as unpublished once it is that old. Downloads stay, with the shards that say
    what they are, unless they are asked for. Whatever a person has written or edited stays.
    """
    cutoff = time.time() - keep_days * DAY_SECONDS

    def is_old(path: Path) -> bool:
        marker = last_use_marker(path)
        return (marker if marker.exists() else path).lstat().st_mtime <= cutoff

    records = list(all_records(store))
    live = {MAIN} | {path.parent.name for path, _ in records if not is_old(path)}
    used = {
        store.root / name
        for path, record in records
        if path.parent.name in live
        for name in (*record["uses"], *record["tables"].values())
    }
    found: list[Path] = []
    exports = _exports(store)
    for variant in sorted({path.parent.name for path, _ in records} - live):
        found += _ours_in(Views(store, variant).home, exports)
        found.append(store.root / "published" / variant)

    being_read: set[str] = set()
    for view in sorted(store.root.glob("views/*")):
        if view not in used and view.is_dir() and is_leased(view):
            being_read.update(file.name for file in view.iterdir())
        elif view not in used and is_old(view):
            found += _ours_in(view, set())

    kept_downloads: set[Path] = set()
    for pattern in ("bundles/*/*", "shards/*/*.parquet"):
        for path in sorted(store.root.glob(pattern)):
            files = downloads_of(store, path)
            needed = path in used or path.name in being_read or (files and not downloads)
            if needed or not is_old(path):
                kept_downloads |= files
            else:
                found += dict.fromkeys([last_use_marker(path), path])
    if downloads:
        unused = set(store.downloads.glob("*")) - kept_downloads
        found += [*Receipts(store).of(unused), *sorted(unused)]
    return found


def _exports(store: Store) -> set[tuple[str, str]]:
    """Return the name and checksum of each file that a stage may have copied beside `tables/`."""
    bundles = filter(None, map(read_bundle, store.root.glob("bundles/*/*")))
    return {item for bundle in bundles for item in bundle.digests.items()}


def _ours_in(path: Path, exports: set[tuple[str, str]]) -> Iterator[Path]:
    """Yield `path` if we wrote all of it, and otherwise those of its parts that we wrote."""
    if path.is_symlink():  # a table of workspace format 1, or else a person's link
        if "views" in path.readlink().parts:
            yield path
    elif path.is_dir():
        children = sorted(path.iterdir())
        ours = [part for child in children for part in _ours_in(child, exports)]
        yield from [path] if ours == children else ours
    elif path.is_file() and (is_table_file(path) or (path.name, digest_file(path)) in exports):
        yield path


def delete(paths: list[Path]) -> None:
    for path in paths:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
