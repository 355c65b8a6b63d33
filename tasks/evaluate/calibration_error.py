"""The expected calibration error: how far probabilities are from the share of right answers."""

import numpy as np
from numpy.typing import NDArray

from clipmill.tasks.evaluate.scores import RESAMPLES, Score, centred_score

BINS = 10


def score_calibration(
    truth: NDArray[np.bool_], probabilities: NDArray[np.floating], shown: NDArray[np.bool_]
) -> Score:
    """Score the labels that are shown, from three arrays of [clips, classes].

    Its baseline is what chance alone gives to perfect probabilities with this number of clips.
    """
    clips, random = len(truth), np.random.default_rng(0)
    owners, stated, right = shown.nonzero()[0], probabilities[shown].astype(float), truth[shown]
    bins = (stated * BINS).astype(int).clip(max=BINS - 1)

    def error(outcomes: NDArray[np.bool_], counts: NDArray[np.intp]) -> float:
        gaps = np.bincount(bins, counts * (stated - outcomes))
        return float(np.abs(gaps).sum() / counts.sum())

    once = np.ones_like(owners)
    draws = (random.integers(clips, size=clips) for _ in range(RESAMPLES))
    resampled = [error(right, np.bincount(drawn, minlength=clips)[owners]) for drawn in draws]
    by_chance = [error(random.random(len(stated)) < stated, once) for _ in range(RESAMPLES)]
    values = np.array([error(right, once), *resampled])
    return centred_score("calibration_error", values, float(np.mean(by_chance)))
