"""What each downloaded file is: a record of its own, written the moment that the file is stored.

A shard closes only now and then, and can be lost. With these, no link is fetched again for that.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clipmill.storage.atomic import has_size, read_json, write_json
from clipmill.storage.store import Store


@dataclass(frozen=True)
class Receipts:
    """A receipt's `file` names a download, and its `size` says how long that is."""

    store: Store

    @property
    def folder(self) -> Path:
        return self.store.root / "receipts"

    def write(self, key: str, receipt: dict[str, Any]) -> None:
        write_json(self.folder / f"{key}.json", receipt)

    def find(self, key: str) -> dict[str, Any] | None:
        """Return a receipt whose file is still there."""
        receipt: dict[str, Any] | None = read_json(self.folder / f"{key}.json")
        whole = receipt and has_size(self.store.downloads / receipt["file"], receipt["size"])
        return receipt if whole else None

    def of(self, files: set[Path]) -> list[Path]:
        """Return the paths of these downloads' receipts."""
        names = {file.name for file in files}
        paths = sorted(self.folder.glob("*.json")) if names else []
        return [path for path in paths if (read_json(path) or {}).get("file") in names]
