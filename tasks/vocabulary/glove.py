"""Word vectors in GloVe's text format."""

import re
import zipfile
from codecs import BOM_UTF8
from collections.abc import Collection, Iterator
from itertools import islice, takewhile
from pathlib import Path
from statistics import mode

import numpy as np
from numpy.typing import NDArray

from clipmill.engine.errors import InputError
from clipmill.engine.hub import HubFile

GLOVE_6B = HubFile(
    "stanfordnlp/glove",
    "glove.6B.zip",
    "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837",
    "vocabulary.vectors",
    "1db2080b2d94def6e5b0386a523102f9d8849e9d",
)
CHECKED_LINES = 20
_HEADER_OR_BLANK = re.compile(rb"\s*(\d+\s+\d+\s*)?")
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


def _lines(vectors: str | Path) -> Iterator[bytes]:
    """Yield the lines that hold a vector each, leaving out word2vec's header if there is one."""
    is_file = isinstance(vectors, Path)
    path = Path(vectors) if is_file else zipfile.Path(GLOVE_6B.fetch(), f"{vectors}.txt")
    with path.open("rb") as file:
        first = file.readline().removeprefix(BOM_UTF8)
        if not _HEADER_OR_BLANK.fullmatch(first):
            yield first
        yield from filter(bytes.strip, file)


def _numbers_after_token(line: bytes) -> int:
    _, *fields = re.split(rb"\s+", line.rstrip())
    return sum(1 for _ in takewhile(_NUMBER.fullmatch, reversed(fields)))


def width(vectors: str | Path) -> int:
    """Return the vectors' length, or raise if the first lines are not in GloVe's format."""
    counts = [_numbers_after_token(line) for line in islice(_lines(vectors), CHECKED_LINES)]
    # A token may hold spaces and end in a number, like "route 66", so a line can seem longer.
    length = min(counts, default=0)
    if not length or length != mode(counts):
        raise InputError(
            f"vocabulary.vectors: {vectors} is not in GloVe's text format, where each line holds "
            "a word and its numbers, separated by spaces. If it is an archive, unpack it."
        )
    return length


def load(
    vectors: str | Path, words: Collection[str], scratch: Path
) -> dict[str, NDArray[np.float32]]:
    """Return the vectors of those words that have one."""
    from gensim.models import KeyedVectors

    # Parsing numbers is slow, so gensim gets only the lines that the dataset needs.
    wanted, length = {word.encode() for word in words}, width(vectors)
    kept: dict[bytes, bytes] = {}
    for line in _lines(vectors):
        word = b"" if line[:1].isspace() else line.split(None, 1)[0]
        # Some larger GloVe files have entries such as "at home", which are not the word "at".
        if word in wanted and len(line.split()) <= length + 1:
            kept.setdefault(word, b" ".join(line.split()) + b"\n")
    if short := [word for word, line in kept.items() if line.count(b" ") < length]:
        raise InputError(f"vocabulary.vectors: the vector of {short[0].decode()!r} is cut short.")
    if not kept:
        return {}
    (scratch / "vectors.txt").write_bytes(b"".join(kept.values()))
    try:
        found = KeyedVectors.load_word2vec_format(str(scratch / "vectors.txt"), no_header=True)
    except ValueError as error:
        raise InputError(f"vocabulary.vectors: {vectors} is damaged: {error}.") from error
    return {word: found[word] for word in found.index_to_key}
