"""Scoring timelines as detections of events, as ActivityNet and THUMOS do.

`events` and `spans` are tables of `recording`, `start`, `end` and `label`. Spans also have a
`probability`. An event without a label takes no part, and neither does a span that finds it.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clipmill.engine.stopping import check_stop
from clipmill.tasks.evaluate.multi_label import random_average_precision, resampled_counts
from clipmill.tasks.evaluate.scores import Score, centred_score

MIN_IOU = 0.5
MIN_RECORDINGS = 10  # With fewer, events are resampled in place of whole recordings.
TIMES = ["start", "end"]

Numbers = NDArray[np.floating]


def score_events(
    events: pd.DataFrame, spans: pd.DataFrame, seconds: Mapping[str, float], window_seconds: float
) -> tuple[Score, pd.DataFrame]:
    """Return the mean over the classes that have events, and a row for each of those classes.

    `seconds` has the length of each recording, at which its events end at the latest.
    """
    events = events.assign(end=np.fmin(events["end"], events["recording"].map(seconds)))
    recordings, names = events["recording"].factorize()
    units = recordings if len(names) >= MIN_RECORDINGS else np.arange(len(events))
    events, counts = events.assign(unit=units), resampled_counts(int(units.max()) + 1)
    ranked = spans.sort_values("probability", ascending=False, kind="stable", ignore_index=True)
    judged = _judge(ranked, events)
    windows = int(sum(np.ceil(length / window_seconds) for length in seconds.values()))
    rows, precisions, baselines = [], [], []
    for label, own in events.groupby("label"):
        check_stop()
        given = judged[judged["label"] == label]
        precisions.append(_average_precisions(given, counts, counts[own["unit"]].sum(0)))
        baselines.append(_by_guessing(own, windows, window_seconds))
        rows.append((label, len(own), len(given), int(given["hit"].sum()), precisions[-1][0]))
    with np.errstate(invalid="ignore"):  # A resample may hold no labelled event.
        means = np.nansum(precisions, 0) / np.isfinite(precisions).sum(0)
    each = pd.DataFrame(rows, columns=["label", "events", "spans", "found", "average_precision"])
    return centred_score("event_map", means, float(np.mean(baselines))), each


def _judge(ranked: pd.DataFrame, events: pd.DataFrame) -> pd.DataFrame:
    """Mark the spans that `hit`, and give each the `unit` of its event or else of the nearest."""
    hit, counted = np.zeros(len(ranked), bool), np.zeros(len(ranked), bool)
    units, positions = np.zeros(len(ranked), int), ranked.groupby("recording").indices
    times, labels = ranked[TIMES].to_numpy(float), ranked["label"].to_numpy()
    for recording, own in events.groupby("recording"):
        check_stop()
        (starts, ends), own_units = own[TIMES].to_numpy(float).T, own["unit"].to_numpy()
        open_labels, unlabelled = own["label"].to_numpy(object, True), own["label"].isna()
        for span in positions.get(recording, ()):
            overlaps = _iou(times[span, 0], times[span, 1], starts, ends)
            matches = np.where(open_labels == labels[span], overlaps, 0)
            hit[span] = matches.max() >= MIN_IOU
            event = (matches if hit[span] else overlaps).argmax()
            if hit[span]:
                open_labels[event] = None  # An event is found only once.
            counted[span] = hit[span] or not (overlaps[unlabelled] >= MIN_IOU).any()
            units[span] = own_units[event]
    return ranked.assign(hit=hit, unit=units)[counted]


def _iou(start: Numbers, end: Numbers, starts: Numbers, ends: Numbers) -> Numbers:
    """Return the intersection over the union. It is negative for times that lie apart."""
    shared = np.minimum(end, ends) - np.maximum(start, starts)
    covered = np.maximum(end, ends) - np.minimum(start, starts)
    return np.asarray(shared / covered.clip(min=1e-9)).round(9)


@np.errstate(invalid="ignore")
def _average_precisions(ranked: pd.DataFrame, counts: Numbers, events: Numbers) -> Numbers:
    """Return a value for each column of `counts`, with NaN where the class has no event."""
    weights, hit = counts[ranked["unit"]], ranked["hit"].to_numpy()
    precision = weights[hit].cumsum(0, float) / weights.cumsum(0)[hit].clip(min=1)
    interpolated = np.maximum.accumulate(precision[::-1])[::-1]
    return np.asarray((weights[hit] * interpolated).sum(0) / events)


def _by_guessing(events: pd.DataFrame, windows: int, window_seconds: float) -> float:
    """Return the expected score of cutting the recordings into windows, in a random order."""
    starts, ends = events[TIMES].to_numpy(float).T
    # Only the window that holds an event's middle can cover half of it.
    nearest = (starts + ends) / 2 // window_seconds * window_seconds
    found = int((_iou(nearest, nearest + window_seconds, starts, ends) >= MIN_IOU).sum())
    among_windows = random_average_precision(np.array(found), max(windows, found, 1))
    return float(among_windows * found / len(events))
