"""Content hashes of values, tables and files."""

import hashlib
import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from clipmill.storage.atomic import read_json, write_json

if TYPE_CHECKING:
    import pandas as pd

LENGTH = 32  # A digest is this many hexadecimal digits of a SHA-256 hash.


def digest_bytes(data: bytes | memoryview) -> str:
    return hashlib.sha256(data).hexdigest()[:LENGTH]


def digest(*values: object) -> str:
    """Hash anything that JSON can hold."""
    return digest_bytes(json.dumps(values, sort_keys=True).encode())


def digest_table(table: pd.DataFrame) -> str:
    """Hash a table's values in row order, however they are stored. A cell may be a list."""
    from pandas.api.types import is_list_like
    from pandas.util import hash_pandas_object

    lists = [name for name in table if any(map(is_list_like, table[name].head(1)))]
    table = table.assign(**{str(name): [digest(*cell) for cell in table[name]] for name in lists})
    return digest_bytes(hash_pandas_object(table, index=False).to_numpy().tobytes())


def sha256_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest_file(path: Path) -> str:
    return sha256_file(path)[:LENGTH]


def signature(path: Path) -> str:
    """Return a text that changes whenever the file is written, even if its mtime is preserved."""
    status = path.stat()
    return f"{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def joint_signature(files: Sequence[Path]) -> str:
    return digest([(file.name, signature(file)) for file in files])


class FileHashes:
    """Digests of the user's files, which are read again only when their signature changes."""

    def __init__(self, cache_file: Path) -> None:
        self._cache_file = cache_file
        self._known: dict[str, list[str]] = read_json(cache_file) or {}  # path: [signature, digest]
        self._changed = False

    def of(self, path: Path, files: Sequence[Path] | None = None) -> str:
        """A folder stands for the content of the given `files`, in their order."""
        current = signature(path) if files is None else joint_signature(files)
        known = self._known.get(str(path))
        if known is None or known[0] != current:
            content = digest_file(path) if files is None else digest(*map(digest_file, files))
            known = self._known[str(path)] = [current, content]
            self._changed = True
        return known[1]

    def signature_when_hashed(self, path: Path) -> str:
        return self._known[str(path)][0]

    def save(self) -> None:
        if self._changed:
            write_json(self._cache_file, self._known)
            self._changed = False
