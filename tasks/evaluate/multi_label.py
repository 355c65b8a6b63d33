"""Scores for several labels a clip. `truth`, `probabilities` and `chosen` are [clips, classes].

The values are scikit-learn's. They are computed here from weighted counts, for all bootstrap
resamples at once, since a call for each resample and class is too slow with hundreds of classes.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clipmill.engine.stopping import check_stop
from clipmill.tasks.evaluate.scores import RESAMPLES, Score, centred_score

Flags = NDArray[np.bool_]
Numbers = NDArray[np.floating]


def score_labels(
    truth: Flags, probabilities: Numbers, chosen: Flags, training_truth: Flags
) -> list[Score]:
    """Return mAP, micro F1 and macro F1. A mean over classes leaves out those that no clip has."""
    if not truth.any():
        return []
    baselines = _baselines(truth, training_truth if training_truth.any() else truth)
    scores = weighted_scores(truth, probabilities, chosen, resampled_counts(len(truth)))
    return [centred_score(name, values, baselines[name]) for name, values in scores.items()]


def score_each_label(
    truth: Flags, probabilities: Numbers, chosen: Flags, classes: Sequence[str]
) -> pd.DataFrame:
    """A class that no clip has gets no average precision."""
    hits, clips, given = (truth & chosen).sum(0), truth.sum(0), chosen.sum(0)
    once = np.ones((len(truth), 1), np.float32)
    return pd.DataFrame(
        {
            "label": classes,
            "precision": hits / given.clip(min=1),
            "recall": hits / clips.clip(min=1),
            "f1": 2 * hits / (clips + given).clip(min=1),
            "clips": clips,
            "average_precision": _average_precisions(truth, probabilities, once)[:, 0],
        }
    )


def random_average_precision(positives: NDArray[Any], clips: int) -> Numbers:
    """Return what a random order scores on average. With few clips it is well above their share."""
    harmonic = (1 / np.arange(1, clips + 1)).mean()
    return np.asarray(harmonic + (1 - harmonic) * (positives - 1) / max(clips - 1, 1))


def resampled_counts(clips: int) -> Numbers:
    """Return [clips, 1 + RESAMPLES]: how often each clip counts. In the first column it is once."""
    random, counts = np.random.default_rng(0), np.ones((clips, 1 + RESAMPLES), np.float32)
    for column in counts.T[1:]:
        column[:] = np.bincount(random.integers(clips, size=clips), minlength=clips)
    return counts


@np.errstate(invalid="ignore")  # A resample that holds no label at all has no score.
def weighted_scores(
    truth: Flags, probabilities: Numbers, chosen: Flags, counts: Numbers
) -> dict[str, Numbers]:
    """Return each metric's value for each column of `counts`."""
    hits, positives, given = (
        (csr_array(flags.T) @ counts).astype(float) for flags in (truth & chosen, truth, chosen)
    )
    classes = (positives > 0).sum(0)
    return {
        "map": np.nansum(_average_precisions(truth, probabilities, counts), 0) / classes,
        "micro_f1": 2 * hits.sum(0) / (positives + given).sum(0),
        "macro_f1": (2 * hits / (positives + given).clip(min=1)).sum(0) / classes,
    }


@np.errstate(invalid="ignore")
def _average_precisions(truth: Flags, probabilities: Numbers, counts: Numbers) -> Numbers:
    """Return [classes, columns of `counts`], with NaN where a class has no clip."""
    each = np.full((truth.shape[1], counts.shape[1]), np.nan)
    for number in np.flatnonzero(truth.any(0)):
        check_stop()
        positive, rank = truth[:, number], -probabilities[:, number]
        # Precision counts only where recall rises, so clips are binned between the positive ones.
        levels = np.unique(rank[positive])
        bins = np.searchsorted(levels, rank)
        hits, retrieved = (
            csr_array((np.ones(len(rows), bool), (bins[rows], rows)), (len(levels), len(truth)))
            @ counts
            for rows in (np.flatnonzero(positive), np.flatnonzero(bins < len(levels)))
        )
        precision = hits.cumsum(0, float) / retrieved.cumsum(0).clip(min=1)
        each[number] = (hits * precision).sum(0) / hits.sum(0)
    return each


def _baselines(truth: Flags, training_truth: Flags) -> dict[str, float]:
    """Return what each metric gives without a look at the clips."""
    clips, positives = len(truth), truth.sum(0)
    # For micro F1, every clip gets the most frequent labels: as many as score best in training.
    sizes = training_truth.sum(0)
    order = np.argsort(-sizes, kind="stable")
    given = len(training_truth) * np.arange(1, len(order) + 1)
    fixed = order[: 1 + (sizes[order].cumsum() / (given + sizes.sum())).argmax()]
    present = positives[positives > 0]
    return {
        "map": float(random_average_precision(present, clips).mean()),
        "micro_f1": 2 * positives[fixed].sum() / (positives.sum() + clips * len(fixed)),
        "macro_f1": (2 * present / (present + clips)).mean(),  # from giving every label
    }
