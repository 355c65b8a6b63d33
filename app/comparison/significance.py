"""Paired tests of a difference in score.

If two models are equally good, it is chance which of them gave which answer. So each test swaps
their answers, and asks how often that gives a difference as large as the real one. Clips of one
source tend to be right or wrong together, so they are swapped together.
"""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import binom

LEVEL = 0.05
SWAPS = 1999
SWAPS_AT_ONCE = 200  # which bounds the memory
ROUNDING = 1e-9

type Scorer = Callable[[NDArray[np.float32]], Mapping[str, NDArray[Any]]]
"""Scores each column of [2 * clips, n] weights, which pick among the answers of both models.

The first model's answers to all clips come first, and then the second's.
"""


class Tested(NamedTuple):
    before: float
    after: float
    noise: float  # 95% of the swaps give a difference of at most this size
    p_value: float


def exact_test(
    before: NDArray[np.bool_], after: NDArray[np.bool_], sources: NDArray[np.intp]
) -> Tested:
    """Test accuracy over all possible swaps. With a clip to a source, it is McNemar's exact test.

    `before` and `after` say which clips are right, and `sources` numbers each clip's source from 0.
    """
    gains = np.bincount(sources, after.astype(int) - before).astype(int)
    chances = np.ones(1)  # of each sum that the sizes of the gains reach, if half of them count
    for size, count in zip(*np.unique(abs(gains[gains != 0]), return_counts=True), strict=True):
        spaced = np.zeros(size * count + 1)
        spaced[::size] = binom.pmf(np.arange(count + 1), count, 0.5)
        chances = np.convolve(chances, spaced)
    differences = abs(2 * np.arange(len(chances)) - abs(gains).sum())
    as_large = np.bincount(differences, chances)[::-1].cumsum()[::-1]
    noise = np.flatnonzero(as_large > LEVEL)[-1] / len(before)
    p_value = min(as_large[abs(gains.sum())], 1)
    return Tested(*map(float, (before.mean(), after.mean(), noise, p_value)))


def permutation_test(score: Scorer, sources: NDArray[np.intp]) -> dict[str, Tested]:
    """Test each of the scorer's metrics over random swaps, which are the same every time."""

    def both(swapped: NDArray[np.bool_]) -> dict[str, NDArray[Any]]:
        picked = np.concatenate([~swapped[sources], swapped[sources]])
        first, second = (score(weights.astype(np.float32)) for weights in (picked, ~picked))
        return {metric: np.array([first[metric], second[metric]]) for metric in first}

    swaps = np.random.default_rng(0).integers(2, size=(sources.max() + 1, 1 + SWAPS), dtype=bool)
    swaps[:, 0] = False  # the real answers
    parts = [both(swaps[:, i : i + SWAPS_AT_ONCE]) for i in range(0, 1 + SWAPS, SWAPS_AT_ONCE)]
    tested = {}
    for metric in parts[0]:
        before, after = np.hstack([part[metric] for part in parts])
        sizes = abs(after - before)
        noise = np.sort(sizes)[-1 - int(LEVEL * len(sizes))]
        p_value = (sizes >= sizes[0] - ROUNDING).mean()
        tested[metric] = Tested(*map(float, (before[0], after[0], noise, p_value)))
    return tested


def holm(p_values: list[float]) -> list[float]:
    """Adjust p-values, so that `LEVEL` bounds the chance of any false finding among them all."""
    order, adjusted = np.argsort(p_values), np.zeros(len(p_values))
    scaled = np.array(p_values)[order] * np.arange(len(p_values), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return list(adjusted.tolist())
