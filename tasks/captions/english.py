"""What general English says about a word, from the dictionaries that symspellpy ships."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files

from symspellpy import SymSpell

# The dictionary spells the British way, and most captions do not.
_AMERICAN = [
    (re.compile(british), american)
    for british, american in [
        (r"(?<=..[^e])our(?=(s|ed|ings?|ers?|ites?|abl[ey]|ful|less|hoods?|ly|y|al)?$)", "or"),
        (r"(?<=..[tb])re(?=s?$)", "er"),
        (r"(?<=cent)r(?=ed$|ing$)", "er"),
        (r"(?<=aly)s(?=e|ing)", "z"),
        (r"(?<=..[bcdknrsuv]el)l(?=ed$|ing$|ers?$|ous$)", ""),
        (r"(?<=[ef]fen)c(?=e)", "s"),
        (r"(?<=...log)ue(?=s?$)", ""),
        (r"(?<=m)oul(?=[dt])", "ol"),
        (r"(?<=man)oeuvre", "euver"),
        (r"(?<=[lhnp])ae(?=[dmos]\w)", "e"),
        (r"(?<=^pract)is", "ic"),
        (r"(?<=^m)ous(?=tach)", "us"),
        (r"(?<=^chi)ll(?=i(es)?$)", "l"),
        (r"(?<=^jewel)lery", "ry"),
        (r"(?<=^alumin)ium", "um"),
        (r"(?<=^math)s$", ""),
        (r"^py(?=jama)", "pa"),
        (r"^plough", "plow"),
        (r"^aero(?=plane)", "air"),
    ]
]
_PREFIX = re.compile(r"un|re|non|pre|mis|dis|over|under|out|multi|super|mini|micro|anti|semi")
_SUFFIX = re.compile(r"(s|ed|ings?|ers?|ly|ness|less|able|ish|ists?|ism|like)$")
_STRESSED_END = re.compile(r"^[^aeiou]*[aeiou][bdgklmnprtvz]$")
COMMON_FREQUENCY = 1e-5


class English:
    """Word and word-pair frequencies, and an index of near spellings."""

    def __init__(self) -> None:
        counts = {word: int(count) for word, count in _rows("frequency_dictionary_en_82_765.txt")}
        for word, count in list(counts.items()):
            for british, american in _AMERICAN:
                counts.setdefault(british.sub(american, word), count)
            # Datasets that turn apostrophes into spaces leave `aren t`.
            counts.setdefault(word.removesuffix("'t"), count)
        total = sum(counts.values())
        self.frequency = {word: count / total for word, count in counts.items()}
        self.common = {w for w, share in self.frequency.items() if share > COMMON_FREQUENCY}

        self._after: dict[str, dict[str, int]] = {}
        for first, second, pairs in _rows("frequency_bigramdictionary_en_243_342.txt"):
            self._after.setdefault(first, {})[second] = int(pairs)
        self._after_total = {first: sum(after.values()) for first, after in self._after.items()}

        self.index = spelling_index(filter(str.isalpha, counts), edits=1)
        # Two edits reach so many words that only the common ones are worth trying.
        self.common_index = spelling_index(filter(str.isalpha, self.common), edits=2)

    def follows(self, first: str, second: str) -> float:
        """Return the share of `second` among the common followers of `first`."""
        return self._after.get(first, {}).get(second, 0) / self._after_total.get(first, 1)

    def is_namelike(self, word: str) -> bool:
        """Guess that a word is a name: the lower-case pair list lacks it, and it has no stem."""
        return word not in self._after and not self.is_derived(word)

    def is_derived(self, word: str) -> bool:
        """Tell whether a regular prefix or suffix makes this word from a dictionary word."""
        return any(len(stem) > 2 and stem in self.frequency for stem in _stems(word))


@cache
def english() -> English:
    """Load the dictionaries once a process."""
    return English()


def spelling_index(words: Iterable[str], edits: int) -> SymSpell:
    """Return an index that finds those of `words` within so many edits of a string."""
    # A long prefix leaves fewer false candidates for the slow distance check.
    index = SymSpell(max_dictionary_edit_distance=edits, prefix_length=12)
    for word in words:
        index.create_dictionary_entry(word, 1)
    return index


def _rows(name: str) -> Iterator[list[str]]:
    return map(str.split, (files("symspellpy") / name).read_text("utf-8-sig").splitlines())


def _stems(word: str) -> Iterator[str]:
    if (prefix := _PREFIX.match(word)) and len(word) - prefix.end() > 3:
        yield word[prefix.end() :]
    if not (suffix := _SUFFIX.search(word)):
        return
    stem, ending = word[: suffix.start()], suffix.group()
    if ending == "s":
        if not re.search(r"(s|x|ch|sh|[^aeiou]y|ed)$", stem):
            yield stem
    elif ending[0] not in "aei":
        yield stem
    else:
        yield stem + "e"
        if stem[-2:-1] == stem[-1:] and _STRESSED_END.match(stem[:-1]):
            yield stem[:-1]
        if not _STRESSED_END.match(stem) and not stem.endswith("e"):
            yield stem
