"""Scores of classes and captions, each with its interval and its trivial baseline."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binomtest
from sklearn.metrics import precision_recall_fscore_support

from clipmill.tasks.evaluate.caption_metrics import CaptionScorer
from clipmill.tasks.evaluate.meteor import meteor

RESAMPLES = 1000
FIXED_CANDIDATES, FIXED_CLIPS = 20, 300
Clips = NDArray[np.intp]


class Score(NamedTuple):
    metric: str
    value: float
    low: float
    high: float
    baseline: float


def _with_intervals(
    score: Callable[[Clips], dict[str, float]], clips: int, baseline: dict[str, float]
) -> list[Score]:
    """Score all clips, with the middle 95% of the scores of clips drawn with replacement."""
    random = np.random.default_rng(0)
    draws = pd.DataFrame([score(random.integers(clips, size=clips)) for _ in range(RESAMPLES)])
    low, high = draws.quantile(0.025), draws.quantile(0.975)
    return [
        Score(name, value, low[name], high[name], baseline[name])
        for name, value in score(np.arange(clips)).items()
    ]


def _class_scores(truth: Clips, predicted: Clips) -> dict[str, float]:
    # scikit-learn gives the same values, but checks its input for longer than a resample may take.
    size = max(truth.max(), predicted.max()) + 1
    right = np.bincount(truth[truth == predicted], minlength=size)
    named = np.bincount(truth, minlength=size) + np.bincount(predicted, minlength=size)
    macro_f1 = (2 * right[named > 0] / named[named > 0]).mean()
    return {"accuracy": right.sum() / len(truth), "macro_f1": macro_f1}


def score_classes(truth: Clips, predicted: Clips, largest_class: int) -> list[Score]:
    baseline = _class_scores(truth, np.full_like(truth, largest_class))
    accuracy, macro_f1 = _with_intervals(
        lambda clips: _class_scores(truth[clips], predicted[clips]), len(truth), baseline
    )
    # Resampling a few clips that are all right would claim certainty.
    exact = binomtest(int((truth == predicted).sum()), len(truth)).proportion_ci(method="wilson")
    return [accuracy._replace(low=exact.low, high=exact.high), macro_f1]


def score_each_class(truth: Clips, predicted: Clips, classes: Sequence[str]) -> pd.DataFrame:
    precision, recall, f1, clips = precision_recall_fscore_support(
        truth, predicted, labels=range(len(classes)), average=None, zero_division=0
    )
    columns = {"label": classes, "precision": precision, "recall": recall, "f1": f1}
    return pd.DataFrame(columns | {"clips": clips.astype(int)})


def score_captions(
    captions: Sequence[str], references: Sequence[Sequence[str]], fixed: str, with_meteor: bool
) -> list[Score]:
    scorer = CaptionScorer(references)
    baseline = scorer.measure([fixed] * len(captions)).scores()
    scores = _with_intervals(scorer.measure(captions).scores, len(captions), baseline)
    if with_meteor and (value := meteor(captions, references)) is not None:
        scores.append(Score("meteor", value, np.nan, np.nan, np.nan))
    return scores


def best_fixed_caption(training: pd.DataFrame) -> str:
    """Return the frequent training caption that scores the best CIDEr if given to every clip."""
    references = list(training.groupby("clip_id")["raw"].agg(list))
    references = references[:: -(-len(references) // FIXED_CLIPS)]
    scorer = CaptionScorer(references)
    frequent = training.groupby("text").size().nlargest(FIXED_CANDIDATES).index
    return str(max(frequent, key=lambda t: scorer.measure([t] * len(references)).scores()["cider"]))
