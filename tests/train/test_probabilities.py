"""Calibration and promised precision, on made-up scores whose true rates are known."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from clipmill.engine.errors import InputError
from clipmill.models.network import Shape
from clipmill.tasks.evaluate.calibration_error import score_calibration
from clipmill.tasks.train.calibration import Calibration, fit_calibration
from clipmill.tasks.train.model import Card
from clipmill.tasks.train.precision import promise
from clipmill.tasks.train.tally import tally

CLASSES = 4
both_kinds = pytest.mark.parametrize("multi_label", [False, True])


def draw(seed, clips, multi_label=False, temperature=1, skill=4):
    """Return flags of true labels, and probabilities that are right after this temperature."""
    random = np.random.default_rng(seed)
    logits = skill * random.normal(size=(clips, CLASSES))
    if multi_label:
        truth = random.random(logits.shape) < expit(logits)
        return truth, expit(logits * temperature).astype(np.float32)
    truth = (logits + random.gumbel(size=logits.shape)).argmax(1)[:, None] == range(CLASSES)
    return truth, softmax(logits * temperature, 1).astype(np.float32)


def card_from(truth, probabilities, multi_label=False, recordings=None):
    shape = Shape(1, [1], 1, 0, CLASSES, multi_label=multi_label)
    card = Card(name="vote", shape=shape, classes=list("abcd"), words=[], inputs={}, layers=[])
    card.thresholds = [0.5] * CLASSES if multi_label else []
    recordings = np.arange(len(truth)) if recordings is None else recordings
    card.tally = tally(card, truth, probabilities, recordings)
    return card


def promised(card, precision):
    try:
        return promise(card, precision)
    except InputError:
        return None


def flawless(clips):
    _, probabilities = draw(0, clips, skill=1)
    return probabilities.argmax(1)[:, None] == range(CLASSES), probabilities


@both_kinds
@pytest.mark.parametrize("temperature", [0.4, 1, 2.5])
def test_the_true_temperature_is_found(multi_label, temperature):
    fitted = fit_calibration(*draw(0, 3000, multi_label, temperature, skill=1.5), multi_label)
    assert fitted.temperature == pytest.approx(temperature, rel=0.1)
    assert fitted.bias == pytest.approx(0, abs=0.1)


@both_kinds
@pytest.mark.parametrize(
    "calibration", [Calibration(0.02), Calibration(500), Calibration(1, -200, 3, -5)]
)
def test_the_same_class_wins_whatever_the_rounding(multi_label, calibration):
    _, probabilities = draw(1, 500, multi_label, skill=12)
    probabilities[:3] = [0, 0, 1, 0], [0.25] * 4, [0.1, 0.4, np.nextafter(np.float32(0.4), 1), 0.1]
    scaled = calibration.apply(probabilities, multi_label)
    assert (scaled.argmax(1) == probabilities.argmax(1)).all()
    assert scaled.dtype == np.float32
    assert ((scaled >= 0) & (scaled <= 1)).all()
    assert multi_label or np.allclose(scaled.sum(1), 1)


def test_the_lead_that_a_vote_gives_to_its_winner_is_undone():
    truth, probabilities = draw(0, 2000, skill=1)
    winners = probabilities.argmax(1)[:, None] == range(CLASSES)
    votes = (winners + probabilities) / 2
    scaled = fit_calibration(truth[:1000], votes[:1000], False).apply(votes[1000:], False)
    score = score_calibration(truth[1000:], scaled, winners[1000:])
    assert score.value < 1.5 * score.baseline


@both_kinds
def test_tiny_or_flawless_validation_does_not_give_certainty(multi_label):
    truth = np.tile(np.eye(CLASSES, dtype=bool), (10, 1))
    probabilities = np.where(truth, 0.91, 0.03).astype(np.float32)
    for clips in 0, 3:
        assert fit_calibration(truth[:clips], probabilities[:clips], multi_label) is None
    assert fit_calibration(truth & False, probabilities, multi_label) is None
    scaled = fit_calibration(truth, probabilities, multi_label).apply(probabilities, multi_label)
    assert 0.95 < scaled.max() < 0.985


@both_kinds
def test_calibration_error_tells_honest_probabilities_from_overconfident_ones(multi_label):
    def score(temperature):
        truth, probabilities = draw(2, 1000, multi_label, temperature, skill=1.5)
        shown = card_from(truth, probabilities, multi_label).shown(probabilities)
        gap = probabilities[shown].mean() - truth[shown].mean()
        return score_calibration(truth, probabilities, shown), gap

    (honest, _), (overconfident, gap) = score(1), score(3)
    assert honest.low < honest.baseline < honest.high < overconfident.low
    assert overconfident.value == pytest.approx(gap, abs=0.01)


@both_kinds
@pytest.mark.parametrize(("clips", "precision"), [(150, 0.8), (600, 0.9)])
def test_the_promise_holds_and_answers_a_useful_share(multi_label, clips, precision):
    truth, probabilities = draw(1000, 20_000, multi_label, skill=3)
    broken, shares = 0, []
    for seed in range(60):
        card = card_from(*draw(seed, clips, multi_label, skill=3), multi_label)
        if found := promised(card, precision):
            given = card.shown(probabilities) & (probabilities >= found.threshold)
            broken += truth[given].mean() < precision
        shares.append(found.share_answered if found else 0)
    assert broken <= 3
    known = card_from(truth, probabilities, multi_label).tally
    answered, wrong = np.array(known.answered), np.array(known.wrong)
    most_possible = answered[wrong <= (1 - precision) * answered].max() / known.clips
    assert np.mean(shares) > most_possible / 2


def test_a_model_just_short_of_the_precision_is_seldom_promised_it():
    truth, probabilities = flawless(200)
    mistakes = np.random.default_rng(0).random((100, 200, 1)) > 0.895
    cards = [card_from(truth & ~wrong, probabilities) for wrong in mistakes]
    assert sum(promised(card, 0.9) is not None for card in cards) <= 5


def test_repeating_the_clips_of_a_recording_adds_no_evidence():
    truth, probabilities = (part.repeat(20, 0) for part in flawless(15))
    assert promise(card_from(truth, probabilities), 0.95).share_answered == 1
    with pytest.raises(InputError, match=r"at least 59 .* 300, which count as 15 since"):
        promise(card_from(truth, probabilities, recordings=np.arange(15).repeat(20)), 0.95)


def test_unrelated_clips_of_a_recording_count_nearly_in_full():
    card = card_from(*draw(0, 1000), recordings=np.arange(200).repeat(5))
    assert max(card.tally.design_effects) < 1.5


def test_the_number_of_clips_that_it_asks_for_is_enough():
    for clips in 0, 1, 58:
        with pytest.raises(InputError, match=f"at least 59 validation clips.* it has {clips}\\."):
            promise(card_from(*flawless(clips)), 0.95)
    card = Card.model_validate_json(card_from(*flawless(59)).model_dump_json())
    assert promise(card, 0.95).share_answered == 1


@pytest.mark.parametrize(("every", "obstacle"), [(50, r"about \d+ valid"), (4, "not good enough")])
def test_a_refusal_names_the_obstacle_and_a_precision_that_can_be_promised(every, obstacle):
    truth, probabilities = flawless(100)
    truth[np.argsort(-probabilities.max(1))[::every]] = False
    card = card_from(truth, probabilities)
    with pytest.raises(InputError, match=obstacle) as refusal:
        promise(card, 0.95)
    offered = float(str(refusal.value).split("It can promise ")[1].split(",")[0])
    assert promised(card, offered)
    assert not promised(card, offered + 0.01)


@pytest.mark.parametrize("precision", [0, 1, 95, float("nan")])
def test_a_precision_must_be_a_share(precision):
    with pytest.raises(InputError, match="above 0 and below 1"):
        promise(card_from(*flawless(5)), precision)


def test_an_old_export_is_told_to_be_exported_again():
    with pytest.raises(InputError, match="export it again"):
        promise(card_from(*flawless(5)).model_copy(update={"tally": None}), 0.9)
