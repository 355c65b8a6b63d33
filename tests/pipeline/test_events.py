"""Timed events with a background class, from the list to `event_map`."""

import numpy as np
import pandas as pd
import pytest

from support.project import COLOURS, Project, computed, example_plugins
from support.videos import write_mp4

FPS, SECONDS = 5, 24
EVENTS = [(2, 4, "red"), (8, 10, "blue"), (13, 15, "blue"), (18, 21, "red")]
SPLITS = {"a": "train", "b": "train", "c": "validate", "d": "test", "e": "test"}


def write_recording(path, seed):
    """A box of its label's colour is in view during each event."""
    ground = np.random.default_rng(seed).integers(110, 140, (4, 4, 3), dtype=np.uint8)
    frames = np.tile(ground.repeat(16, 0).repeat(16, 1), (FPS * SECONDS, 1, 1, 1))
    frames[:, :4] = np.arange(len(frames))[:, None, None, None]  # so that no two clips are copies
    for start, end, colour in EVENTS:
        frames[FPS * start : FPS * end, 12:52, 12:52] = COLOURS[colour]
    write_mp4(path, frames, fps=FPS)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("events"))
    project.video("a").parent.mkdir(parents=True)
    for seed, name in enumerate(SPLITS):
        write_recording(project.video(name), seed)
    rows = [
        (f"{name}{number}", f"videos/{name}.mp4", *event, split)
        for name, split in SPLITS.items()
        for number, event in enumerate(EVENTS)
    ]
    columns = ["clip_id", "path", "start", "end", "label", "split"]
    project.write("clips", pd.DataFrame(rows, columns=columns))
    settings = {"data.background": "calm", "data.captions": None, "frames.size": 64}
    training = {"train.models": ["strongest", "kernel"], "train.learning_rate": 0.1}
    project.configure(example_plugins(project.root / "plugins") | settings | training)
    return project, project.run()


@pytest.fixture
def project(trained, tmp_path):
    return trained[0].copy(tmp_path / "copy")


def event_scores(project):
    metrics = project.open().table("metrics")
    return metrics.query("metric == 'event_map' and model == 'strongest'").set_index("split")


def test_held_out_recordings_are_scored_by_the_timelines_that_predict_gives(trained):
    project, summary = trained
    scores, workspace = event_scores(project), project.open()
    assert scores["value"].to_dict() == {"validate": 1, "test": 1}
    assert scores["scored"].to_dict() == scores["listed"].to_dict() == {"validate": 1, "test": 2}
    assert 0 < scores["baseline"]["test"] < 0.5
    each = workspace.table("event_metrics").query("model == 'strongest' and split == 'test'")
    assert each[["label", "events", "found"]].values.tolist() == [["blue", 4, 4], ["red", 4, 4]]

    spans = workspace.table("spans")
    assert set(spans["model"]) == {"strongest", "kernel"}
    stored = dict(list(spans.query("model == 'strongest'").groupby("clip_id")))
    assert list(stored) == [f"videos/{name}-background" for name in "cde"]
    (answer,) = workspace.predict(project.video("d"), models=["strongest"])
    timeline = pd.DataFrame(answer["timeline"])
    own = stored["videos/d-background"][timeline.columns].reset_index(drop=True)
    pd.testing.assert_frame_equal(timeline, own, atol=1e-4)

    shown = [row for row in summary.scores if row["metric"] == "Event mAP"]
    assert [row["clips"] for row in shown] == ["2 of 2 videos"] * 2
    report = (project.workspace / "report.html").read_text()
    assert "Event mAP" in report
    assert ">nan" not in report
    assert computed(project.plan()) == {}


def test_moving_a_test_event_changes_the_score_and_no_timeline(project):
    project.edit("clips", "d3", "start", 22)
    project.edit("clips", "d3", "end", 30)  # which is past the end of the video
    assert not {"train", "timelines"} & computed(project.run("evaluate").stages).keys()
    assert 0.7 < event_scores(project)["value"]["test"] < 0.9


def test_a_recording_with_a_training_clip_is_not_scored(project):
    project.edit("clips", "e0", "split", "train")
    summary = project.run("evaluate")
    assert event_scores(project)["scored"]["test"] == 1
    assert "videos/e-background" not in set(project.open().table("spans")["clip_id"])
    assert "Events are not scored in 1 recording" in str(summary)

    for clip_id in "c0", "d0":
        project.edit("clips", clip_id, "split", "train")
    project.run()
    assert event_scores(project).empty
    assert project.open().table("spans").empty
