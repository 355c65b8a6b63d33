"""The folders under `tables/`, which people and other programs read and copy.

Each holds hard links to one version of a table, so a plain copy of it holds the data.
"""

import ctypes
import os
import re
from collections.abc import Mapping
from pathlib import Path

from clipmill.storage.atomic import link, sync

_TABLE_FILE_NAME = re.compile(r"[0-9a-f]{32}\.parquet|\.[0-9a-f]{32}\.partial")
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def is_table_file(path: Path) -> bool:
    """Say whether clipmill wrote this file, as opposed to a user who put it in the folder."""
    return bool(_TABLE_FILE_NAME.fullmatch(path.name))


def fill(folder: Path, files: Mapping[str, Path]) -> None:
    """Link files into a folder under their checksums, replacing any link that is damaged."""
    for target, source in _links_to_make(folder, files).items():
        link(source, target)


def switch(folder: Path, files: Mapping[str, Path]) -> None:
    """Replace the folder's table files with these in one step, and keep the user's own files."""
    staging, aside = (folder.with_name(f".{folder.name}.{role}") for role in ("next", "aside"))
    for left_by_a_crash in filter(os.path.lexists, (staging, aside)):
        _remove_old(left_by_a_crash, current=folder)
    present = {path.stem for path in folder.glob("*") if is_table_file(path)}
    if present == files.keys() and not folder.is_symlink() and not _links_to_make(folder, files):
        return
    staging.mkdir(parents=True)
    fill(staging, files)
    if os.path.lexists(folder):
        _exchange(staging, folder, aside)
        _remove_old(staging, current=folder)
    else:
        staging.rename(folder)
    if not any(folder.iterdir()):
        folder.rmdir()
    sync(folder.parent)


def _links_to_make(folder: Path, files: Mapping[str, Path]) -> dict[Path, Path]:
    """Map each link that is missing or damaged to its source."""

    def size_and_mtime(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_size, status.st_mtime_ns

    sources = {folder / f"{checksum}.parquet": source for checksum, source in files.items()}
    return {
        target: source
        for target, source in sources.items()
        if not (target.exists() and size_and_mtime(target) == size_and_mtime(source))
    }


def _exchange(one: Path, other: Path, aside: Path) -> None:
    """Swap two names atomically, or with three renames if the file system cannot do that."""
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    arguments = _AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE
    if renameat2 is None or renameat2(*arguments) != 0:
        other.rename(aside)
        one.rename(other)
        aside.rename(one)


def _remove_old(replaced: Path, current: Path) -> None:
    """Delete a replaced folder, after moving the user's own files from it to `current`."""
    if replaced.is_symlink():  # Workspace format 1 published tables as symbolic links.
        replaced.unlink()
        return
    for path in list(replaced.iterdir()):
        if is_table_file(path):
            path.unlink()
        else:
            current.mkdir(exist_ok=True)
            path.rename(current / path.name)
    replaced.rmdir()
