from itertools import pairwise, product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clipmill.engine.errors import InputError
from clipmill.media.sampling import sample
from clipmill.models.network import Shape
from clipmill.predict.unsure import hold_back
from clipmill.tasks.features.extractor import Extractor
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.predict.pace import STEPS_PER_MOMENT, Pace, evenly
from clipmill.tasks.predict.smoothing import viterbi
from clipmill.tasks.predict.spans import label_spans
from clipmill.tasks.predict.timeline import find_timelines
from clipmill.tasks.train.model import Card
from clipmill.tasks.train.precision import Promise
from support.servers import serve

SCENES = ("red", 4), ("blue", 1.5), ("red", 3), ("blue", 5.5)
SPANS = [("red", 0, 4), ("blue", 4, 5.5), ("red", 5.5, 8.5), ("blue", 8.5, 14)]
CAPTIONS = [("red moves" if label == "red" else "blue slides", *times) for label, *times in SPANS]


def assert_spans(spans, expected, text="label", within=0.2):
    assert [span[text] for span in spans] == [label for label, *_ in expected]
    times = [(span["start"], span["end"]) for span in spans]
    np.testing.assert_allclose(times, [bounds for _, *bounds in expected], atol=within)


def card(multi_label=False):
    shape = Shape(4, [1], 1, 0, classes=2, multi_label=multi_label)
    fields = {"words": [], "inputs": {}, "layers": [], "thresholds": [0.5, 0.2]}
    return Card(name="model", shape=shape, classes=["a", "b"], **fields)


def seconds(count):
    return np.arange(count)[:, None] + [0.0, 1.0]


def test_a_long_video_gets_spans_and_timed_captions_with_no_options(trained, record):
    (answer,) = trained.open().predict(record(*SCENES))
    assert_spans(answer["timeline"], SPANS)
    assert all(a["end"] == b["start"] for a, b in pairwise(answer["timeline"]))
    assert_spans(answer["captions"], CAPTIONS, "caption")
    assert [span["caption"] for span in answer["timeline"]] == [text for text, *_ in CAPTIONS]


def test_a_captioner_alone_gives_a_timeline_of_captions(trained, record):
    (answer,) = trained.open().predict(record(*SCENES), models=["mean-pool"])
    assert_spans(answer["timeline"], CAPTIONS, "caption")


def test_a_timeline_leaves_the_answer_for_the_whole_video_as_it_is(trained, record, monkeypatch):
    video = record(*SCENES)
    (answer,) = trained.open().predict(video)
    monkeypatch.setattr("clipmill.predict.viewer.LONG_CLIPS", 100)
    (plain,) = trained.open().predict(video)
    assert "timeline" not in plain
    assert plain == {name: answer[name] for name in plain}


def test_the_one_pass_meets_the_frames_that_sampling_gives(record):
    video, frames = record(*SCENES), FrameSettings(count=15, size=32)
    found = find_timelines(
        video, (1.3, 14), window_seconds=1, frames=frames, extractors=[], classifiers=[]
    )
    np.testing.assert_array_equal(found.frames, sample(video, 1.3, 14, count=15, size=32).pixels)


def test_a_window_too_brief_for_all_frames_still_gets_them(record):
    frames = FrameSettings(count=200, size=32)
    found = find_timelines(
        record(("red", 1)),
        (0.5, 0.505),
        window_seconds=1,
        frames=frames,
        extractors=[],
        classifiers=[],
    )
    assert len(found.frames) == 200


def test_window_gives_a_timeline_even_to_a_short_video(trained, record):
    video = record(("red", 1), ("blue", 1))
    assert "timeline" not in trained.open().predict(video)[0]
    for window in 1e-9, 0.5:
        (answer,) = trained.open().predict(video, window=window)
        assert_spans(answer["timeline"], [("red", 0, 1), ("blue", 1, 2)])
    (answer,) = trained.open().predict(trained.video("c9"), window=1e9)
    assert_spans(answer["timeline"], [("blue", 0, 1)])


@pytest.mark.parametrize("window", [0, -1, float("nan"), float("inf")])
def test_a_window_must_be_a_length(trained, window):
    with pytest.raises(InputError, match="window must be a number above 0"):
        trained.open().predict(trained.video("c9"), window=window)


def test_blank_stretches_get_no_label(trained, record):
    scenes = ("black", 2), ("red", 3), ("black", 0.5), ("red", 2), ("black", 3), ("red", 2)
    videos = (
        record(*scenes),
        record(("blue", 2), ("black", 30), name="mostly.mp4"),
        record(("black", 10), name="all.mp4"),
    )
    some, mostly, black = trained.open().predict(*videos)
    assert_spans(some["timeline"], [("red", 2, 7.5), ("red", 10.5, 12.5)])
    assert_spans(some["captions"], [("red moves", 2, 7.5), ("red moves", 10.5, 12.5)], "caption")
    assert_spans(mostly["timeline"], [("blue", 0, 2)])
    assert mostly["label"] == "blue"
    assert black["error"] == "there is nothing to see: every frame is black"


