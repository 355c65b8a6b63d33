"""Opening the user's files, with one message for whatever goes wrong."""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import chardet
from pydantic_core import from_json

from clipmill.engine.errors import InputError

MAX_FILE_BYTES = 2**30

# The encodings that spreadsheets save in. If chardet may choose among all that it knows, it
# mistakes a few Western accents for a rare code page.
_ENCODINGS = [
    *("utf-16", "utf-32", "cp932", "cp949", "gb18030", "big5", "koi8-r"),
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
    """Read Unicode as it is, and Windows-1252 or Windows-1251 with a note. Refuse the rest."""
    with suppress(UnicodeDecodeError):
        return data.decode("utf-8-sig")
    encoding = chardet.detect(
        data, max_bytes=MAX_FILE_BYTES, include_encodings=_ENCODINGS, no_match_encoding=None
    )["encoding"]
    if encoding is None:
        raise InputError(f"{name} is not text in a known encoding. Save it as UTF-8.")
    with reading(name, "text"):
        text = data.decode(encoding)
    if encoding.lower().startswith("utf"):
        return text
    # A list has few words to judge by, and chardet often confuses the other code pages.
    if encoding != "Windows-1251" and text != data.decode("cp1252", "replace"):
        raise InputError(f"{name} is not UTF-8, and may be {encoding}. Save it as UTF-8.")
    read_as = encoding if encoding == "Windows-1251" else "Western European (Windows-1252)"
    notes.append(f"{name} is not UTF-8 and was read as {read_as}.")
    return text


def parse_json(name: str, text: str) -> Any:
    with reading(name, "JSON"):
        return from_json(text)
