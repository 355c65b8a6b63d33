"""Which videos count as one recording, and `data.pattern`."""

import pytest
from pydantic import ValidationError

from clipmill.engine.errors import InputError
from clipmill.tasks.download.overlap import overlap_notes


def write_list(project, rows):
    project.write("clips.csv", "path,label\n" + "".join(f"{p},{label}\n" for p, label in rows))


def splits_by_name(project, clips):
    return {path.rpartition("/")[2]: split for path, split in project.rows("path split", clips)}


@pytest.mark.parametrize(
    ("one", "other", "recording"),
    [
        ("v_Juggle_g01_c01", "v_Juggle_g01_c02", "v_Juggle_g01"),
        ("A_Film_run_f_cm_np1_le_med_0", "A_Film_kick_ball_u_nm_np2_fr_goo_12", "A_Film"),
        ("aaaaaaaaaaa_000010_000020", "aaaaaaaaaaa_000135_000145", "aaaaaaaaaaa"),
        ("-x7Qk_3fZ0w_000030", "-x7Qk_3fZ0w_000130", "-x7Qk_3fZ0w"),
        ("-x7Qk_3fZ0w_5_15", "Y-x7Qk_3fZ0w_30.000_40.000", "-x7Qk_3fZ0w"),
        ("-x7Qk_3fZ0w_0", "-x7Qk_3fZ0w_12", "-x7Qk_3fZ0w"),
        ("final_0_10", "final_25.5-31", "final"),
        ("final_part1", "final Part 2", "final"),
        ("final (part 1 of 2)", "final.pt2", "final"),
        ("final-Scene-001", "final-Scene-002", "final"),
        ("game7_clip_003", "game7_clip_004", "game7"),
        ("recA/part1", "recA/part2", "recA"),
        ("recA/left/x", "recA/right/y", "recA"),
        ("raw_videos/recA/clip_003", "raw_videos/recA/clip_004", "recA"),
    ],
)
def test_names_and_folders_show_a_recording(project, one, other, recording):
    project.touch(f"v/cat/{one}.mp4", f"v/dog/{other}.mp4", "v/dog/zebra.mp4")
    write_list(project, [(f"{one}.mp4", "cat"), (f"{other}.mp4", "dog"), ("zebra.mp4", "dog")])
    for clips in ("v", "clips.csv"):
        dataset = project.load(clips)
        assert list(dataset.clips.source) == [recording, recording, "zebra.mp4"]
        assert any(f"are both from {recording!r}" in note for note in dataset.notes)


@pytest.mark.parametrize(
    "name",
    [
        "fi{}",
        "IMG_{:04}",
        "video{}",
        "cat_{:03}",
        "clip_{:03}",
        "cat_clip_{:03}",
        "video_clip_{}",
        "rampart{}",
        "VID_20240131_{:06}",
        "JumpingJack_{:06}",
        "walking_dog_1_{}",
        "subject_{}_3",
        "door_2024-01-31_1{0}-4{0}",
        "cat_{0}_1{0}",
        "videos/{}",
        "batch2/{}",
    ],
)
def test_numbered_videos_stay_apart(project, name):
    project.touch(*(f"v/cat/{name.format(n)}.mp4" for n in range(2, 6)), "v/dog/a.mp4")
    assert project.load("v").clips.source.is_unique


@pytest.mark.parametrize(
    "path",
    ["Pets-3/{n}.mp4", "../Pets-3/kind{label}/{n}.mp4", "{label}/{n}.mp4", "k{label}_clip_{n}.mp4"],
)
def test_the_folders_of_a_dataset_or_a_class_are_no_recordings(project, path):
    rows = [(path.format(n=n, label=n % 3), n % 3) for n in range(60)]
    write_list(project, rows)
    assert project.load().clips.source.is_unique
    before = splits_by_name(project, "clips.csv")
    write_list(project, [(rows[0][0], 1), *rows[1:], ("elsewhere/new.mp4", 0)])
    assert splits_by_name(project, "clips.csv").items() > before.items()


