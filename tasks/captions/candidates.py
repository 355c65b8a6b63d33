"""What a writer may have meant by a word."""

from collections.abc import Iterable, Iterator

from symspellpy import Verbosity

from clipmill.tasks.captions import slips
from clipmill.tasks.captions.english import English, spelling_index

Reading = tuple[str, ...]  # one word, or those that were run together

# Any string splits into dictionary words, unless the short ones have to be common.
_LEAST_FREQUENCY = {1: 1e-2, 2: 2e-4, 3: 5e-6}


class Candidates:
    """Finds words spelt or sounding nearly alike, and ways to split."""

    def __init__(self, english: English) -> None:
        self._english = english
        self._index = spelling_index([], edits=2)
        self._by_sound: dict[str, list[str]] = {}
        self._hyphenated: dict[str, list[str]] = {}

    def add(self, words: Iterable[str]) -> None:
        """Offer these words too, and search further for them than for the dictionary's."""
        for word in words:
            if word not in self._english.common:
                self._index.create_dictionary_entry(word, 1)
            self._by_sound.setdefault(slips.sound(word), []).append(word)

    def add_hyphenated(self, words: Iterable[str]) -> None:
        """Offer these words wherever only their hyphens are missing."""
        for word in words:
            self._hyphenated.setdefault(word.replace("-", ""), []).append(word)

    def __call__(self, word: str) -> dict[Reading, float]:
        """Return each reading with the cost of the slips that it supposes."""
        known = word in self._english.frequency
        edits = 1 if known or len(word) < 5 else 2
        near = self._english.common_index.lookup(word, Verbosity.ALL, edits)
        near += self._index.lookup(word, Verbosity.ALL, edits)
        if known:
            return {(s.term,): slips.cost(word, s.term) for s in near if s.term != word}
        near += self._english.index.lookup(word, Verbosity.ALL)
        alike = self._by_sound.get(slips.sound(word), []) if len(word) > 4 else []
        terms = {suggestion.term for suggestion in near}.union(alike) - {word}
        costs: dict[Reading, float] = {(term,): slips.cost(word, term) for term in terms}
        costs |= {parts: slips.MISSING_SPACE * (len(parts) - 1) for parts in self._splits(word, 2)}
        return costs | {(term,): slips.MISSPELLING for term in self._hyphenated.get(word, [])}

    def _splits(self, word: str, spaces: int) -> Iterator[Reading]:
        for at in range(1, len(word)):
            head, rest = word[:at], word[at:]
            if self._is_part(head):
                if self._is_part(rest):
                    yield head, rest
                if spaces > 1:
                    yield from ((head, *tail) for tail in self._splits(rest, spaces - 1))

    def _is_part(self, part: str) -> bool:
        frequency = self._english.frequency.get(part, 0)
        own = len(part) > 3 and part in self._index.words
        return own or frequency > _LEAST_FREQUENCY.get(len(part), 0)
