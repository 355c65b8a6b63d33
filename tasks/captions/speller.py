"""A noisy-channel spelling corrector.

Each candidate is scored by how common it is and how well it fits its neighbours and the clip's
other captions, minus the cost of the typo. The word as written competes on the same scale, as a
name or term that the dictionary may lack. Scores are weighted log probabilities.
"""

import math
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from clipmill.tasks.captions.bigrams import EDGE, UNKNOWN, BigramModel, Clip
from clipmill.tasks.captions.candidates import Candidate, Candidates
from clipmill.tasks.captions.english import English

MIN_LETTERS, MAX_LETTERS = 3, 30
CONTEXTS_PER_TERM = 20
TYPO_COST = 13.0  # about one ordinary edit
MAX_NAME_CLIPS = 20  # a dictionary word in more clips than this is not treated as a name

# The weights of a candidate's score.
FREQUENCY_WEIGHT = 1.65
NEIGHBOUR_WEIGHT = 0.85
INNER_PAIR_WEIGHT = 0.7  # words typed without a space need not be a usual pair
CLIP_WEIGHT = 0.85
RECURRENCE_PENALTY = 2.5  # a real typo is far rarer than the word that was meant
PLURAL_PENALTY = 5.0  # the written word is the candidate's plural
TERM_PENALTY = 4.0  # the candidate is not in the dictionary, and names often resemble each other

# The weights of the written word's score.
DICTIONARY_BONUS = 6.5
REPEAT_BONUS = 8.0  # the clip's other captions have the same word
RARE_WORD_BONUS = 4.8
BESIDE_NAME_BONUS = 2.5
UNKNOWN_PENALTY = 10.2
LETTER_PENALTY, LONG_WORD = 1.6, 9  # a long name rarely resembles another word by chance
OTHER_TYPO_PENALTY = 1.7  # the caption has another typo


class Context(NamedTuple):
    """A word's position in its caption, and the other captions of the same clip."""

    caption: Sequence[str]
    at: int
    others: Counter[str]  # for each word, how many of the clip's other captions have it

    @classmethod
    def within(cls, clip: Clip, caption: Sequence[str], at: int) -> Context:
        # Identical captions count once, since a pasted copy repeats its typos.
        others = set(map(tuple, clip)) - {tuple(caption)}
        return cls(caption, at, Counter(word for other in others for word in set(other)))

    @property
    def neighbours(self) -> tuple[str, str]:
        left = self.caption[self.at - 1] if self.at else EDGE
        return left, self.caption[self.at + 1] if self.at + 1 < len(self.caption) else EDGE


class Speller:
    """Learns from the training clips, and then corrects the captions of any clip."""

    def __init__(self, training: Sequence[Clip], english: English) -> None:
        self._english = english
        self._model = model = BigramModel(training, english)
        self._trusted = english.common | (model.recurring & english.frequency.keys())
        self._terms: set[str] = set()
        self._candidates = Candidates(english)
        used = model.clip_counts.keys() & english.frequency.keys()
        self._candidates.add(filter(_is_plain, english.common | used))
        self._candidates.add_hyphenated(word for word in model.recurring if "-" in word)
        self._lookup = cache(self._candidates)
        self._learn_terms(set(filter(self.should_check, model.recurring)), training)
        self._lookup.cache_clear()

    def should_check(self, word: str) -> bool:
        """Tell whether a word might be a typo. Few words are checked, which keeps this fast."""
        return word not in self._trusted and word not in self._terms and _is_plain(word)

    def correct(self, context: Context) -> Candidate:
        """Return the best spelling of a word, which may be the word itself."""
        word = context.caption[context.at]
        scored = [
            (self._fit(candidate, context) - cost - self._penalty(word, candidate), candidate)
            for candidate, cost in self._lookup(word).items()
        ]
        return max([(self._score_as_written(word, context), (word,)), *scored])[1]

    def _learn_terms(self, terms: set[str], training: Sequence[Clip]) -> None:
        """Learn which recurring words are the dataset's own terms and not just frequent typos."""
        contexts: dict[str, list[Context]] = {term: [] for term in terms}
        for clip in training:
            found = {w: (c, at) for c in clip for at, w in enumerate(c) if w in terms}
            for term, (caption, at) in found.items():
                if len(contexts[term]) < CONTEXTS_PER_TERM:
                    contexts[term].append(Context.within(clip, caption, at))
        # The most common come first, so that a name is known before its misspellings are judged.
        for term in sorted(terms, key=lambda term: (-self._model.clip_counts[term], term)):
            kept = sum(self.correct(context) == (term,) for context in contexts[term])
            # A term is left alone everywhere, so that it keeps one spelling.
            if 3 * kept > len(contexts[term]):
                self._terms.add(term)
                self._candidates.add([term])

    def _fit(self, words: Candidate, context: Context) -> float:
        """Score how likely these words are in a context, whatever was typed there."""
        association, (left, right) = self._model.association, context.neighbours
        score = NEIGHBOUR_WEIGHT * (association(left, words[0]) + association(words[-1], right))
        score += INNER_PAIR_WEIGHT * sum(map(association, words, words[1:], strict=False))
        for word in words:
            overall = self._model.probability(word)
            in_clip = context.others[word] / (len(context.others) + 20)
            score += FREQUENCY_WEIGHT * math.log(overall)
            score += CLIP_WEIGHT * math.log1p(in_clip / overall / 5)
        return score

    def _penalty(self, word: str, candidate: Candidate) -> float:
        """Weigh the signs that `word` is not a typo for this particular candidate."""
        ratio = max(self._model.clip_counts[word] - 1, 0) / (self._model.clips_with(candidate) + 1)
        return (
            RECURRENCE_PENALTY * math.log1p(10 * ratio)
            + PLURAL_PENALTY * (word == f"{candidate[0]}s")
            + TERM_PENALTY * any(part not in self._english.frequency for part in candidate)
        )

    def _score_as_written(self, word: str, context: Context) -> float:
        repeats = REPEAT_BONUS * math.log2(1 + context.others[word])
        if word in self._english.frequency:
            return self._fit((word,), context) + repeats + DICTIONARY_BONUS
        known = self._english.is_rare_word(word) or word.removesuffix("s") in self._terms
        distant = [other for at, other in enumerate(context.caption) if abs(at - context.at) > 1]
        return (
            self._fit((UNKNOWN,), context)
            + repeats
            + RARE_WORD_BONUS * known
            + BESIDE_NAME_BONUS * any(map(self._looks_like_name, context.neighbours))
            - UNKNOWN_PENALTY
            - LETTER_PENALTY * min(len(word), LONG_WORD)
            - OTHER_TYPO_PENALTY * any(map(self._looks_like_typo, distant))
        )

    def _looks_like_typo(self, word: str) -> bool:
        if word in self._english.frequency or not self.should_check(word):
            return False
        return any(cost < TYPO_COST for cost in self._lookup(word).values())

    def _looks_like_name(self, word: str) -> bool:
        if word not in self._english.frequency:
            return _is_plain(word) and not self._looks_like_typo(word)
        return self._model.clip_counts[word] <= MAX_NAME_CLIPS and self._english.may_be_name(word)


def _is_plain(word: str) -> bool:
    return MIN_LETTERS <= len(word) <= MAX_LETTERS and word.isascii() and word.isalpha()
