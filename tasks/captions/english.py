"""Word frequencies of general English, from the dictionaries that symspellpy ships."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files

import simplemma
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

    def probability_after(self, first: str, second: str) -> float:
        """Return the probability that `second` follows `first`, if they are a common pair."""
        return self._after.get(first, {}).get(second, 0) / self._after_total.get(first, 1)

    def may_be_name(self, word: str) -> bool:
        """Guess whether a dictionary word is a name. The list of word pairs has few names."""
        return word not in self._after and not self.is_inflected(word)

    def is_rare_word(self, word: str) -> bool:
        """Tell whether a word that the frequency list lacks is English all the same."""
        return simplemma.is_known(word, "en")

    def is_inflected(self, word: str) -> bool:
        """Tell whether a word is a form of another dictionary word, as `marinating` is."""
        lemma = simplemma.lemmatize(word, "en").lower()
        return lemma != word and lemma in self.frequency


@cache
def english() -> English:
    """Load the dictionaries, which are kept until the captions stage frees them."""
    return English()


def spelling_index(words: Iterable[str], edits: int) -> SymSpell:
    """Return an index that finds the words within an edit distance of a string."""
    # A long prefix leaves fewer false candidates for the slow distance check.
    index = SymSpell(max_dictionary_edit_distance=edits, prefix_length=12)
    for word in words:
        index.create_dictionary_entry(word, 1)
    return index


def _rows(name: str) -> Iterator[list[str]]:
    return map(str.split, (files("symspellpy") / name).read_text("utf-8-sig").splitlines())
