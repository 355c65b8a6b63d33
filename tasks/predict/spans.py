"""Stretches of a recording with one label or caption."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipmill.tasks.predict.smoothing import given_labels
from clipmill.tasks.train.model import Card

BRIDGED_SECONDS = 1.0
"""A blank of up to this length, such as a fade through black, does not end a span."""


class Span(NamedTuple):
    start: float
    end: float
    label: str
    probability: float  # the label's mean over the span


class TimedCaption(NamedTuple):
    start: float
    end: float
    caption: str


def adjoins(end: float, start: float) -> bool:
    return start - end <= BRIDGED_SECONDS


def label_spans(
    times: NDArray[np.float64],
    probabilities: NDArray[np.float32],
    window_seconds: float,
    card: Card,
) -> list[Span]:
    """Return spans in order of time, from each moment's start and end and its probabilities."""
    lengths = times[:, 1] - times[:, 0]
    breaks = 1 + np.flatnonzero(times[1:, 0] - times[:-1, 1] > BRIDGED_SECONDS)
    given = given_labels(probabilities, lengths / window_seconds, card)
    spans = []
    for number in np.flatnonzero(given.any(0)):
        changes = 1 + np.flatnonzero(np.diff(given[:, number]))
        for run in np.split(np.arange(len(times)), np.union1d(changes, breaks)):
            if given[run[0], number]:
                start, end = float(times[run[0], 0]), float(times[run[-1], 1])
                mean = np.average(probabilities[run, number], weights=lengths[run])
                spans.append(Span(start, end, card.classes[number], float(mean)))
    return sorted(spans)


def merge_captions(captions: Iterable[TimedCaption]) -> list[TimedCaption]:
    merged: list[TimedCaption] = []
    for each in captions:
        if merged and merged[-1].caption == each.caption and adjoins(merged[-1].end, each.start):
            merged[-1] = merged[-1]._replace(end=each.end)
        else:
            merged.append(each)
    return merged
