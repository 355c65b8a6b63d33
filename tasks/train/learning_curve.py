"""The validation score with fewer labels, which shows whether more labelling would pay.

It is measured for the classifiers that are solved in closed form, since fitting those is quick.
"""

from collections.abc import Iterator
from itertools import count, takewhile
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import average_precision_score

from clipmill.models.float32 import full_float32
from clipmill.models.modern import Kernel
from clipmill.models.zero_shot import ZeroShot
from clipmill.tasks.train.batches import Batches
from clipmill.tasks.train.model import Model
from clipmill.tasks.train.start import fit_closed_form

DRAWS, FEW_CLIPS = 5, 500  # With more clips than this, one draw varies little.
COLUMNS: dict[str, Any] = {
    "model": "str",
    "metric": "str",
    "labels_per_class": int,
    "clips": int,
    "value": float,
    "lowest": float,
    "highest": float,
}


@torch.no_grad()
@full_float32()
def learning_curve(model: Model, training: Batches, validation: Batches) -> pd.DataFrame:
    """Return a row for 1, 2, 4 and more labels a class, ending with the model as it is."""
    network, rows = next(iter(model.network.eval())), []
    if isinstance(network, Kernel) and training and validation.clips_by_class().any():
        metric = "map" if network.shape.multi_label else "accuracy"
        for per_class, clips, values in _points(network, training, validation):
            summary = np.mean(values), min(values), max(values)
            rows.append((model.card.name, metric, per_class, clips, *summary))
    return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)


def _points(
    network: Kernel, training: Batches, validation: Batches
) -> Iterator[tuple[int, int, list[float]]]:
    """Yield the most labels of a class, the number of clips, and the score of each draw."""
    if isinstance(network, ZeroShot):
        yield 0, 0, [_score(network.unsolved(0), validation)]
    flags = training.clips_by_class()
    most, clips = int(flags.sum(0).max()), int(flags.any(1).sum())
    for per_class in takewhile(lambda n: n < most, (2**power for power in count())):
        sizes, values = [], []
        for seed in range(DRAWS if per_class * flags.shape[1] <= FEW_CLIPS else 1):
            order = np.random.default_rng(seed).permutation(len(flags))
            drawn = order[(flags[order] & (flags[order].cumsum(0) <= per_class)).any(1)]
            fit_closed_form(smaller := network.unsolved(len(drawn)), training.only(drawn))
            sizes.append(len(drawn))
            values.append(_score(smaller, validation))
        yield per_class, round(np.mean(sizes)), values
    yield most, clips, [_score(network, validation)]


def _score(network: Kernel, validation: Batches) -> float:
    network = network.eval()
    answers = [
        (b.classes, network.class_logits(network.encode(b.frames))[:, 0]) for b in validation
    ]
    truth, logits = (torch.cat(part).cpu().numpy() for part in zip(*answers, strict=True))
    if not network.shape.multi_label:
        return float((logits.argmax(1) == truth).mean())
    present = np.flatnonzero(truth.any(0))
    return float(np.mean([average_precision_score(truth[:, c], logits[:, c]) for c in present]))
