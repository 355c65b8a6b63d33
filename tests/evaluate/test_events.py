import numpy as np
import pandas as pd
import pytest

from clipmill.tasks.evaluate.events import score_events

COLUMNS = ["recording", "start", "end", "label"]


def score(events, spans, seconds=100, window_seconds=10):
    lengths = dict.fromkeys((event[0] for event in events), seconds)
    events = pd.DataFrame(events, columns=COLUMNS)
    spans = pd.DataFrame(spans, columns=[*COLUMNS, "probability"])
    return score_events(events, spans, lengths, window_seconds)


def plain_average_precision(events, spans):
    """The definition, one span at a time."""

    def iou(a, b):
        shared = max(min(a[2], b[2]) - max(a[1], b[1]), 0) * (a[0] == b[0])
        return shared / (a[2] - a[1] + b[2] - b[1] - shared)

    left, hits = list(events), []
    for span in sorted(spans, key=lambda span: -span[4]):
        best = max(left, key=lambda event: iou(span, event), default=None)
        hits.append(best is not None and iou(span, best) >= 0.5)
        if hits[-1]:
            left.remove(best)
    precisions = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    return sum(precisions[rank:].max() for rank in np.flatnonzero(hits)) / len(events)


@pytest.mark.parametrize("recordings", [1, 3, 14])
def test_the_score_follows_the_definition(recordings):
    random, events, spans = np.random.default_rng(recordings), [], []
    for _ in range(80):
        recording, label = f"r{random.integers(recordings)}", random.choice(["a", "b", "c"])
        times = random.uniform(0, 90) + np.array([0, random.uniform(4, 10)])
        events.append((recording, *times, label))
        for _ in range(random.integers(3)):
            spans.append((recording, *(times + random.uniform(-2, 2, 2)), label, random.random()))
    found, each = score(events, spans)
    expected = [
        plain_average_precision(*([row for row in t if row[3] == label] for t in (events, spans)))
        for label in "abc"
    ]
    assert list(each["average_precision"]) == pytest.approx(expected)
    assert found.value == pytest.approx(np.mean(expected))
    assert 0 < found.baseline < found.low < found.value < found.high < 1


def test_an_event_is_found_once_by_its_own_class_in_its_own_recording():
    events = [("x", 0.1, 0.3, "goal"), ("x", 20, 30, "goal"), ("y", 50, 60, "foul")]
    spans = [
        ("x", 0.1, 0.2, "goal", 0.9),  # exactly half of it
        ("x", 0.2, 0.3, "goal", 0.8),
        ("x", 20, 30, "foul", 0.9),
        ("x", 50, 60, "foul", 0.9),
        ("x", 30, 50, "play", 1.0),
    ]
    found, each = score(events, spans)
    assert each.values.tolist() == [["foul", 1, 2, 0, 0], ["goal", 2, 2, 1, 0.5]]
    assert found.value == 0.25


def test_a_span_on_an_event_without_a_label_is_neither_right_nor_wrong():
    events = [("x", 0, 10, None), ("x", 20, 30, "goal")]
    assert score(events, [("x", 0, 9, "goal", 0.9), ("x", 20, 30, "goal", 0.5)])[0].value == 1
    assert score(events, [("x", 0, 4, "goal", 0.9), ("x", 20, 30, "goal", 0.5)])[0].value == 0.5


def test_no_spans_score_nothing_and_guessing_scores_by_chance():
    found, _ = score([("x", 20, 30, "goal"), ("x", 41, 43, "goal")], [])
    assert (found.value, found.low, found.high) == (0, 0, 0)
    assert found.baseline == pytest.approx(np.mean(1 / np.arange(1, 11)) / 2)
