"""Find likely wrong labels by comparing them with a cross-validated classifier's predictions."""

import warnings
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from clipmill.tasks.audit.findings import Finding
from clipmill.tasks.audit.vectors import Vectors, out_of_fold

MIN_CLIPS = 10
INVERSE_REGULARISATION = 2.0  # This is scikit-learn's C. It is raised for a small dataset.
SMALL_DATASET_CLIPS = 1000
MIN_SUGGESTED_PROBABILITY, MAX_GIVEN_PROBABILITY = 0.5, 0.1  # A fix is suggested if both hold.


def wrong_labels(
    clips: pd.DataFrame, inputs: Vectors, listed: pd.DataFrame, settled: Collection[str]
) -> Iterator[Finding]:
    """Check the labels of `clips`, each of which has a row of `inputs`.

    `listed` also has the clips with no features. The user has corrected the `settled` clips.
    """
    given, names = pd.factorize(clips["label"], sort=True)
    if len(names) < 2 or len(given) < MIN_CLIPS:
        return
    c = INVERSE_REGULARISATION * max(SMALL_DATASET_CLIPS / len(given), 1) ** 0.5

    def predict(train: NDArray[np.bool_], held_out: Vectors) -> NDArray[np.float64]:
        probabilities, classes = np.zeros((len(held_out), len(names))), np.unique(given[train])
        if len(classes) == 1:
            probabilities[:, classes] = 1
            return probabilities
        with warnings.catch_warnings(action="ignore"):  # It warns of rare classes and convergence.
            model = LogisticRegression(C=c, tol=1e-3).fit(inputs[train], given[train])
        probabilities[:, classes] = model.predict_proba(held_out)
        return probabilities

    probabilities = out_of_fold(inputs, predict) * _source_prior(clips, listed, names)
    probabilities /= probabilities.sum(1, keepdims=True)
    for clip_id, own, row in zip(clips.index, given.tolist(), probabilities, strict=True):
        if (best := int(row.argmax())) != own and clip_id not in settled:
            reason = f"labelled {names[own]} ({row[own]:.0%}), but seems to be {names[best]}"
            sure = row[best] >= MIN_SUGGESTED_PROBABILITY and row[own] <= MAX_GIVEN_PROBABILITY
            fix = ("label", clip_id, str(names[best])) if sure else ()
            score = float(1 - row[own] / row[best])
            yield Finding("label", clip_id, score, f"{reason} ({row[best]:.0%})", *fix)


def _source_prior(clips: pd.DataFrame, listed: pd.DataFrame, names: pd.Index) -> NDArray[Any]:
    """Weight each class by the source's other labels, as far as clips of a source tend to agree."""
    counts = listed.groupby(["source", "label"]).size().unstack(fill_value=0)
    one_hot = clips["label"].to_numpy()[:, None] == names.to_numpy()
    others = counts.loc[clips["source"], names].to_numpy() - one_hot
    shares = others / others.sum(1, keepdims=True).clip(min=1)
    by_chance = np.square(one_hot.mean(0)).sum()
    agreement = (shares[one_hot].sum() + MIN_CLIPS * by_chance) / (shares.sum() + MIN_CLIPS)
    odds = agreement / (1 - agreement) * (1 - by_chance) / by_chance
    return np.asarray(max(odds, 1) ** shares)
