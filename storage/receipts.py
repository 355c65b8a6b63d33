"""A receipt records which link and window a downloaded file holds.

It is written as soon as the file is stored, so losing an unfinished shard repeats no download.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clipmill.storage.atomic import has_size, read_json, write_json
from clipmill.storage.store import Store


@dataclass(frozen=True)
class Receipts:
    """A store's receipts. Each has its download's name in `file`, and its bytes in `size`."""

    store: Store

    @property
    def folder(self) -> Path:
        return self.store.root / "receipts"

    def write(self, key: str, receipt: dict[str, Any]) -> None:
        write_json(self.folder / f"{key}.json", receipt)

    def find(self, key: str) -> dict[str, Any] | None:
        """Return the receipt, or None if it is absent or its file is missing or cut short."""
        receipt: dict[str, Any] | None = read_json(self.folder / f"{key}.json")
        intact = receipt and has_size(self.store.downloads / receipt["file"], receipt["size"])
        return receipt if intact else None

    def of(self, files: set[Path]) -> list[Path]:
        """Return the paths of these downloads' receipts."""
        names = {file.name for file in files}
        paths = sorted(self.folder.glob("*.json")) if names else []
        return [path for path in paths if (read_json(path) or {}).get("file") in names]
