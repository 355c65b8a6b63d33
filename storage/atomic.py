"""Atomic writes: after a crash, a file is either complete or absent."""

import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def sync(path: Path) -> None:
    """Force a file's bytes, or a folder's entries, onto the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def commit(temporary: Path, target: Path) -> None:
    """Give a finished file or folder its final name."""
    target.parent.mkdir(parents=True, exist_ok=True)
    sync(temporary)
    temporary.replace(target)
    sync(target.parent)


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    # The leading dot hides the file from Parquet readers that list the folder.
    temporary = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        commit(temporary, target)
    finally:
        temporary.unlink(missing_ok=True)


def rewrite(file: Path, content: bytes) -> None:
    """Replace the content of a user's file, keeping its permissions and any link to it."""
    file = file.resolve()
    with replacing(file) as temporary:
        temporary.touch()
        if file.exists():
            shutil.copymode(file, temporary)
        temporary.write_bytes(content)


def write_json(target: Path, value: object) -> None:
    with replacing(target) as temporary:
        temporary.write_text(json.dumps(value, separators=(",", ":")))


def read_json(path: Path) -> Any:
    """Return the file's value, or None if it is absent or damaged and must be written again."""
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None


def link(source: Path, target: Path) -> None:
    """Make a hard link, or a copy on a file system that has no hard links."""
    with replacing(target) as temporary:
        try:
            temporary.hardlink_to(source)
        except OSError:
            shutil.copy2(source, temporary)


def has_size(path: Path, size: int) -> bool:
    try:
        return path.stat().st_size == size
    except FileNotFoundError:
        return False
