from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.records import Clip
from clipmill.tasks.ingest.splits import assign_splits, sample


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
