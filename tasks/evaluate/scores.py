"""Classification and caption scores, each with a 95% confidence interval and a baseline."""

import math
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
BASELINE_CANDIDATES, BASELINE_CLIPS = 20, 300
Indices = NDArray[np.intp]


class Score(NamedTuple):
    metric: str
    value: float
    low: float
    high: float
    baseline: float


def bootstrap(
    score: Callable[[Indices], dict[str, float]], clips: int, baseline: dict[str, float]
) -> list[Score]:
    """Score all clips, and add percentile intervals from resampling the clips."""
    random = np.random.default_rng(0)
    draws = pd.DataFrame([score(random.integers(clips, size=clips)) for _ in range(RESAMPLES)])
    low, high = draws.quantile(0.025), draws.quantile(0.975)
    return [
        Score(name, value, low[name], high[name], baseline[name])
        for name, value in score(np.arange(clips)).items()
    ]


def centred_score(metric: str, values: NDArray[np.floating], baseline: float) -> Score:
    """Take the score from the first of `values`, and its interval from the resamples after it.

    Repeating clips biases some scores, such as a rare class's average precision. That bias can
    outgrow the spread, so the resamples are centred on the score itself.
    """
    low, middle, high = np.nanquantile(values[1:], [0.025, 0.5, 0.975])
    low, high = (values[0] + np.array([low, high]) - middle).clip(0, 1)
    return Score(metric, values[0], low, high, baseline)


def _class_scores(truth: Indices, predicted: Indices) -> dict[str, float]:
    # scikit-learn gives the same values, but its input checks are too slow for the bootstrap.
    size = max(truth.max(), predicted.max()) + 1
    correct = np.bincount(truth[truth == predicted], minlength=size)
    totals = np.bincount(truth, minlength=size) + np.bincount(predicted, minlength=size)
    macro_f1 = (2 * correct[totals > 0] / totals[totals > 0]).mean()
    return {"accuracy": correct.sum() / len(truth), "macro_f1": macro_f1}


def score_classes(truth: Indices, predicted: Indices, largest_class: int) -> list[Score]:
    baseline = _class_scores(truth, np.full_like(truth, largest_class))
    accuracy, macro_f1 = bootstrap(
        lambda clips: _class_scores(truth[clips], predicted[clips]), len(truth), baseline
    )
    # The bootstrap would give an interval of zero width if every prediction were correct.
    wilson = binomtest(int((truth == predicted).sum()), len(truth)).proportion_ci(method="wilson")
    return [accuracy._replace(low=wilson.low, high=wilson.high), macro_f1]


def score_each_class(truth: Indices, predicted: Indices, classes: Sequence[str]) -> pd.DataFrame:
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
    scores = bootstrap(scorer.measure(captions).scores, len(captions), baseline)
    if with_meteor and (value := meteor(captions, references)) is not None:
        scores.append(Score("meteor", value, np.nan, np.nan, np.nan))
    return scores


def best_fixed_caption(training: pd.DataFrame) -> str:
    """Return the frequent training caption that scores the best CIDEr if given to every clip."""
    references = list(training.groupby("clip_id")["raw"].agg(list))
    references = references[:: math.ceil(len(references) / BASELINE_CLIPS)]
    scorer = CaptionScorer(references)
    frequent = training.groupby("text").size().nlargest(BASELINE_CANDIDATES).index
    return str(max(frequent, key=lambda t: scorer.measure([t] * len(references)).scores()["cider"]))
