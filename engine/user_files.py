"""Opening the user's files, with one message for whatever goes wrong."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import chardet
from pydantic_core import from_json

from clipmill.engine.errors import InputError

MAX_FILE_BYTES = 2**30

# Unicode, and what spreadsheets save by default around the world. Left to choose among all code
# pages, the detector takes a few accents for a rare one.
_ENCODINGS = [
    *("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp932", "cp949", "gb18030", "big5", "koi8-r"),
    *(f"cp{page}" for page in range(1250, 1257)),
]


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
    encoding = chardet.detect(
        data, max_bytes=MAX_FILE_BYTES, include_encodings=_ENCODINGS, no_match_encoding=None
    )["encoding"]
    if encoding is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8.")
    with reading(name, "text"):
        text = data.decode(encoding)
    if encoding.lower().startswith("utf") or data.isascii():
        return text
    # On a few labels, the detector confuses the other code pages too often to be trusted.
    if encoding != "Windows-1251" and text != data.decode("cp1252", "replace"):
        raise InputError(f"{name} is not UTF-8, and may be {encoding}. Save it as UTF-8.")
    read_as = encoding if encoding == "Windows-1251" else "Western European (Windows-1252)"
    notes.append(f"{name} is not UTF-8 and was read as {read_as}.")
    return text


def parse_json(name: str, text: str) -> Any:
    with reading(name, "JSON"):
        return from_json(text)
