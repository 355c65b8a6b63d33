"""The folders under `tables/`, which people and other programs read and copy.

Each holds hard links to one version of a table, so a plain copy of it holds the data.
"""

import ctypes
import os
import re
from collections.abc import Mapping
from pathlib import Path

from clipmill.storage.atomic import link, sync

_OUR_NAMES = re.compile(r"[0-9a-f]{32}\.parquet|\.[0-9a-f]{32}\.partial")
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def is_table_file(path: Path) -> bool:
    """Tell our files, named by checksum or unfinished, from any that a person put beside them."""
    return bool(_OUR_NAMES.fullmatch(path.name))


def fill(folder: Path, files: Mapping[str, Path]) -> None:
    """Link files into a folder under their checksums, mending any link that is damaged."""
    for target, source in _lacking(folder, files).items():
        link(source, target)


def switch(folder: Path, files: Mapping[str, Path]) -> None:
    """Make `folder` hold just these files of ours, and keep any that are a person's."""
    other, aside = (folder.with_name(f".{folder.name}.{role}") for role in ("next", "aside"))
    for left_by_a_crash in filter(os.path.lexists, (other, aside)):
        _dissolve(left_by_a_crash, heir=folder)
    held = {path.stem for path in folder.glob("*") if is_table_file(path)}
    if held == files.keys() and not folder.is_symlink() and not _lacking(folder, files):
        return
    other.mkdir(parents=True)
    fill(other, files)
    if os.path.lexists(folder):
        _exchange(other, folder, aside)
        _dissolve(other, heir=folder)
    else:
        other.rename(folder)
    if not any(folder.iterdir()):
        folder.rmdir()
    sync(folder.parent)


def _lacking(folder: Path, files: Mapping[str, Path]) -> dict[Path, Path]:
    def identity(path: Path) -> tuple[int, int]:
        status = path.stat()
        return status.st_size, status.st_mtime_ns

    sources = {folder / f"{checksum}.parquet": source for checksum, source in files.items()}
    return {
        target: source
        for target, source in sources.items()
        if not (target.exists() and identity(target) == identity(source))
    }


def _exchange(one: Path, other: Path, aside: Path) -> None:
    """Swap two names in one step or, on a file system that cannot, in quick succession."""
    renameat2 = getattr(ctypes.CDLL(None), "renameat2", None)
    arguments = _AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE
    if renameat2 is None or renameat2(*arguments) != 0:
        other.rename(aside)
        one.rename(other)
        aside.rename(one)


def _dissolve(replaced: Path, heir: Path) -> None:
    if replaced.is_symlink():  # as in workspace format 1
        replaced.unlink()
        return
    for path in list(replaced.iterdir()):
        if is_table_file(path):
            path.unlink()
        else:
            heir.mkdir(exist_ok=True)
            path.rename(heir / path.name)
    replaced.rmdir()
