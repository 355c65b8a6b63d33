"""Word vectors in GloVe's text format."""

import re
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import mode
from typing import IO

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
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
FIRST_LINES = 20
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)


@contextmanager
def _lines(vectors: str | Path) -> Iterator[Iterator[bytes]]:
    """Yield the lines that hold a vector each, leaving out word2vec's header if there is one."""

    def body(file: IO[bytes]) -> Iterator[bytes]:
        first = file.readline().removeprefix(BYTE_ORDER_MARK)
        is_header = len(first.split()) == 2 and all(map(bytes.isdigit, first.split()))
        return filter(bytes.strip, file if is_header else chain([first], file))

    if isinstance(vectors, Path):
        with vectors.open("rb") as file:
            yield body(file)
    else:
        with zipfile.ZipFile(GLOVE_6B.fetch()) as archive, archive.open(f"{vectors}.txt") as member:
            yield body(member)


def _numbers_after_token(line: bytes) -> int:
    _, *fields = re.split(rb"\s+", line.rstrip())
    return sum(1 for _ in takewhile(_NUMBER.fullmatch, reversed(fields)))


def width(vectors: str | Path) -> int:
    """Return the vectors' length, after a look at the first lines to see that they are vectors."""
    with _lines(vectors) as lines:
        counts = [_numbers_after_token(line) for line in islice(lines, FIRST_LINES)]
    # A token may hold spaces and end in a number, as "route 66" does. So a line can seem longer.
    length = mode(counts) if counts and min(counts) == mode(counts) else 0
    if not length:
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

    # Parsing numbers is the slow part, and a dataset needs a few of the 400,000 lines.
    wanted, length = {word.encode() for word in words}, width(vectors)
    kept: dict[bytes, bytes] = {}
    with _lines(vectors) as lines:
        for line in lines:
            # Some larger GloVe files have entries such as "at home", which are not the word "at".
            word = b"" if line[:1].isspace() else line.split(None, 1)[0]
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
