"""Which words the training captions use, and next to which."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from clipmill.tasks.captions.english import COMMON_FREQUENCY, English

Clip = Sequence[Sequence[str]]  # the words of each caption

EDGE = "<edge>"  # before a caption's first word and after its last
# Words too rare to have habits of their own share those of their kind.
RARE = "<rare>"  # in the dictionary
NEW = "<new>"  # not in it

REGULAR_CLIPS = 3
# General English counts as this many words of captions, and so decides in a small dataset.
ENGLISH_WORDS = 20_000
# Generous to new words: a small dataset has had no chance to show its jargon.
_ENGLISH_SHARES = {EDGE: 0.1, RARE: 0.05, NEW: 0.03}


class Usage:
    """A word-pair model of the training captions that falls back on general English."""

    def __init__(self, clips: Sequence[Clip], english: English) -> None:
        self._english = english
        self.clips = Counter(word for clip in clips for word in set().union(*clip))
        self.regular = {word for word, count in self.clips.items() if count >= REGULAR_CLIPS}
        # A clip's captions repeat each other, so each clip counts once for a pair.
        self._pairs: Counter[tuple[str, str]] = Counter()
        for clip in clips:
            rows = [[EDGE, *map(self._kind, caption), EDGE] for caption in clip]
            self._pairs.update({pair for row in rows for pair in pairwise(row)})
        self._counts: Counter[str] = Counter()
        self._followers: Counter[str] = Counter()
        for (first, _), count in self._pairs.items():
            self._counts[first] += count
            self._followers[first] += 1
        self._total = self._counts.total() + ENGLISH_WORDS

    def share(self, word: str) -> float:
        """Return the probability of a word, whatever its neighbours."""
        frequency = _ENGLISH_SHARES.get(word) or self._english.frequency.get(word, 1e-9)
        # Any dictionary word may turn up once, however rare it is in print.
        general = ENGLISH_WORDS * frequency + math.sqrt(min(frequency / COMMON_FREQUENCY, 1))
        return ((self._counts[word] or self.clips[word] / 2) + general) / self._total

    def clips_with(self, words: Sequence[str]) -> int:
        """Return how many clips use a word, or the rarest pair in a phrase."""
        return min((self._pairs[pair] for pair in pairwise(words)), default=self.clips[words[0]])

    def pull(self, first: str, second: str) -> float:
        """Return the log of how much likelier `second` is after `first` than anywhere."""
        first, second = self._kind(first), self._kind(second)
        general = 0.8 * self.share(second) + 0.2 * self._english.follows(first, second)
        # Witten-Bell: the more different followers a word has, the likelier an unseen one.
        unseen = 2 * self._followers[first] + 10
        # One occurrence is discounted, since a typo would otherwise vouch for itself.
        seen = max(self._pairs[first, second] - 1, 0)
        chance = (seen + unseen * general) / (self._counts[first] + unseen)
        return math.log(chance / self.share(second))

    def _kind(self, word: str) -> str:
        if word in self.regular or word in _ENGLISH_SHARES:
            return word
        frequency = self._english.frequency.get(word, 0)
        return word if frequency > COMMON_FREQUENCY else RARE if frequency else NEW
