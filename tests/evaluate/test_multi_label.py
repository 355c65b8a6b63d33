from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, f1_score, precision_recall_fscore_support

from clipmill.tasks.evaluate import multi_label
from clipmill.tasks.evaluate.multi_label import score_each_label, score_labels
from clipmill.tasks.train.thresholds import choose_thresholds


def answers(clips, classes, share, seed=0):
    """The probabilities have ties, and no clip is in the first class."""
    random = np.random.default_rng(seed)
    truth = random.random((clips, classes)) < share
    truth[:, 0] = False
    probabilities = (0.3 * truth + 0.7 * random.random(truth.shape)).round(2).astype(np.float32)
    return truth, probabilities, probabilities > 0.6


def reference(truth, probabilities, chosen):
    present = truth.any(0)
    return [
        average_precision_score(truth[:, present], probabilities[:, present]),
        f1_score(truth, chosen, average="micro"),
        f1_score(truth[:, present], chosen[:, present], average="macro"),
    ]


@pytest.mark.parametrize(
    ("clips", "classes", "share"), [(9, 4, 0.5), (80, 9, 0.2), (300, 527, 0.01)]
)
def test_scores_agree_with_scikit_learn(clips, classes, share):
    given = answers(clips, classes, share)
    scores = score_labels(*given, given[0])
    assert [score.metric for score in scores] == ["map", "micro_f1", "macro_f1"]
    assert [score.value for score in scores] == pytest.approx(reference(*given))
    assert all(0 <= score.low < score.value <= score.high <= 1 for score in scores)


def test_intervals_are_as_wide_as_those_of_resampling_scikit_learn(monkeypatch):
    monkeypatch.setattr(multi_label, "RESAMPLES", 40)
    given, random = answers(30, 5, 0.1), np.random.default_rng(0)
    draws = [random.integers(30, size=30) for _ in range(40)]
    resampled = [reference(*(part[rows] for part in given)) for rows in draws]
    low, high = np.quantile(resampled, [0.025, 0.975], axis=0)
    assert [s.high - s.low for s in score_labels(*given, given[0])] == pytest.approx(high - low)


def test_each_class_agrees_with_scikit_learn():
    truth, probabilities, chosen = answers(50, 4, 0.3)
    each = score_each_label(truth, probabilities, chosen, list("abcd"))
    expected = precision_recall_fscore_support(truth, chosen, average=None, zero_division=0)
    assert each[["precision", "recall", "f1", "clips"]].T.to_numpy() == pytest.approx(
        np.array(expected)
    )
    precisions = average_precision_score(truth[:, 1:], probabilities[:, 1:], average=None)
    assert list(each["average_precision"]) == pytest.approx([np.nan, *precisions], nan_ok=True)


def test_baselines_are_what_guessing_scores():
    truth = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0], [0, 1, 0]], bool)
    training = np.array([[1, 0, 0]] * 5 + [[0, 1, 1]], bool)
    mean_precision, micro, macro = score_labels(truth, truth * 1.0, truth, training)
    orders = [np.tile(order, (2, 1)).T for order in permutations(range(4))]
    guessed = [average_precision_score(truth[:, :2], order) for order in orders]
    assert mean_precision.baseline == pytest.approx(np.mean(guessed))
    assert micro.baseline == pytest.approx(f1_score(truth, [[1, 0, 0]] * 4, average="micro"))
    assert macro.baseline == pytest.approx(f1_score(truth[:, :2], [[1, 1]] * 4, average="macro"))


def test_clips_without_any_kept_label_have_no_score():
    truth, probabilities, chosen = answers(5, 1, 0.5)
    assert score_labels(truth, probabilities, chosen, ~truth) == []


def test_a_threshold_gives_the_best_f1_of_its_class_or_else_of_all():
    truth, probabilities, _ = answers(120, 3, np.array([0, 0.05, 0.4]))
    absent, rare, common = choose_thresholds(truth, probabilities)
    assert absent == rare != common
    for threshold, columns in (rare, slice(None)), (common, 2):
        flags, own = truth[:, columns].ravel(), probabilities[:, columns].ravel()
        best = max(f1_score(flags, own >= level) for level in set(own))
        assert f1_score(flags, own >= threshold) == pytest.approx(best)
