"""Put downloads in the store, each with a receipt keyed by its link and window."""

from pathlib import Path
from typing import Any

from clipmill.storage.atomic import commit
from clipmill.storage.fingerprints import digest, digest_file
from clipmill.storage.receipts import Receipts
from clipmill.storage.store import Store
from clipmill.tasks.download.client import is_known_site
from clipmill.tasks.download.fetch import Fetched


def receipt_key(url: str, start: float | None, end: float | None, max_height: int) -> str:
    """Return the key. It ignores `max_height` for a direct link, which has only one size."""
    return digest(url, start, end, max_height if is_known_site(url) else None)


class Keeper:
    """Moves fetched files into the store. Several windows may name the same file."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._moved: dict[Path, dict[str, Any]] = {}

    def keep(self, fetched: Fetched, key: str) -> dict[str, Any]:
        """Store a window's file, and return its receipt."""
        path = fetched.path
        if path not in self._moved:
            file = self._store.downloads / f"{digest_file(path)}{path.suffix}"
            self._moved[path] = {"file": file.name, "size": path.stat().st_size}
            commit(path, file)
        receipt = {"start": fetched.start, "end": fetched.end, **self._moved[path]}
        Receipts(self._store).write(key, receipt)
        return receipt
