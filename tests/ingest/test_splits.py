from collections import Counter

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from clipmill.cli import app
from clipmill.engine import settings_file
from clipmill.engine.errors import InputError
from clipmill.engine.planner import plan
from clipmill.engine.request import Request
from clipmill.tasks.ingest.records import Clip
from clipmill.tasks.ingest.splits import assign_splits, sample
from support import direct


def write_clips(project, count, split=""):
    """Two clips from each source video."""
    rows = "".join(f"c{n},v{n // 2}.mp4,{split}\n" for n in range(count))
    project.write("clips.csv", "clip_id,path,split\n" + rows)


def test_hashed_splits_keep_sources_together_in_proportion(project):
    write_clips(project, 4000)
    clips = project.load().clips
    assert clips.groupby("source").split.nunique().max() == 1
    shares = clips.split.value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"train": 0.7, "validate": 0.1, "test": 0.2}, abs=0.03)


def test_by_source_ignores_the_column(project):
    write_clips(project, 40)
    hashed = project.rows("split")
    write_clips(project, 40, "fold 3")
    assert project.rows("split", split="by-source") == hashed


def test_a_group_joins_sources(project):
    rows = "".join(f"c{n},v{n}.mp4,one\n" for n in range(30))
    project.write("clips.csv", "clip_id,path,group\n" + rows)
    assert len(set(project.rows("source split"))) == 1


def test_a_blank_split_follows_its_source_or_trains(project):
    project.write("clips.csv", "id,path,split\na,1.mp4,test\nb,1.mp4,\nc,2.mp4,\nd,3.mp4,valid\n")
    assert project.rows("split") == [("test",), ("test",), ("train",), ("validate",)]


def test_missing_validation_is_carved_from_training_by_source(project):
    write_clips(project, 2000, "train")
    project.write("test.csv", "id,path,split\nt,t.mp4,test\n")
    clips = project.load(["clips.csv", "test.csv"]).clips
    assert clips.groupby("source").split.nunique().max() == 1
    assert list(clips.clip_id[clips.split == "test"]) == ["t"]
    assert (clips.split == "validate").mean() == pytest.approx(1 / 8, abs=0.03)


def test_a_split_file_chooses_the_clips(project):
    write_clips(project, 6, "train")
    project.write("split.csv", "clip_id,split\nc0,test\nc1,\nc2,val\nzz,test\n")
    assert project.rows("clip_id split", split="split.csv") == [
        ("c0", "test"),
        ("c1", "test"),
        ("c2", "validate"),
    ]
    assert project.load(split="split.csv").notes[:2] == [
        "Left out 3 clips that split.csv does not name.",
        "Skipped 1 split for unknown clips: 'zz' in split.csv, row 5.",
    ]
    project.write("split.csv", "clip_id,split\nc0,test\nc0,train\n")
    with pytest.raises(InputError, match=r"split\.csv, row 3: 'c0' is repeated"):
        project.load(split="split.csv")


def test_limit_samples_present_clips_from_every_split(project):
    write_clips(project, 200)
    project.touch(*(f"v/c{n}.mp4" for n in range(0, 200, 2)))
    whole = set(project.rows("clip_id split root", videos="v"))
    few, more = (set(project.rows("clip_id split root", videos="v", limit=n)) for n in (3, 20))
    assert few < more < whole
    assert Counter(split for _, split, _ in few) == {"train": 1, "validate": 1, "test": 1}
    assert [root for _, _, root in more] == ["videos"] * 20


sources = st.lists(st.integers(0, 30), min_size=1, max_size=30)


def clips_of(prefix, numbers, split=""):
    return [Clip(f"{prefix}{i}", str(n), "", split=split) for i, n in enumerate(numbers)]


@given(sources, sources, st.sampled_from(["", "train"]))
@settings(derandomize=True, max_examples=60, deadline=None, database=None)
def test_added_clips_move_no_others(old, new, split):
    before = assign_splits([clips_of("old", old, split)], "given", [])
    longer = [clips_of("old", old, split) + clips_of("new", new)]
    beside = [clips_of("old", old, split), clips_of("new", [n + 100 for n in new], "test")]
    for lists in (longer, beside):
        assert assign_splits(lists, "given", [])[: len(old)] == before
    assert sample(before, 5) == sample(before[::-1], 5)


def labelled(labels, split=""):
    """A source for each item, which is a label or a tuple of several."""
    return [
        Clip(f"c{n}", f"v{n}", "", split=split, labels=label)
        if isinstance(label, tuple)
        else Clip(f"c{n}", f"v{n}", "", label, split)
        for n, label in enumerate(labels)
    ]


@given(st.lists(st.sampled_from("abcde"), min_size=1, max_size=40))
@settings(derandomize=True, max_examples=200, deadline=None, database=None)
def test_only_the_reported_sources_move_and_they_fill_every_gap(labels):
    notes = []
    clips = assign_splits([labelled(labels)], "given", notes)
    for label, count in Counter(labels).items():
        assert count < 3 or len({clip.split for clip in clips if clip.label == label}) == 3
    hashed = assign_splits([labelled([None] * len(labels))], "given", [])
    for clip, unmoved in zip(clips, hashed, strict=True):
        reported = f" {clip.source} from {unmoved.split} to {clip.split}," in "".join(notes)
        assert reported == (clip.split != unmoved.split)
    assert assign_splits([labelled(labels)[::-1]], "given", []) == clips[::-1]


def test_gaps_are_filled_for_several_labels():
    clips = assign_splits([labelled([("common", f"rare{n % 9}") for n in range(27)])], "given", [])
    assert len({(label, clip.split) for clip in clips for label in clip.labels}) == 10 * 3


def test_gaps_in_given_splits_are_filled_only_in_a_carved_validation_split():
    carved = assign_splits([labelled("abcdef" * 3, "train")], "given", [])
    assert {(c.label, c.split) for c in carved} == {
        (label, split) for label in "abcdef" for split in ("train", "validate")
    }
    official = [*labelled("abcdef" * 3, "train"), Clip("x", "x", "", "a", "validate")]
    assert Counter(c.split for c in assign_splits([official], "given", []))["train"] == 18


def test_plan_warns_of_an_empty_split(project):
    project.touch("v/cat/rec/part1.mp4", "v/cat/rec/part2.mp4")
    settings_file.write(project.folder / "ws", {"data.clips": ["../v"]})
    printed = CliRunner().invoke(app, ["plan", str(project.folder / "ws"), "ingest"]).output
    assert "No clip is in the" in printed


def test_moved_clips_are_told_and_a_split_file_keeps_their_old_splits(project):
    workspace, by_file = project.folder / "ws", {"data.pattern": "(?P<group>.+)"}
    project.touch(*(f"v/cat/rec{n // 4}_part{n}.mp4" for n in range(80)))
    settings_file.write(workspace, {"data.clips": ["../v"]} | by_file)
    direct.run(workspace, "ingest")
    old = pd.read_parquet(workspace / "tables/clips").query("not pretrain")[["clip_id", "split"]]
    old.to_csv(workspace / "splits.csv", index=False)

    settings_file.write(workspace, {"data.clips": ["../v"]})
    assert "differs from the last run" in plan(Request(workspace, ["ingest"]))["ingest"].notes[0]
    assert "differs from the last run" in direct.run(workspace, "ingest").notes[0]
    assert "differs" not in "".join(direct.run(workspace, "ingest").notes)

    settings_file.write(workspace, {"data.clips": ["../v"], "data.split": "splits.csv"})
    direct.run(workspace, "ingest")
    assert pd.read_parquet(workspace / "tables/clips")[["clip_id", "split"]].equals(old)
