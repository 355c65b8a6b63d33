"""How unlikely a writer is to type one word while meaning another.

Costs are negative natural logarithms of probabilities, so they add.
"""

import os.path
import re
from functools import lru_cache
from itertools import permutations

MISSPELLING = 2.0  # paid once a word: someone who makes one slip in it readily makes another
NOTICED = 2.8  # costs double in a word this long, since a slip in a short word stands out
FIRST_LETTER, LAST_LETTER = 1.6, 1.8
SOUNDS_ALIKE = 1.6
SWAP = 2.1
DOUBLING = 5.2
DROPPED = 2.7
ADDED = 6.5
SIMILAR_LETTER, OTHER_LETTER = 4.9, 7.1
MISSING_SPACE = 8.7

_VOWELS = "aeiouy"
_SOUNDS = (_VOWELS, "ckq", "csz", "gj", "dt", "mn", "fv", "vw", "uw", "bp", "st", "sx", "gk")
_KEYS = {
    key: (row, column + row / 3)
    for row, keys in enumerate(("qwertyuiop", "asdfghjkl", "zxcvbnm"))
    for column, key in enumerate(keys)
}
_SIMILAR = {pair for letters in _SOUNDS for pair in permutations(letters, 2)} | {
    (a, b)
    for a, b in permutations(_KEYS, 2)
    if abs(_KEYS[a][0] - _KEYS[b][0]) <= 1 and abs(_KEYS[a][1] - _KEYS[b][1]) < 1.1
}
_CONSONANTS = str.maketrans("cqzjv", "kksgf", _VOWELS + "hw")


def cost(typed: str, meant: str) -> float:
    """Return the cost of the cheapest slips that turn `meant` into `typed`."""
    # Only the middle, where the words differ, needs a table. One letter of margin shows doubling.
    start = max(_shared_start(typed, meant) - 1, 0)
    end = max(_shared_start(typed[start:][::-1], meant[start:][::-1]) - 1, 0)
    ours, theirs = typed[start : len(typed) - end], meant[start : len(meant) - end]
    older: list[float] = []
    above = [DROPPED * j for j in range(len(theirs) + 1)]
    for i, letter in enumerate(ours):
        add = DOUBLING if i and letter == ours[i - 1] else ADDED
        row = [above[0] + add]
        for j, wanted in enumerate(theirs):
            change = _replacement(letter, wanted)
            best = min(above[j] + change, above[j + 1] + add, row[j] + DROPPED)
            if i and j and letter == theirs[j - 1] and ours[i - 1] == wanted:
                best = min(best, older[j - 1] + SWAP)
            row.append(best)
        older, above = above, row
    ends = FIRST_LETTER * (typed[0] != meant[0]) + LAST_LETTER * (typed[-1] != meant[-1])
    by_ear = sound(typed) == sound(meant)
    total = MISSPELLING + above[-1] + ends - SOUNDS_ALIKE * by_ear
    return total * (1 + NOTICED / len(typed))


@lru_cache(maxsize=1 << 16)
def sound(word: str) -> str:
    """Return a key shared by words that sound alike, which can be many edits apart."""
    spoken = re.sub(r"c(?=[eiy])|t(?=io)", "s", word.replace("ph", "f").replace("x", "ks"))
    return re.sub(r"(.)\1+", r"\1", "a" * (word[0] in _VOWELS) + spoken.translate(_CONSONANTS))


def _shared_start(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 (letters are what we want)


def _replacement(typed: str, meant: str) -> float:
    if typed == meant:
        return 0.0
    return SIMILAR_LETTER if (typed, meant) in _SIMILAR else OTHER_LETTER
