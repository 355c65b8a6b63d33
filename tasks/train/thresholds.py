"""The probability from which a multi-label classifier gives each label."""

import numpy as np
from numpy.typing import NDArray

DEFAULT_THRESHOLD = 0.5
MIN_POSITIVES = 30  # With fewer validation clips, a class's own threshold would mostly fit noise.


def choose_thresholds(truth: NDArray[np.bool_], probabilities: NDArray[np.float32]) -> list[float]:
    """Choose from [validation clips, classes]. Rare classes take the best for micro F1."""
    shared = (
        _best_for_f1(truth.ravel(), probabilities.ravel()) if truth.any() else DEFAULT_THRESHOLD
    )
    return [
        _best_for_f1(positive, own) if positive.sum() >= MIN_POSITIVES else shared
        for positive, own in zip(truth.T, probabilities.T, strict=True)
    ]


def _best_for_f1(positive: NDArray[np.bool_], probabilities: NDArray[np.float32]) -> float:
    """Return the point halfway between the lowest probability to accept and the next lower one."""
    levels, level_of, counts = np.unique(-probabilities, return_inverse=True, return_counts=True)
    hits = np.bincount(level_of, positive).cumsum()
    best = int((hits / (counts.cumsum() + positive.sum())).argmax())
    return float(np.append(-levels, 0)[best : best + 2].mean())