def test_recordings_lie_inside_a_dataset_folder_and_above_or_below_labels(project):
    for path in ("Pets-3/{rec}/{label}/{n}.mp4", "Pets-3/{label}/{rec}/{n}.mp4"):
        labels = {n: ["cat", "dog"][n % 2] for n in range(60)}
        write_list(project, [(path.format(rec=n // 4, label=c, n=n), c) for n, c in labels.items()])
        assert project.load().clips.source.value_counts().to_dict() == {
            str(rec): 4 for rec in range(15)
        }


def test_parts_behind_links_stay_together(project):
    links = ["recA/part1", "recA/part2", "a/x", "a/y", "part1", "part2"]
    rows = "".join(f"{n},http://127.0.0.1/{link}.mp4\n" for n, link in enumerate(links))
    project.write("clips.csv", "id,url\n" + rows)
    assert list(project.load().clips.source.duplicated()) == [False, True, *[False] * 4]


def test_no_group_of_ucf101_style_names_is_in_two_splits(project):
    names = [(c, g, n) for c in ("Dig", "Hop", "Row") for g in range(1, 26) for n in range(1, 5)]
    project.touch(*(f"v/{c}/v_{c}_g{g:02}_c{n:02}.avi" for c, g, n in names))
    clips = project.load("v").clips
    assert clips.groupby(clips.clip_id.str[:-4]).split.nunique().max() == 1
    assert clips.source.nunique() == 75
    assert set(clips.groupby("label").split.nunique()) == {3}


def test_given_splits_stay_and_their_leak_is_told(project):
    project.touch("v/train/Dig/v_Dig_g01_c01.avi", "v/test/Dig/v_Dig_g01_c02.avi")
    clips = project.load("v").clips
    assert list(clips.split) == ["test", "train"]
    assert "1 of 1 test clips share" in overlap_notes(clips)[0]


@pytest.mark.parametrize("path", ["video.mp4", "001/video.mp4", "{split}{label}/video.mp4"])
def test_unrelated_files_of_one_name_are_not_one_source(project, path):
    places = [(split, label) for split in ("train", "test") for label in ("cat", "dog")]
    project.touch(*(f"v/{s}/{c}/{path.format(split=s, label=c)}" for s, c in places))
    clips = project.load("v").clips
    assert clips.source.is_unique
    assert overlap_notes(clips) == []


def test_folders_that_are_numbered_anew_in_each_class_are_other_recordings(project):
    places = [f"{split}/{label}/1" for split in ("test", "train") for label in ("cat", "dog")]
    project.touch(*(f"v/{place}/part{n}.mp4" for place in places for n in (1, 2)))
    clips = project.load("v").clips
    assert list(clips.source) == sorted(places * 2)
    assert overlap_notes(clips) == []


def test_a_first_folder_with_only_a_few_parts_is_their_recording(project):
    project.touch(*(f"v/rec{r}/part{n}.mp4" for r in "AB" for n in (1, 2)))
    project.touch(*(f"v/zebra/segment_{n}.mp4" for n in range(10)))
    sources = project.load("v").clips.source
    assert list(sources[:4]) == ["recA", "recA", "recB", "recB"]
    assert sources[4:].is_unique


def test_a_file_keeps_its_split_in_another_labels_folder(project):
    names = [*(f"{n}.mp4" for n in range(40)), *(f"rec{n // 2}/part{n}.mp4" for n in range(40))]
    project.touch(*(f"v/cat/{name}" for name in names), *(f"v/dog/d{n}.mp4" for n in range(60)))
    before = splits_by_name(project, "v")
    for name in names[::3]:
        (project.folder / "v/cat" / name).rename(project.write(f"v/dog/{name}"))
    project.touch("v/dog/1.mp4")  # a namesake of cat/1.mp4
    assert splits_by_name(project, "v") == before


def test_a_group_overrules_the_names(project):
    project.write("clips.csv", "path,group\nrecA/part1.mp4,x\nrecA/part2.mp4,y\n")
    assert project.rows("source") == [("x",), ("y",)]


def test_a_pattern_gives_labels_groups_and_splits(project):
    project.touch("v/walk_ann_test.mp4", "v/run_bob_val.mp4", "v/other/x.mp4")
    pattern = r"(?P<label>[a-z]+)_(?P<group>[a-z]+)_(?P<split>[a-z]+)\.(?P<type>mp4)"
    assert project.rows("label source split", "v", pattern=pattern) == [
        ("other", "x.mp4", "train"),
        ("run", "bob", "validate"),
        ("walk", "ann", "test"),
    ]
    unmatched, unused, *_ = project.load("v", pattern=pattern).notes
    assert "does not match 1 clip" in unmatched
    assert "groups not used: type" in unused


def test_a_pattern_overrules_the_names_and_frees_the_first_folder(project):
    project.touch(*(f"v/rec{r}/{label}_part1.mp4" for r in "AB" for label in ("cat", "dog")))
    assert project.load("v", pattern="(?P<group>.+)").clips.source.is_unique
    assert project.rows("label source", "v", pattern=r"(?P<label>[a-z]+)_") == [
        (label, f"rec{r}") for r in "AB" for label in ("cat", "dog")
    ]


def test_a_wrong_pattern_is_refused(project):
    project.touch("v/fi10.mp4")
    with pytest.raises(InputError, match=r"matches no clip.*fi10\.mp4"):
        project.load("v", pattern=r"(?P<label>\w+)_\d+")
    with pytest.raises(ValidationError, match="not a regular expression"):
        project.settings("v", pattern="(?P<label>")
    with pytest.raises(ValidationError, match="needs a group named label"):
        project.settings("v", pattern=r"(?P<lable>\D+)")
