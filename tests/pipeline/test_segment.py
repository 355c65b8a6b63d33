"""Cutting videos into pieces, which are then clips like any other."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from clipmill.engine.errors import InputError
from clipmill.media.sampling import sample
from clipmill.tasks.segment.cutting import gaps, windows
from support.project import Project, computed, tiny_backbone, write_clip
from support.servers import serve
from support.videos import write_mp4

WINDOWS = {"segment.by": "windows", "segment.seconds": 0.5}
FIRST_OF_C0 = "c0@00000.000-00000.500"


def configure(project, changes):
    backbone = tiny_backbone(project.root / "tiny.safetensors")
    project.configure(backbone | {"frames.size": 64} | changes)


@pytest.fixture(scope="module")
def cut_once(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("cut"))
    configure(project, WINDOWS)
    project.run()
    return project


@pytest.fixture
def cut(cut_once, tmp_path):
    return cut_once.copy(tmp_path / "cut")


def write_scenes(path, seconds, fps=10):
    """Write a film with a still scene of each of these lengths."""
    random = np.random.default_rng(len(path.name) + sum(map(ord, path.name)))
    scenes = random.integers(0, 256, (len(seconds), 4, 4, 3), np.uint8).repeat(16, 1).repeat(16, 2)
    return write_mp4(path, scenes.repeat([round(fps * s) for s in seconds], 0), fps=fps)


def test_pieces_inherit_label_split_and_captions(cut_once):
    workspace = cut_once.open()
    clips = workspace.table("clips")
    listed = cut_once.read("clips").set_index("clip_id").loc[clips["cut_from"]]
    assert clips["clip_id"][0] == FIRST_OF_C0
    assert clips[["start", "end"]].values.tolist() == [[0, 0.5], [0.5, 1]] * 10
    assert clips[["label", "split"]].values.tolist() == listed[["label", "split"]].values.tolist()
    assert pd.read_parquet(cut_once.workspace / "tables" / "clips").equals(clips)
    expected = sample(cut_once.video("c0"), 0.5, 1, count=2, size=64).pixels
    assert np.array_equal(workspace.frames(clips["clip_id"][1]), expected)
    metrics = workspace.table("metrics").query("split == 'test'")
    assert set(metrics["task"]) == {"class", "caption"}
    assert set(metrics["scored"]) == set(metrics["listed"]) == {4}
    assert len(workspace.dataset("test", captions=True)) == 8


def test_only_the_pieces_of_a_new_or_changed_video_are_computed(cut):
    assert cut.update() == {}
    write_clip(cut.video("c0"), "red", seed=50)
    assert computed(cut.plan("features")).keys() == {"download", "segment", "frames", "features"}
    done = computed(cut.run("features").stages)
    assert done == {"download": 1, "segment": 1, "frames": 2, "features": 2}
    cut.edit("clips", "c1", "clip_id", "renamed")
    assert computed(cut.run("features").stages) == {"ingest": 1}
    assert "renamed@00000.000-00000.500" in set(cut.open().table("features")["clip_id"])


def test_the_clips_table_follows_the_setting_and_ignores_a_trial(cut):
    def rows_on_disk():
        return len(pd.read_parquet(cut.workspace / "tables" / "clips"))

    whole = {"segment.by": "none"}
    cut.run("frames", overrides=whole)
    assert (len(cut.open(whole).table("clips")), rows_on_disk()) == (10, 20)
    configure(cut, {})
    cut.run("frames")
    assert (len(cut.open().table("clips")), rows_on_disk()) == (10, 10)
    assert not (cut.workspace / "tables" / "segment").exists()
    assert cut.update("features", overrides=WINDOWS) == {}
    assert (len(cut.open(WINDOWS).table("clips")), rows_on_disk()) == (20, 10)


def test_a_correction_can_name_a_piece_or_its_video(cut):
    rows = [
        ("label", FIRST_OF_C0, "BLUE"),
        ("drop", "c1@00000.500-00001.000", ""),
        ("label", "c2", "blue"),
        ("drop", "c3@00007.000-00008.000", ""),
    ]
    cut.write("fixes", pd.DataFrame(rows, columns=["action", "target", "value"]))
    configure(cut, WINDOWS | {"data.corrections": "../data/fixes.csv"})
    summary = cut.run("balance")
    assert computed(summary.stages) == {"ingest": 1, "balance": 1}
    assert any("unknown pieces: c3@00007" in note for note in summary.notes)
    clips = cut.open().table("clips")[:5]
    assert list(clips["cut_from"]) == ["c0", "c0", "c1", "c2", "c2"]
    assert list(clips["label"]) == ["blue", "red", "blue", "blue", "blue"]
    assert list(map(list, clips["labels"])) == [[label] for label in clips["label"]]
    assert list(clips["corrected"]) == [True, False, False, True, True]


def test_pieces_of_a_timed_clip_have_the_times_of_the_video(fresh):
    film = write_scenes(fresh.data / "film.mp4", [1] * 30)
    (fresh.data / "broken.mp4").write_bytes(b"not a video")
    with serve(fresh.data) as site:
        rows = [("link", site.url("film.mp4")), ("local", "film.mp4"), ("broken", "broken.mp4")]
        clips = pd.DataFrame(rows, columns=["clip_id", "path"]).assign(start=25, end=29)
        fresh.write("clips", clips)
        configure(fresh, {"data.captions": None, "segment.by": "windows", "segment.seconds": 2})
        fresh.run("frames")
    workspace = fresh.open()
    clips = workspace.table("clips").query("clip_id != 'broken'")
    assert clips[["start", "end"]].values.tolist() == [[25, 27], [27, 29]] * 2
    for clip in clips.itertuples():
        expected = sample(film, clip.start, clip.end, count=2, size=64).pixels
        assert np.array_equal(workspace.frames(clip.clip_id), expected)
    assert workspace.table("failures")[["clip_id", "stage"]].values.tolist() == [
        ["broken", "segment"]
    ]


def test_shots_become_clips_and_a_short_one_can_be_left_out(fresh):
    write_scenes(fresh.data / "film.mp4", [3, 1, 2.5])
    fresh.write("clips", pd.DataFrame({"path": ["film.mp4"]}))
    configure(fresh, {"data.captions": None, "segment.by": "shots"})
    shots = [[0, 3], [3, 4], [4, 6.5]]
    for overrides, expected in ({}, shots), ({"segment.min_seconds": 2}, shots[::2]):
        fresh.run("segment", overrides=overrides)
        assert fresh.open(overrides).table("clips")[["start", "end"]].values.tolist() == expected


@pytest.fixture
def recorded(fresh):
    """Two recordings of 12 s with timed events."""
    for name in "north", "south":
        write_scenes(fresh.data / f"{name}.mp4", [1] * 12)
    rows = [("north.mp4", 2, 4, "fall"), ("north.mp4", 8, 10, "fall"), ("south.mp4", 0, 2, "fall")]
    events = pd.DataFrame(rows, columns=["video", "start", "end", "label"])
    fresh.write("clips", events.assign(split=["train", "test", "train"]))
    configure(fresh, {"data.captions": None, "data.background": "quiet"})
    return fresh


def test_the_time_between_events_becomes_clips_of_their_length(recorded):
    recorded.run("balance")
    clips = recorded.open().table("clips").sort_values(["path", "start"])
    north = clips[clips["path"] == "north.mp4"]
    assert north[["start", "end"]].values.tolist() == [[s, s + 2] for s in range(0, 12, 2)]
    assert list(north["label"]) == ["quiet", "fall", "quiet", "quiet", "fall", "quiet"]
    assert list(north["split"]) == ["train"] * 3 + ["test"] * 3
    assert clips["label"].value_counts().to_dict() == {"quiet": 9, "fall": 3}


def test_a_dropped_event_does_not_become_background(recorded):
    recorded.run("segment")
    before = recorded.open().table("clips")
    event = before.query("label == 'fall' and start == 8")["clip_id"].item()
    recorded.write("fixes", pd.DataFrame({"action": ["drop"], "target": [event]}))
    changes = {"data.corrections": str(recorded.data / "fixes.csv")}
    assert recorded.run("segment", overrides=changes).stages["segment"]["computed"] == 0
    after = recorded.open(changes).table("clips")
    assert set(before["clip_id"]) ^ set(after["clip_id"]) == {event}


def test_background_needs_timed_clips(fresh):
    fresh.configure({"data.background": "quiet"})
    with pytest.raises(InputError, match="no clip has a start and an end"):
        fresh.run("ingest")


@pytest.mark.parametrize("seed", range(20))
def test_windows_of_the_gaps_and_the_events_cover_a_video_once(seed):
    random = np.random.default_rng(seed)
    starts = random.integers(0, 110, random.integers(6))
    events = [(start, start + random.integers(1, 30)) for start in starts]
    seconds = int(random.integers(1, 20))
    pieces = list(windows(gaps((0, 100), events), seconds, seconds))
    assert all(0 < end - start <= seconds for start, end in pieces)
    assert all(first[1] <= second[0] for first, second in pairwise(pieces))
    in_pieces, in_events = ({t for s, e in each for t in range(s, e)} for each in (pieces, events))
    assert in_pieces == set(range(100)) - in_events


def test_overlapping_windows_stop_at_the_first_that_reaches_the_end():
    assert list(windows([(0, 9)], 4, 2)) == [(0, 4), (2, 6), (4, 8), (6, 9)]
    assert len(list(windows([(0, 0.9)], 0.3, 0.3))) == 3
