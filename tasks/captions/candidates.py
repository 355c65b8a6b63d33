"""The possible corrections of a word."""

from collections.abc import Iterable, Iterator

from symspellpy import Verbosity

from clipmill.tasks.captions import typos
from clipmill.tasks.captions.english import English, spelling_index

Candidate = tuple[str, ...]  # one word, or several that were typed without spaces

# Almost any string can be split into rare short words, so short parts must be this common.
_MIN_FREQUENCY_BY_LENGTH = {1: 1e-2, 2: 2e-4, 3: 5e-6}


class Candidates:
    """Finds words with a similar spelling or sound, and ways to split a word."""

    def __init__(self, english: English) -> None:
        self._english = english
        self._index = spelling_index([], edits=2)
        self._by_sound: dict[str, list[str]] = {}
        self._hyphenated: dict[str, list[str]] = {}

    def add(self, words: Iterable[str]) -> None:
        """Offer these words too, even if they are two edits away or only sound alike."""
        for word in words:
            if word not in self._english.common:
                self._index.create_dictionary_entry(word, 1)
            self._by_sound.setdefault(typos.phonetic_key(word), []).append(word)

    def add_hyphenated(self, words: Iterable[str]) -> None:
        """Offer these words wherever only their hyphens are missing."""
        for word in words:
            self._hyphenated.setdefault(word.replace("-", ""), []).append(word)

    def __call__(self, word: str) -> dict[Candidate, float]:
        """Return each candidate with the cost of the typo that would turn it into `word`."""
        known = word in self._english.frequency
        edits = 1 if known or len(word) < 5 else 2
        near = self._english.common_index.lookup(word, Verbosity.ALL, edits)
        near += self._index.lookup(word, Verbosity.ALL, edits)
        if known:
            return {(s.term,): typos.cost(word, s.term) for s in near if s.term != word}
        near += self._english.index.lookup(word, Verbosity.ALL)
        alike = self._by_sound.get(typos.phonetic_key(word), []) if len(word) > 4 else []
        terms = {suggestion.term for suggestion in near}.union(alike) - {word}
        costs: dict[Candidate, float] = {(term,): typos.cost(word, term) for term in terms}
        costs |= {parts: typos.MISSING_SPACE * (len(parts) - 1) for parts in self._splits(word, 2)}
        return costs | {(term,): typos.MISSPELLING for term in self._hyphenated.get(word, [])}

    def _splits(self, word: str, spaces: int) -> Iterator[Candidate]:
        for at in range(1, len(word)):
            head, rest = word[:at], word[at:]
            if self._is_part(head):
                if self._is_part(rest):
                    yield head, rest
                if spaces > 1:
                    yield from ((head, *tail) for tail in self._splits(rest, spaces - 1))

    def _is_part(self, part: str) -> bool:
        frequency = self._english.frequency.get(part, 0)
        added = len(part) > 3 and part in self._index.words
        return added or frequency > _MIN_FREQUENCY_BY_LENGTH.get(len(part), 0)
