"""Word frequencies of general English, from the dictionaries that symspellpy ships."""

from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files

import simplemma
from breame.spelling import get_american_spelling
from symspellpy import SymSpell

COMMON_FREQUENCY = 1e-5


class English:
    """Word and word-pair frequencies, and an index of near spellings."""

    def __init__(self) -> None:
        counts = {word: int(count) for word, count in _rows("frequency_dictionary_en_82_765.txt")}
        for word, count in list(counts.items()):
            # The dictionary is British, and most captions are American.
            counts.setdefault(get_american_spelling(word), count)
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

    def is_inflected(self, word: str) -> bool:
        """Tell whether a word is a form of another dictionary word, as `marinating` is."""
        lemma = simplemma.lemmatize(word, "en").lower()
        return lemma != word and lemma in self.frequency


@cache
def english() -> English:
    """Load the dictionaries once per process."""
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
