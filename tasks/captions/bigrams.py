"""A bigram language model of the training captions."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from clipmill.tasks.captions.english import COMMON_FREQUENCY, English

Clip = Sequence[Sequence[str]]  # the words of each caption

EDGE = "<edge>"  # before a caption's first word and after its last
# Words that are too rare for statistics of their own are counted as one of two classes.
RARE = "<rare>"  # in the dictionary
UNKNOWN = "<unknown>"  # not in the dictionary

RECURRING_CLIPS = 3  # a word in this many clips has statistics of its own
# General English weighs as much as this many words of captions, so it dominates a small dataset.
ENGLISH_WORDS = 20_000
# Unknown words get a high probability, since a small dataset has not yet shown its jargon.
_CLASS_PROBABILITIES = {EDGE: 0.1, RARE: 0.05, UNKNOWN: 0.03}


class BigramModel:
    """Counts words and word pairs in the training captions, smoothed with general English."""

    def __init__(self, clips: Sequence[Clip], english: English) -> None:
        self._english = english
        self.clip_counts = Counter(word for clip in clips for word in set().union(*clip))
        self.recurring = {word for word, n in self.clip_counts.items() if n >= RECURRING_CLIPS}
        # A clip's captions repeat each other, so each clip counts once for a pair.
        self._pairs: Counter[tuple[str, str]] = Counter()
        for clip in clips:
            rows = [[EDGE, *map(self._token, caption), EDGE] for caption in clip]
            self._pairs.update({pair for row in rows for pair in pairwise(row)})
        self._counts: Counter[str] = Counter()
        self._followers: Counter[str] = Counter()
        for (first, _), count in self._pairs.items():
            self._counts[first] += count
            self._followers[first] += 1
        self._total = self._counts.total() + ENGLISH_WORDS

    def probability(self, word: str) -> float:
        """Return the probability of a word, whatever its neighbours."""
        frequency = _CLASS_PROBABILITIES.get(word) or self._english.frequency.get(word, 1e-9)
        # Any dictionary word may turn up once, however rare it is in print.
        general = ENGLISH_WORDS * frequency + math.sqrt(min(frequency / COMMON_FREQUENCY, 1))
        return ((self._counts[word] or self.clip_counts[word] / 2) + general) / self._total

    def clips_with(self, words: Sequence[str]) -> int:
        """Return how many clips use a word, or the rarest pair in a phrase."""
        pairs = (self._pairs[pair] for pair in pairwise(words))
        return min(pairs, default=self.clip_counts[words[0]])

    def association(self, first: str, second: str) -> float:
        """Return the pointwise mutual information: log P(second | first) / P(second)."""
        first, second = self._token(first), self._token(second)
        alone = self.probability(second)
        general = 0.8 * alone + 0.2 * self._english.probability_after(first, second)
        # Witten-Bell smoothing: the more distinct words follow a word, the likelier a new one is.
        unseen = 2 * self._followers[first] + 10
        # One occurrence is discounted, since a typo would otherwise count as its own evidence.
        seen = max(self._pairs[first, second] - 1, 0)
        chance = (seen + unseen * general) / (self._counts[first] + unseen)
        return math.log(chance / alone)

    def _token(self, word: str) -> str:
        if word in self.recurring or word in _CLASS_PROBABILITIES:
            return word
        frequency = self._english.frequency.get(word, 0)
        return word if frequency > COMMON_FREQUENCY else RARE if frequency else UNKNOWN
