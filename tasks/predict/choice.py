"""Which of the trained models answer. Importing this does not load torch."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from clipmill.engine.errors import InputError
from clipmill.models.catalogue import ModelSpec


def validation_scores(metrics: pd.DataFrame | None) -> dict[Any, float]:
    if metrics is None:
        return {}
    return metrics.query("split == 'validate'").set_index(["model", "metric"])["value"].to_dict()


def choose(
    trained: Mapping[str, ModelSpec], names: Sequence[str], scores: Mapping[tuple[str, str], float]
) -> tuple[str | None, str | None]:
    """Return the classifier and the captioner that score best, of the named models if any.

    `scores` holds the validation split's values by model and metric.
    """
    if unknown := [name for name in names if name not in trained]:
        raise InputError(f"There is no trained model {unknown[0]!r}, only {', '.join(trained)}.")

    def best(able: list[str], *metrics: str) -> str | None:
        return max(able, key=lambda name: [scores.get((name, m), 0) for m in metrics], default=None)

    return (
        best([name for name in names or trained if trained[name].classifies], "accuracy", "map"),
        best([name for name in names or trained if trained[name].captions], "cider"),
    )
