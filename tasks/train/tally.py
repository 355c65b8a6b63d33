"""How often a classifier was wrong on the validation split, from each probability upwards."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtri

from clipmill.tasks.train.model import Card, Tally

MAX_THRESHOLDS = 500
CORRELATION_CONFIDENCE = 0.9


def tally(
    card: Card,
    truth: NDArray[np.bool_],
    probabilities: NDArray[np.float32],
    recordings: NDArray[np.intp],
) -> Tally:
    """Count from [clips, classes] and the number of each clip's recording.

    A clip is answered if its likeliest class reaches the threshold. Its answer is wrong if any
    label that is shown and reaches the threshold is wrong, so that a clip counts only once.
    """
    if not len(truth):
        return Tally()
    highest = probabilities.max(1)
    highest_wrong = np.where(card.shown(probabilities) & ~truth, probabilities, -1).max(1)
    ranks = np.linspace(0, 1, MAX_THRESHOLDS)
    thresholds = np.unique(np.quantile(highest, ranks, method="nearest"))[::-1]
    recordings = np.unique(recordings, return_inverse=True)[1]
    correlation = _correlation(np.abs(truth - probabilities).sum(1, float), recordings)
    sizes = (np.bincount(recordings[highest >= threshold]) for threshold in thresholds)
    return Tally(
        thresholds=thresholds.tolist(),
        answered=[int((highest >= threshold).sum()) for threshold in thresholds],
        wrong=[int((highest_wrong >= threshold).sum()) for threshold in thresholds],
        design_effects=[round(1 + correlation * (s @ s / s.sum() - 1), 3) for s in sizes],
    )


def _correlation(errors: NDArray[np.float64], recordings: NDArray[np.intp]) -> float:
    """Return an upper bound on how alike the errors of one recording's clips are, from 0 to 1.

    This is the intraclass correlation of a one-way analysis of variance.
    """
    sizes = np.bincount(recordings)
    between_freedom, within_freedom = len(sizes) - 1, len(errors) - len(sizes)
    means = np.bincount(recordings, errors) / sizes
    within = np.square(errors - means[recordings]).sum()
    if not (between_freedom and within):
        return 1
    between = sizes @ np.square(means - errors.mean())
    ratio = (between / between_freedom) / (within / within_freedom)
    ratio /= fdtri(between_freedom, within_freedom, 1 - CORRELATION_CONFIDENCE)
    usual_size = (len(errors) - sizes @ sizes / len(errors)) / between_freedom
    return float((ratio - 1) / (ratio - 1 + usual_size)) if ratio > 1 else 0
