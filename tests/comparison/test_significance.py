"""The paired tests, against references and on seeded draws of two equally good models."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.metrics import average_precision_score

from clipmill.comparison import significance
from clipmill.comparison.pairs import caption_tests, label_tests
from clipmill.comparison.significance import LEVEL, exact_test, holm, permutation_test

CLASSES = np.array(["a", "b", "c"])
SOURCES = np.repeat(np.arange(30), 4)
EACH_ALONE = np.arange(len(SOURCES))


@pytest.fixture
def few_swaps(monkeypatch):
    monkeypatch.setattr(significance, "SWAPS", 99)


def luck(random, *shape):
    """A model's luck on each clip, most of which it shares with the other clips of the source."""
    return random.normal(size=(30, *shape))[SOURCES] + 0.3 * random.normal(size=(120, *shape))


def share_found(p_values):
    return np.mean(np.array(p_values) <= LEVEL)


@pytest.mark.parametrize(("lost", "won"), [(0, 0), (0, 5), (0, 6), (3, 12), (7, 7), (900, 1040)])
def test_with_a_clip_to_a_source_it_is_mcnemars_exact_test(lost, won):
    before = np.repeat([True, False, True, False], [lost, won, 9, 4])
    after = np.repeat([False, True, True, False], [lost, won, 9, 4])
    tested = exact_test(before, after, np.arange(len(before)))
    assert tested.p_value == pytest.approx(binomtest(won, lost + won).pvalue if won else 1)
    assert (abs(tested.after - tested.before) > tested.noise + 1e-9) == (tested.p_value <= LEVEL)


@pytest.mark.parametrize("seed", range(10))
def test_whole_sources_are_swapped_in_every_possible_way(seed):
    random = np.random.default_rng(seed)
    sources = pd.factorize(random.integers(10, size=50))[0]
    before, after = random.random(50) < 0.4, random.random(50) < 0.7
    gains = np.bincount(sources, after.astype(int) - before)
    sums = np.array(list(product([-1, 1], repeat=len(gains)))) @ gains
    exact = exact_test(before, after, sources)
    assert exact.p_value == pytest.approx(np.mean(abs(sums) >= abs(gains.sum())))

    right = np.concatenate([before, after])
    drawn = permutation_test(lambda picks: {"accuracy": right @ picks / 50.0}, sources)["accuracy"]
    assert drawn == pytest.approx(exact, abs=0.041)


def test_accuracy_has_the_stated_rate_of_false_findings_only_by_source():
    random = np.random.default_rng(0)
    draws = [(luck(random) > 0, luck(random) > 0) for _ in range(1000)]
    assert 0.02 < share_found([exact_test(*draw, SOURCES).p_value for draw in draws]) <= LEVEL
    assert share_found([exact_test(*draw, EACH_ALONE).p_value for draw in draws[:200]]) > 0.15


def label_answers(random, truth, skill=1.0, boldness=1.0):
    logits = boldness * (skill * (truth - 0.5) + luck(random, 3))
    return pd.DataFrame(
        {
            "truth": [set(CLASSES[row]) for row in truth],
            "labels": [set(CLASSES[row]) for row in logits > 0],
            "probabilities": list(1 / (1 + np.exp(-logits))),
        }
    )


def label_draw(random, skill):
    """The second model is bolder, which by itself changes neither its ranking nor its labels."""
    truth = (random.random((30, 3)) < 0.4)[SOURCES]
    answers = label_answers(random, truth), label_answers(random, truth, skill, boldness=4)
    return truth, answers, label_tests(*answers, SOURCES, list(CLASSES))


def test_map_and_f1_have_the_stated_rate_of_false_findings(few_swaps):
    random = np.random.default_rng(0)
    draws = [label_draw(random, skill=1)[2] for _ in range(300)]
    for metric in ("map", "micro_f1"):
        assert 0.02 < share_found([tests[metric].p_value for tests in draws]) < 0.08


def test_a_better_ranking_is_found_and_scored_as_scikit_learn_does():
    truth, answers, tests = label_draw(np.random.default_rng(0), skill=3)
    expected = [average_precision_score(truth, np.stack(each["probabilities"])) for each in answers]
    assert tests["map"][:2] == pytest.approx(expected)
    assert tests["map"].p_value < 0.01


def caption_draw(random, skill):
    texts = [f"a clip of thing{source} in place{source}" for source in SOURCES]
    answers = (
        pd.DataFrame(
            {
                "truth": [(text,) for text in texts],
                "prediction": np.where(luck(random) + bonus > 0, texts, "a clip of nothing"),
            }
        )
        for bonus in (0, skill)
    )
    return caption_tests(*answers, SOURCES)


def test_cider_and_bleu_have_the_stated_rate_of_false_findings(few_swaps):
    random = np.random.default_rng(0)
    draws = [caption_draw(random, skill=0) for _ in range(150)]
    for metric in ("cider", "bleu4"):
        assert 0.01 < share_found([tests[metric].p_value for tests in draws]) < 0.09
        assert caption_draw(random, skill=2.5)[metric].p_value <= LEVEL


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.9])
    assert holm([]) == []
