"""The probability from which a classifier's answers can be promised a precision.

This is "Learn then Test" (Angelopoulos and others, 2021) with exact binomial tests. Thresholds are
tested from high to low until one fails, which needs no correction for their number. So that one
early mistake does not end the search, it has several starts, which share the risk equally.
"""

import math
from itertools import count, takewhile
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betainc

from clipmill.engine.errors import InputError
from clipmill.engine.wording import counted
from clipmill.tasks.train.model import Card, Tally

CONFIDENCE = 0.95
ROOM_TO_SPARE = 0.002
"""A batch of new clips has its own luck. At this p-value, one as large as the validation split
falls short of the precision about once in 50 times."""
USEFUL_SHARE = 0.25  # More clips are advised only if they would let so many be answered.
GROWTH_FACTORS = (1.5, 2, 3, 5, 10, 20)

Counts = NDArray[np.float64]


class Promise(NamedTuple):
    precision: float
    confidence: float
    threshold: float  # A label counts if its probability is at least this.
    share_answered: float  # of the validation clips


def promise(card: Card, precision: float, confidence: float = CONFIDENCE) -> Promise:
    """Return a low threshold that keeps the promise, or raise an InputError with advice."""
    for name, value in ("precision", precision), ("confidence", confidence):
        if not 0 < value < 1:
            raise InputError(f"The {name} must be above 0 and below 1, such as 0.95, not {value}.")
    if card.tally is None:
        raise InputError(
            f"The {card.name} model has no validation counts from which to promise a precision. "
            "If it is a classifier from an earlier clipmill, run its workspace and export it again."
        )
    if found := _promise(card.tally, precision, confidence):
        return found
    raise InputError(
        f"A precision of {_percent(precision)} cannot be promised for the {card.name} model with "
        f"{_percent(confidence)} confidence. {_obstacle(card.tally, precision, 1 - confidence)}"
        f"{_offer(card.tally, precision, confidence, guessing=1 / len(card.classes))} "
        "Put more clips in the validate split, or predict without a precision."
    )


def _promise(tally: Tally, precision: float, confidence: float) -> Promise | None:
    passed = _choose(*_independent_counts(tally), precision, 1 - confidence)
    if passed is None:
        return None
    share = tally.answered[passed] / tally.clips
    return Promise(precision, confidence, tally.thresholds[passed], share)


def _independent_counts(tally: Tally) -> tuple[Counts, Counts]:
    """Return how many independent clips the answered and the wrong ones are worth."""
    effects = np.array(tally.design_effects)
    return np.array(tally.answered) / effects, np.array(tally.wrong) / effects


def _p_values(answered: Counts, wrong: Counts | int, precision: float) -> NDArray[Any]:
    """Return the chance of so few mistakes from a model that only just has this precision."""
    return np.asarray(betainc((answered - wrong).clip(min=1e-9), wrong + 1, precision))


def _choose(answered: Counts, wrong: Counts, precision: float, risk: float) -> int | None:
    """Return the lowest threshold that passes with room to spare, or else the safest to pass."""
    starts, p_values = _starts(answered, precision, risk), _p_values(answered, wrong, precision)
    passed = np.zeros(len(answered), bool)
    for start in starts:
        passed[start:] |= np.logical_and.accumulate(p_values[start:] <= risk / len(starts))
    if not passed.any():
        return None
    spare = passed & (p_values <= max(ROOM_TO_SPARE, p_values[passed].min()))
    return int(np.flatnonzero(spare)[-1])


def _starts(answered: Counts, precision: float, risk: float) -> list[int]:
    """Return the first thresholds that would pass with 0, 1, 4, 13 and more mistakes.

    They do not depend on which answers are wrong. There are as many as the clips allow.
    """

    def passing(start: int, starts: int) -> NDArray[np.bool_]:
        return _p_values(answered, (3**start - 1) // 2, precision) <= risk / starts

    starts = max(takewhile(lambda n: passing(n - 1, n).any(), count(1)), default=0)
    return [int(passing(start, starts).argmax()) for start in range(starts)]


def _obstacle(tally: Tally, precision: float, risk: float) -> str:
    answered, wrong = _independent_counts(tally)
    needed, worth = math.ceil(math.log(risk, precision)), answered.max(initial=0)
    has = f"it has {tally.clips:,}"
    if worth < tally.clips - 1:
        has += f", which count as {int(worth):,} since they share recordings"
    if worth < needed:
        return (
            f"That needs at least {counted(needed, 'validation clip')}, or more if it makes "
            f"mistakes, and {has}."
        )
    useful = np.array(tally.answered) >= USEFUL_SHARE * tally.clips
    for factor in GROWTH_FACTORS:
        if _choose(factor * answered[useful], factor * wrong[useful], precision, risk) is None:
            continue
        return (
            f"At its rate of mistakes that needs about {math.ceil(factor * tally.clips):,} "
            f"validation clips, and {has}."
        )
    surest = useful.argmax()
    return (
        f"The model is not good enough: {tally.wrong[surest]:,} of its "
        f"{tally.answered[surest]:,} surest answers on the validation split are wrong."
    )


def _offer(tally: Tally, precision: float, confidence: float, guessing: float) -> str:
    for points in range(math.ceil(100 * precision) - 1, int(100 * guessing), -1):
        if found := _promise(tally, points / 100, confidence):
            return (
                f" It can promise {found.precision:g}, and then answers "
                f"{found.share_answered:.0%} of the validation clips."
            )
    return ""


def _percent(share: float) -> str:
    return f"{100 * share:.10g}%"
