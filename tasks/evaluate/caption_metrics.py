"""BLEU, ROUGE-L and CIDEr, as the COCO caption evaluation defines them."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from clipmill.tasks.evaluate.tokenizer import tokenize

NGram = tuple[str, ...]

ORDERS = (1, 2, 3, 4)
ROUGE_BETA = 1.2
CIDER_SIGMA = 6.0


@dataclass(frozen=True)
class ClipStatistics:
    """Per-clip statistics, from which the scores of any sample of clips follow."""

    length: NDArray[np.float64]  # [clips] tokens in the caption
    reference_length: NDArray[np.float64]  # [clips] tokens in the reference nearest in length
    ngrams: NDArray[np.float64]  # [clips, orders] n-grams in the caption
    matches: NDArray[np.float64]  # [clips, orders] n-grams that a reference also has
    rouge_l: NDArray[np.float64]  # [clips]
    cider: NDArray[np.float64]  # [clips]

    def scores(self, clips: NDArray[np.intp] | None = None) -> dict[str, float]:
        """Score all clips, or those at the given indices, which may repeat.

        CIDEr keeps the n-gram weights of the whole reference set.
        """
        size = len(self.length)
        repeats = np.ones(size) if clips is None else np.bincount(clips, minlength=size)
        # The standard scorer adds these two constants to avoid dividing by zero.
        precisions = (repeats @ self.matches + 1e-15) / (repeats @ self.ngrams + 1e-9)
        ratio = (repeats @ self.length + 1e-15) / (repeats @ self.reference_length + 1e-9)
        brevity = math.exp(min(0.0, float(1 - 1 / ratio)))
        count = max(repeats.sum(), 1)
        return {
            **{f"bleu{n}": float(brevity * precisions[:n].prod() ** (1 / n)) for n in ORDERS},
            "rouge_l": float(repeats @ self.rouge_l / count),
            "cider": float(repeats @ self.cider / count),
        }


class CaptionScorer:
    """Scores sets of captions against fixed references: a list of raw texts for each clip."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        if not all(len(texts) for texts in references):
            raise ValueError("Every clip needs at least one reference caption.")
        self._references = [[tokenize(text) for text in texts] for texts in references]
        clip_counts: Counter[NGram] = Counter()
        for clip in self._references:
            clip_counts.update({g for words in clip for n in ORDERS for g in _ngrams(words, n)})
        size = max(len(references), 1)
        # Weights are squared IDFs. Most n-grams occur in only one clip, and share one weight.
        self._rare_weight = math.log(size) ** 2
        self._weights = {g: math.log(size / n) ** 2 for g, n in clip_counts.items() if n > 1}
        self._norms = [[self._tf_idf_norms(words) for words in clip] for clip in self._references]

    def measure(self, captions: Sequence[str]) -> ClipStatistics:
        """Compare one raw caption for each clip, in the order of the references."""
        size = len(self._references)
        if len(captions) != size:
            raise ValueError(f"Got {len(captions)} captions for {size} clips; give one for each.")
        length, reference_length, rouge_l, cider = np.zeros((4, size))
        matches = np.zeros((size, len(ORDERS)))
        for clip, references in enumerate(self._references):
            words = tokenize(captions[clip])
            length[clip] = len(words)
            reference_length[clip] = min((abs(len(r) - len(words)), len(r)) for r in references)[1]
            matches[clip], cider[clip] = self._overlap(words, clip)
            rouge_l[clip] = _rouge_l(words, references)
        ngrams = np.maximum(length[:, None] - np.array(ORDERS) + 1, 0)
        return ClipStatistics(length, reference_length, ngrams, matches, rouge_l, cider)

    def _overlap(self, words: list[str], clip: int) -> tuple[list[int], float]:
        """Return BLEU's clipped matches for each order, and CIDEr-D, from one pass."""
        counts = [Counter(_ngrams(words, n)) for n in ORDERS]
        norms = self._tf_idf_norms(words)
        matches: list[dict[NGram, int]] = [{} for _ in ORDERS]
        similarity = 0.0
        references = self._references[clip]
        for reference, reference_norms in zip(references, self._norms[clip], strict=True):
            penalty = math.exp(-((len(words) - len(reference)) ** 2) / (2 * CIDER_SIGMA**2))
            for i, n in enumerate(ORDERS):
                shared = [gram for gram in _ngrams(reference, n) if gram in counts[i]]
                if not shared:
                    break  # A longer match would contain one of this length.
                for gram in dict.fromkeys(shared):
                    in_reference = shared.count(gram)
                    clipped = min(counts[i][gram], in_reference)
                    matches[i][gram] = max(matches[i].get(gram, 0), clipped)
                    if weight := self._weights.get(gram, self._rare_weight):
                        scale = penalty / (norms[i] * reference_norms[i])
                        similarity += clipped * in_reference * weight * scale
        cider = 10 * similarity / (len(ORDERS) * len(references))
        return [sum(found.values()) for found in matches], cider

    def _tf_idf_norms(self, words: list[str]) -> list[float]:
        weight, rare = self._weights.get, self._rare_weight
        every_order = [list(_ngrams(words, n)) for n in ORDERS]
        # An n-gram that occurs k times is visited k times, which squares its count.
        return [math.sqrt(sum([gs.count(g) * weight(g, rare) for g in gs])) for gs in every_order]


def _ngrams(words: list[str], n: int) -> Iterator[NGram]:
    return zip(*[words[start:] for start in range(n)], strict=False)


def _rouge_l(words: list[str], references: list[list[str]]) -> float:
    """Combine the best precision and the best recall, which may come from different references."""
    common = _common_subsequence_lengths(words, references)
    if not any(common):
        return 0.0
    precision = max(common) / len(words)
    recall = max(n / len(r) for n, r in zip(common, references, strict=True) if n)
    return (1 + ROUGE_BETA**2) * precision * recall / (recall + ROUGE_BETA**2 * precision)


def _common_subsequence_lengths(words: list[str], references: list[list[str]]) -> list[int]:
    """Bit-parallel longest common subsequence: one integer holds a row of the usual table."""
    positions: dict[str, int] = {}
    for i, word in enumerate(words):
        positions[word] = positions.get(word, 0) | 1 << i
    full = (1 << len(words)) - 1
    lengths = []
    for reference in references:
        row = full
        for word in reference:
            if matched := row & positions.get(word, 0):
                row = ((row + matched) | (row - matched)) & full
        lengths.append(len(words) - row.bit_count())
    return lengths
