"""Split a workspace's clips at random many times, and count how often a promised precision holds.

Each split is a trial, which reuses the features and trains the model again.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from clipmill import Workspace
from clipmill.engine.errors import InputError
from clipmill.engine.executor import Executor
from clipmill.engine.pipeline import execute
from clipmill.engine.published import Published
from clipmill.engine.request import Request
from clipmill.storage.bundles import Bundles
from clipmill.tasks.train.model import Card
from clipmill.tasks.train.precision import promise


def random_split(clips: pd.DataFrame, validate: float, test: float, seed: int) -> pd.DataFrame:
    """Keep the clips of one recording together."""
    recordings, names = clips["source"].factorize()
    place = np.random.default_rng(seed).permutation(len(names))[recordings] / len(names)
    split = np.select([place < test, place < test + validate], ["test", "validate"], "train")
    return clips[["clip_id"]].assign(split=split)


def measure(request: Request, model: str, precisions: list[float]) -> list[dict]:
    published = Published(request)
    key = published.record("train")["state"]["keys"][model]
    card = Card.read(Bundles(request.store, "train").get(key).folder)
    test = published.table("predictions").query("split == 'test' and task == 'class'")
    test = test[test["model"] == model]
    probabilities = np.stack(test["probabilities"])
    labels = test["true_labels" if card.shape.multi_label else "truth"]
    truth = np.array([np.isin(card.classes, own) for own in labels])
    metrics = published.table("metrics").set_index(["model", "split", "metric"])
    error = metrics.loc[model, "test", "calibration_error"]
    rows = []
    for wanted in precisions:
        try:
            given = card.shown(probabilities) & (probabilities >= promise(card, wanted).threshold)
        except InputError:
            given = np.zeros_like(truth)
        reached = truth[given].mean() if given.any() else np.nan
        rows.append(
            {
                "model": model,
                "wanted": wanted,
                "refused": not given.any(),
                "held": reached >= wanted,
                "broken": reached < wanted,
                "precision": reached,
                "answered": given.any(1).mean(),
                "calibration_error": error["value"],
                "by_chance": error["baseline"],
            }
        )
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("--models", nargs="+", default=["vote"])
    parser.add_argument("--precision", nargs="+", type=float, default=[0.8, 0.9, 0.95])
    parser.add_argument("--splits", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--validate", type=float, default=0.1, help="the split's share of clips")
    parser.add_argument("--test", type=float, default=0.2, help="the split's share of clips")
    options = parser.parse_args()
    clips, rows = Workspace(options.workspace).table("clips").query("not pretrain"), []
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "split.csv")
        overrides = {"data.split": str(file), "train.models": options.models}
        for seed in range(options.first_seed, options.first_seed + options.splits):
            random_split(clips, options.validate, options.test, seed).to_csv(file, index=False)
            request = Request(options.workspace, ["evaluate"], overrides)
            execute(request, Executor())
            for model in options.models:
                rows += measure(request, model, options.precision)
    results = pd.DataFrame(rows).groupby(["model", "wanted"])
    counts = results[["held", "broken", "refused"]].sum()
    print(counts.join(results.mean().drop(columns=counts.columns)).round(3).to_string())


if __name__ == "__main__":
    main()
