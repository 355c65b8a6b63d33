"""Find labels that are likely missing or wrong, where a clip can have several."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import MultiLabelBinarizer, scale

from clipmill.engine.stopping import check_stop
from clipmill.tasks.audit.findings import Finding
from clipmill.tasks.audit.labels import MAX_GIVEN_PROBABILITY, MIN_CLIPS
from clipmill.tasks.audit.vectors import Vectors, out_of_fold
from clipmill.tasks.ingest.corrections import LABEL_SEPARATOR

MAX_REPORTED_PROBABILITY = 0.25
# A class is judged only if the classifier agrees on this share of the clips that have it, and of
# those that lack it. Otherwise every clip of a rare class that it cannot see would be reported.
MIN_AGREEMENT = 0.75


def wrong_label_sets(
    labels: pd.Series, inputs: Vectors, settled: Collection[str]
) -> Iterator[Finding]:
    """Check each clip's list of `labels` against its row of `inputs`, but for `settled` clips."""
    if len(labels) < 2 * MIN_CLIPS:
        return
    binarizer = MultiLabelBinarizer()
    given, names = binarizer.fit_transform(labels).astype(bool), binarizer.classes_
    # One ridge regression serves all classes, where a logistic one for each would take minutes.
    scores = out_of_fold(
        inputs, lambda rows, new: Ridge().fit(inputs[rows], given[rows]).predict(new)
    )
    each = zip(given.T, scores.reshape(given.shape).T, strict=True)
    beliefs = np.stack([_belief(flags, own) for flags, own in each], axis=1)
    for (clip_id, listed), flags, belief in zip(labels.items(), given, beliefs, strict=True):
        doubted = np.flatnonzero(belief <= MAX_REPORTED_PROBABILITY)
        if not len(doubted) or clip_id in settled:
            continue
        reason = "; ".join(
            f"labelled {names[n]}, which seems wrong ({belief[n]:.0%})"
            if flags[n]
            else f"seems to be {names[n]} too ({1 - belief[n]:.0%})"
            for n in doubted
        )
        wrong = belief <= MAX_GIVEN_PROBABILITY
        fixed = [name for name in listed if name not in names[wrong]] + list(names[wrong & ~flags])
        # An empty value would make the clip unlabelled, and a separator would split a name.
        can_fix = wrong.any() and fixed and not any(map(LABEL_SEPARATOR.search, fixed))
        fix = ("label", str(clip_id), ";".join(fixed)) if can_fix else ()
        yield Finding("label", str(clip_id), float(1 - belief.min()), reason, *fix)


def _belief(given: NDArray[np.bool_], scores: NDArray[np.floating]) -> NDArray[np.float64]:
    """Return the probability that each clip's flag for a class is right, or 1 if none can tell."""
    check_stop()
    if min(given.sum(), (~given).sum()) < MIN_CLIPS:
        return np.ones(len(given))
    column = scale(scores.astype(float))[:, None]
    probabilities = LogisticRegression(alpha=0.01).fit(column, given).predict_proba(column)
    belief = np.where(given, probabilities[:, 1], probabilities[:, 0])
    agreement = min((belief[side] > 0.5).mean() for side in (given, ~given))
    return belief if agreement >= MIN_AGREEMENT else np.ones(len(given))
