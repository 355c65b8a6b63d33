"""Put downloads in the store, each with a receipt keyed by its link and window."""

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


def keep(fetched: Fetched, key: str, store: Store) -> dict[str, Any]:
    """Move a file into the store, and return its receipt."""
    file = store.downloads / f"{digest_file(fetched.path)}{fetched.path.suffix}"
    size = fetched.path.stat().st_size
    receipt = {"start": fetched.start, "end": fetched.end, "file": file.name, "size": size}
    commit(fetched.path, file)
    Receipts(store).write(key, receipt)
    return receipt
