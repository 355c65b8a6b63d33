"""Opening the user's files, with one message for whatever goes wrong."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer
from pydantic_core import from_json

from clipmill.tasks.errors import InputError

MAX_FILE_BYTES = 2**30

# Left to choose among all code pages, the detector takes a few accents for another alphabet.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


@contextmanager
def reading(name: str, kind: str) -> Iterator[None]:
    """Turn a parser's complaint, of whatever type, into an `InputError` that names the file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {name} as {kind}: {reason}.") from error


def _check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{name} holds {size:,} bytes, and the limit for a list is {MAX_FILE_BYTES:,}. "
            "Divide it into several lists."
        )


def read_bytes(path: Path) -> bytes:
    with reading(str(path), "a file"):
        _check_size(path.name, path.stat().st_size)
        return path.read_bytes()


def check_archive(name: str, archive: zipfile.ZipFile) -> None:
    _check_size(f"{name}, unpacked,", sum(member.file_size for member in archive.infolist()))


def decode(name: str, data: bytes, notes: list[str]) -> str:
    # Judging only the first bytes, a header, keeps an odd caption from discrediting valid UTF-8.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=8, cp_isolation=_ENCODINGS, threshold=1
    ).best()
    if match is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8.")
    if match.encoding == "cp1252":
        notes.append(f"{name} is not UTF-8 and was read as Western European (Windows-1252).")
    with reading(name, "text"):
        return str(match)


def parse_json(name: str, text: str) -> Any:
    with reading(name, "JSON"):
        return from_json(text)
