"""The likeliest labels of a recording's moments, where each change of label has a cost."""

import numpy as np
from numpy.typing import NDArray

from clipmill.tasks.train.model import Card

FLOOR = 0.005  # No probability counts as less, so that one odd picture cannot force a change.
MIN_COST, MAX_COST = 0.1, 0.5
"""The bounds of a change's cost, in the log-odds that one window's length of evidence gives.

At the highest, an event of one window needs a probability of 0.73. With no cut at its ends it
gets little more, since most of its windows also hold something else.
"""
ROUNDS = 3


def given_labels(
    probabilities: NDArray[np.float32], windows: NDArray[np.float64], card: Card
) -> NDArray[np.bool_]:
    """Return [moments, classes] of flags. `windows` is each moment's length, in windows."""
    if not card.shape.multi_label:
        states = smooth(np.log(probabilities + FLOOR)[:, None], windows)
        return np.asarray(states == np.arange(len(card.classes)))
    # Each label is on or off by itself, and at its threshold the two are equally likely.
    odds = _log_odds(probabilities) - _log_odds(np.array(card.thresholds, np.float32))
    return smooth(np.stack([np.zeros_like(odds), odds], axis=2), windows).astype(bool)


def _log_odds(probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.log((probabilities + FLOOR) / (1 - probabilities + FLOOR))


def smooth(evidence: NDArray[np.float32], windows: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return [moments, chains] of states, from [moments, chains, states] of log-probabilities.

    The cost follows the recording, as in Viterbi training: the rarer its changes, the more
    evidence one needs. So long events stay whole, and a run of short ones is not lost.
    """
    evidence = evidence * windows.astype(np.float32)[:, None, None]
    states = viterbi(evidence, np.full(evidence.shape[1], MIN_COST))
    for _ in range(ROUNDS):
        changes = (states[1:] != states[:-1]).sum(0)
        odds_against = (windows.sum() - changes).clip(min=1) / (changes + 1)
        states = viterbi(evidence, np.log(odds_against).clip(MIN_COST, MAX_COST))
    return states


def viterbi(evidence: NDArray[np.float32], costs: NDArray[np.float64]) -> NDArray[np.intp]:
    """Return for each chain the states with the most evidence, less its cost for each change."""
    stays = np.empty(evidence.shape, bool)
    leaders = np.empty(evidence.shape[:2], np.intp)  # the state from which a change would come
    totals = np.zeros(evidence.shape[1:])
    for moment, gains in enumerate(evidence):
        leaders[moment] = totals.argmax(1)
        changed = totals.max(1, keepdims=True) - costs[:, None]
        stays[moment] = totals >= changed
        totals = np.maximum(totals, changed) + gains
    states, state, chains = np.empty_like(leaders), totals.argmax(1), np.arange(len(costs))
    for moment in reversed(range(len(evidence))):
        states[moment] = state
        state = np.where(stays[moment, chains, state], state, leaders[moment])
    return states