def test_a_long_recording_shows_the_backbone_few_pictures(trained, record, monkeypatch):
    counts, extract = [], Extractor.extract

    def counting(self, clips):
        counts.extend(map(len, clips))
        return extract(self, clips)

    monkeypatch.setattr(Extractor, "extract", counting)
    video = record(("red", 100.5), ("blue", 3), ("red", 196.5))
    (answer,) = trained.open().predict(video, models=["kernel"])
    assert_spans(
        answer["timeline"], [("red", 0, 100.5), ("blue", 100.5, 103.5), ("red", 103.5, 300)]
    )
    assert sum(counts) < 1.3 * 300


def test_the_times_of_a_listed_window_are_those_of_its_video(trained, record, tmp_path):
    video = record(*SCENES)
    with serve(tmp_path) as site:
        rows = [f"file,{video},,4.5,13", f"link,,{site.url(video.name)},4.5,13"]
        (tmp_path / "list.csv").write_text("\n".join(["clip_id,path,url,start,end", *rows]))
        answers = trained.open().predict(tmp_path / "list.csv")
    assert len(answers) == 2
    for answer in answers:
        assert_spans(answer["timeline"], [("blue", 4.5, 5.5), ("red", 5.5, 8.5), ("blue", 8.5, 13)])


def test_a_moment_of_doubt_does_not_split_an_event():
    first = np.float32([0.9] * 9 + [0.3] + [0.9] * 10 + [0.05] * 10)
    spans = label_spans(seconds(30), np.stack([first, 1 - first], 1), 1, card())
    assert [span[:3] for span in spans] == [(0, 20, "a"), (20, 30, "b")]
    assert [span.probability for span in spans] == pytest.approx([0.87, 0.95])


def test_a_rare_event_of_one_window_survives_the_blur_of_its_windows():
    first = np.float32([0.02] * 200 + [0.4, 0.7, 0.85, 0.85, 0.7, 0.4] + [0.02] * 200)
    spans = label_spans(seconds(406), np.stack([first, 1 - first], 1), 4, card())
    assert [span[:3] for span in spans if span.label == "a"] == [(201, 205, "a")]


def test_several_labels_overlap_and_each_has_its_own_threshold():
    probabilities = np.full((30, 2), 0.02, np.float32)
    probabilities[5:15, 0], probabilities[20:, 0], probabilities[10:25, 1] = 0.9, 0.4, 0.4
    spans = label_spans(seconds(30), probabilities, 1, card(multi_label=True))
    assert [span[:3] for span in spans] == [(5, 15, "a"), (10, 25, "b")]


def test_unsure_neighbours_merge():
    rows = (0, 1, "a", 0.95), (1, 2, "b", 0.6), (2, 5, "a", 0.7), (5, 6, "b", 0.9)
    spans = [dict(zip(("start", "end", "label", "probability"), r, strict=True)) for r in rows]
    answer = {"label": "a", "probability": 0.8, "timeline": spans}
    held = hold_back(answer, Promise(0.95, 0.95, 0.9, 0.5))
    assert (held["label"], held["guess"], held["unsure"]) == ("unsure", "a", True)
    assert_spans(held["timeline"], [("a", 0, 1), ("unsure", 1, 5), ("b", 5, 6)], within=0)


@pytest.mark.parametrize("seed", range(10))
def test_viterbi_finds_the_best_of_all_paths(seed):
    evidence = np.random.default_rng(seed).normal(size=(6, 2, 3)).astype(np.float32)
    costs = np.array([0.3, 1.5])
    found = viterbi(evidence, costs)
    for chain, cost in enumerate(costs):
        paths = np.array(list(product(range(3), repeat=6)))
        totals = evidence[range(6), chain, paths].sum(1) - cost * (np.diff(paths) != 0).sum(1)
        assert list(found[:, chain]) == list(paths[totals.argmax()])


@settings(derandomize=True, deadline=None, database=None)
@given(st.floats(1, 48 * 3600), st.floats(0.01, 3600), st.integers(1, 256))
def test_any_pace_is_affordable_and_meets_the_whole_clips_frames(length, window, frames):
    pace = Pace.plan(7, 7 + length, window, frames)
    assert pace.steps / STEPS_PER_MOMENT <= max(300, 1.25 * length) + frames
    moments = (np.array(evenly(pace.steps, frames)) + 0.5) * pace.step_seconds
    np.testing.assert_allclose(moments, (np.arange(frames) + 0.5) * length / frames)
