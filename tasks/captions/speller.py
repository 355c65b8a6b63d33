"""Choose between a word as written and what its writer may have meant.

Every reading is scored by how common it is and how well it fits its neighbours and its clip's
other captions, less the cost of the slips that it supposes. The written word competes on the same
scale, as a name or term that the dictionary lacks. Scores are weighted log probabilities.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from clipmill.tasks.captions.candidates import Candidates, Reading
from clipmill.tasks.captions.english import English
from clipmill.tasks.captions.usage import EDGE, NEW, Clip, Usage

SHORTEST, LONGEST = 3, 30
PLACES_JUDGED = 20
TYPO_COST = 13.0  # about one ordinary slip
NAME_CLIPS = 20  # a dictionary word in more clips than this is not taken for a name

# What speaks for a reading.
COMMONNESS = 1.65
NEIGHBOURS = 0.85
JOINT = 0.7
TOPIC = 0.85
# What speaks against it.
RIVAL = 2.5
PLURAL = 5.0
OTHER_TERM = 4.0
# What speaks for or against the word as written.
IN_DICTIONARY = 6.5
OUT_OF_DICTIONARY = -10.2
PER_LETTER, LONG_WORD = 1.6, 9
DERIVED = 4.8
REPEATED = 8.0
BESIDE_NAME = 2.5
CARELESS = 1.7


class Place(NamedTuple):
    """Where a word stands."""

    caption: Sequence[str]
    at: int
    others: Counter[str]  # for each word, how many of the clip's other captions have it

    @classmethod
    def within(cls, clip: Clip, caption: Sequence[str], at: int) -> Place:
        # A caption that was pasted twice is no second opinion.
        others = set(map(tuple, clip)) - {tuple(caption)}
        return cls(caption, at, Counter(word for other in others for word in set(other)))

    @property
    def neighbours(self) -> tuple[str, str]:
        left = self.caption[self.at - 1] if self.at else EDGE
        return left, self.caption[self.at + 1] if self.at + 1 < len(self.caption) else EDGE


class Speller:
    """Learns from the training clips, and then mends the captions of any clip."""

    def __init__(self, training: Sequence[Clip], english: English) -> None:
        self._english = english
        self._usage = usage = Usage(training, english)
        self._trusted = english.common | (usage.regular & english.frequency.keys())
        self._terms: set[str] = set()
        self._candidates = Candidates(english)
        used = usage.clips.keys() & english.frequency.keys()
        self._candidates.add(filter(_is_plain, english.common | used))
        self._candidates.add_hyphenated(word for word in usage.regular if "-" in word)
        self._readings = cache(self._candidates)
        self._adopt_terms(set(filter(self.doubts, usage.regular)), training)
        self._readings.cache_clear()

    def doubts(self, word: str) -> bool:
        """Tell whether a word is worth a look. Few are, which is what makes cleaning fast."""
        return word not in self._trusted and word not in self._terms and _is_plain(word)

    def mend(self, place: Place) -> Reading:
        """Return the likeliest reading of a doubted word, which may be the word itself."""
        return max((score, reading) for reading, score in self._scores(place).items())[1]

    def _adopt_terms(self, terms: set[str], training: Sequence[Clip]) -> None:
        """Trust the dataset's regular words that are not just popular typos."""
        places: dict[str, list[Place]] = {term: [] for term in terms}
        for clip in training:
            found = {w: (c, at) for c in clip for at, w in enumerate(c) if w in terms}
            for term, (caption, at) in found.items():
                if len(places[term]) < PLACES_JUDGED:
                    places[term].append(Place.within(clip, caption, at))
        # Commonest first, so that a name is on offer by the time its misspellings are judged.
        for term in sorted(terms, key=lambda term: (-self._usage.clips[term], term)):
            kept = sum(self.mend(place) == (term,) for place in places[term])
            # A term is left alone everywhere, so that it keeps one spelling.
            if 3 * kept > len(places[term]):
                self._terms.add(term)
                self._candidates.add([term])

    def _scores(self, place: Place) -> dict[Reading, float]:
        word = place.caption[place.at]
        return {(word,): self._as_written(word, place)} | {
            reading: self._fit(reading, place) - cost - self._objection(word, reading)
            for reading, cost in self._readings(word).items()
        }

    def _fit(self, reading: Reading, place: Place) -> float:
        usage, (left, right) = self._usage, place.neighbours
        score = NEIGHBOURS * (usage.pull(left, reading[0]) + usage.pull(reading[-1], right))
        # Words run together mostly where punctuation was lost, so they need not be a usual pair.
        score += JOINT * sum(map(usage.pull, reading, reading[1:], strict=False))
        for word in reading:
            share, share_in_clip = usage.share(word), place.others[word] / (len(place.others) + 20)
            score += COMMONNESS * math.log(share) + TOPIC * math.log1p(share_in_clip / share / 5)
        return score

    def _objection(self, word: str, reading: Reading) -> float:
        """Weigh the signs that `word` is no slip for this particular reading."""
        # A typo is far rarer than what it stands for.
        rivalry = max(self._usage.clips[word] - 1, 0) / (self._usage.clips_with(reading) + 1)
        return (
            RIVAL * math.log1p(10 * rivalry)
            + PLURAL * (word == f"{reading[0]}s")
            # Names resemble each other without being misspelt.
            + OTHER_TERM * any(part not in self._english.frequency for part in reading)
        )

    def _as_written(self, word: str, place: Place) -> float:
        repeated = REPEATED * math.log2(1 + place.others[word])
        if word in self._english.frequency:
            return self._fit((word,), place) + repeated + IN_DICTIONARY
        further = [other for at, other in enumerate(place.caption) if abs(at - place.at) > 1]
        return (
            self._fit((NEW,), place)
            + repeated
            + OUT_OF_DICTIONARY
            # The longer a name, the less likely it is to resemble a word by chance.
            - PER_LETTER * min(len(word), LONG_WORD)
            + DERIVED * (self._english.is_derived(word) or word.removesuffix("s") in self._terms)
            + BESIDE_NAME * any(map(self._looks_like_name, place.neighbours))
            - CARELESS * any(map(self._looks_like_typo, further))
        )

    def _looks_like_typo(self, word: str) -> bool:
        if word in self._english.frequency or not self.doubts(word):
            return False
        return any(cost < TYPO_COST for cost in self._readings(word).values())

    def _looks_like_name(self, word: str) -> bool:
        if word not in self._english.frequency:
            return _is_plain(word) and not self._looks_like_typo(word)
        return self._usage.clips[word] <= NAME_CLIPS and self._english.is_namelike(word)


def _is_plain(word: str) -> bool:
    return SHORTEST <= len(word) <= LONGEST and word.isascii() and word.isalpha()
