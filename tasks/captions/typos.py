"""The error model: how unlikely it is that someone types one word and means another.

Costs are negative natural logarithms of probabilities, so they add up.
"""

import os.path
import re
from functools import lru_cache
from itertools import permutations

MISSPELLING = 2.0  # paid once per word, however many edits it has
SHORT_WORD = 2.8  # costs double in a word this long, since people notice typos in short words
FIRST_LETTER, LAST_LETTER = 1.6, 1.8  # added if that letter is wrong
SOUNDS_ALIKE = 1.6  # subtracted if the two words sound alike
TRANSPOSITION = 2.1
DELETION = 2.7
INSERTION, DOUBLED_LETTER = 6.5, 5.2
SUBSTITUTION, SIMILAR_LETTER = 7.1, 4.9
MISSING_SPACE = 8.7

_VOWELS = "aeiouy"
_SOUNDS = (_VOWELS, "ckq", "csz", "gj", "dt", "mn", "fv", "vw", "uw", "bp", "st", "sx", "gk")
_KEYS = {
    key: (row, column + row / 3)
    for row, keys in enumerate(("qwertyuiop", "asdfghjkl", "zxcvbnm"))
    for column, key in enumerate(keys)
}
# Pairs of letters that sound alike or are neighbours on the keyboard.
_SIMILAR = {pair for letters in _SOUNDS for pair in permutations(letters, 2)} | {
    (a, b)
    for a, b in permutations(_KEYS, 2)
    if abs(_KEYS[a][0] - _KEYS[b][0]) <= 1 and abs(_KEYS[a][1] - _KEYS[b][1]) < 1.1
}
_CONSONANTS = str.maketrans("cqzjv", "kksgf", _VOWELS + "hw")


def cost(typed: str, meant: str) -> float:
    """Return the cost of typing `typed` for `meant`."""
    # For speed, compare only the part that differs. One more letter on each side shows doubling.
    start = max(_common_prefix_length(typed, meant) - 1, 0)
    end = max(_common_prefix_length(typed[start:][::-1], meant[start:][::-1]) - 1, 0)
    edits = _edit_distance(typed[start : len(typed) - end], meant[start : len(meant) - end])
    ends = FIRST_LETTER * (typed[0] != meant[0]) + LAST_LETTER * (typed[-1] != meant[-1])
    alike = SOUNDS_ALIKE * (phonetic_key(typed) == phonetic_key(meant))
    return (MISSPELLING + edits + ends - alike) * (1 + SHORT_WORD / len(typed))


@lru_cache(maxsize=1 << 16)
def phonetic_key(word: str) -> str:
    """Return a key shared by words that sound alike, which can be many edits apart."""
    spoken = re.sub(r"c(?=[eiy])|t(?=io)", "s", word.replace("ph", "f").replace("x", "ks"))
    return re.sub(r"(.)\1+", r"\1", "a" * (word[0] in _VOWELS) + spoken.translate(_CONSONANTS))


def _common_prefix_length(first: str, second: str) -> int:
    return len(os.path.commonprefix([first, second]))  # noqa: RUF071 (these are not paths)


def _edit_distance(typed: str, meant: str) -> float:
    """Return the weighted Damerau-Levenshtein distance (optimal string alignment)."""
    two_above: list[float] = []
    above = [DELETION * j for j in range(len(meant) + 1)]
    for i, letter in enumerate(typed):
        insert = DOUBLED_LETTER if i and letter == typed[i - 1] else INSERTION
        row = [above[0] + insert]
        for j, wanted in enumerate(meant):
            substitute = SIMILAR_LETTER if (letter, wanted) in _SIMILAR else SUBSTITUTION
            diagonal = above[j] + substitute * (letter != wanted)
            best = min(diagonal, above[j + 1] + insert, row[j] + DELETION)
            if i and j and letter == meant[j - 1] and typed[i - 1] == wanted:
                best = min(best, two_above[j - 1] + TRANSPOSITION)
            row.append(best)
        two_above, above = above, row
    return above[-1]
