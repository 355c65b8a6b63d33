"""Labels that a model which has not seen them disbelieves."""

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
FREEDOM, FEW_CLIPS = 2.0, 1000  # scikit-learn's C, which fewer clips than these need more of
LIKELY, UNLIKELY = 0.5, 0.1  # another label is suggested when it and the given one are so probable


def wrong_labels(
    clips: pd.DataFrame, inputs: Vectors, listed: pd.DataFrame, settled: Collection[str]
) -> Iterator[Finding]:
    """Weigh the labels of `clips`, which are among the `listed` ones and have a row of `inputs`.

    Labels that the user has corrected are `settled`.
    """
    given, names = pd.factorize(clips["label"], sort=True)
    if len(names) < 2 or len(given) < MIN_CLIPS:
        return
    freedom = FREEDOM * max(FEW_CLIPS / len(given), 1) ** 0.5

    def predict(known: NDArray[np.bool_], others: Vectors) -> NDArray[np.float64]:
        chances, classes = np.zeros((len(others), len(names))), np.unique(given[known])
        if len(classes) == 1:
            chances[:, classes] = 1
            return chances
        with warnings.catch_warnings(action="ignore"):  # of many rare classes, or a slow last step
            model = LogisticRegression(C=freedom, tol=1e-3).fit(inputs[known], given[known])
        chances[:, classes] = model.predict_proba(others)
        return chances

    chances = out_of_fold(inputs, predict) * _odds_by_source(clips, listed, names)
    chances /= chances.sum(1, keepdims=True)
    for clip_id, own, row in zip(clips.index, given.tolist(), chances, strict=True):
        if (best := int(row.argmax())) != own and clip_id not in settled:
            reason = f"labelled {names[own]} ({row[own]:.0%}), but seems to be {names[best]}"
            sure = row[best] >= LIKELY and row[own] <= UNLIKELY
            fix = ("label", clip_id, str(names[best])) if sure else ()
            score = float(1 - row[own] / row[best])
            yield Finding("label", clip_id, score, f"{reason} ({row[best]:.0%})", *fix)


def _odds_by_source(clips: pd.DataFrame, listed: pd.DataFrame, names: pd.Index) -> NDArray[Any]:
    """Favour the labels of a source's other clips, as far as such clips agree in this dataset."""
    counts = listed.groupby(["source", "label"]).size().unstack(fill_value=0)
    own = clips["label"].to_numpy()[:, None] == names.to_numpy()
    others = counts.loc[clips["source"], names].to_numpy() - own
    shares = others / others.sum(1, keepdims=True).clip(min=1)
    by_chance = np.square(own.mean(0)).sum()
    agreeing = (shares[own].sum() + MIN_CLIPS * by_chance) / (shares.sum() + MIN_CLIPS)
    odds = agreeing / (1 - agreeing) * (1 - by_chance) / by_chance
    return np.asarray(max(odds, 1) ** shares)
