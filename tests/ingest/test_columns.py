"""Lists in no known layout, times that are not understood, bad rows, and finding the videos."""

import pytest

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.columns import ColumnError
from support.project import write_clip

KINETICS = "label,youtube_id,time_start,time_end,split\n"


def kinetics_rows(numbers, split="train", seconds=10):
    return "".join(f"hop,video{n:06},20,{20 + seconds},{split}\n" for n in numbers)


def test_columns_map_a_table_with_other_names(project):
    project.write("clips.csv", "Film,Von,Bis,Tier,Satz\na.mp4,1,2,cat,naps\na.mp4,3,4,dog,digs\n")
    columns = {"path": "Film", "start": "Von", "end": "Bis", "label": "Tier", "caption": "Satz"}
    assert project.rows("clip_id path start end label", columns=columns) == [
        ("a_1_2", "a.mp4", 1, 2, "cat"),
        ("a_3_4", "a.mp4", 3, 4, "dog"),
    ]
    assert project.load(columns=columns).captions["raw"].tolist() == ["naps", "digs"]


def test_columns_reach_into_nested_records(project):
    events = [
        {"at": {"from": 1, "to": 2}, "kind": "goal"},
        {"at": {"from": 5, "to": 9}, "kind": "foul"},
    ]
    project.write("games.json", {"games": [{"media": {"file": "g.mp4"}, "events": events}]})
    columns = {"path": "media.file", "label": "events.kind"}
    with pytest.raises(ColumnError, match=r"'events\.at\.from'"):
        project.load("games.json", columns=columns)
    columns |= {"start": "events.at.from", "end": "events.at.to"}
    assert project.rows("clip_id start end label", "games.json", columns=columns) == [
        ("g_0", 1, 2, "goal"),
        ("g_1", 5, 9, "foul"),
    ]


def test_a_chosen_column_that_no_list_has_is_refused(project):
    project.write("clips.csv", "path,animal\na.mp4,cat\n")
    with pytest.raises(ColumnError, match=r"no list has a column 'beast'.*path, animal"):
        project.load(columns={"label": "beast"})


@pytest.mark.parametrize(
    ("header", "cells", "named"),
    [
        ("onset,offset", "1.5,3", "onset"),
        ("t0,t1", "1,3", "t0"),
        ("start_ms,end_ms", "1500,3000", "start_ms"),
        ("start_frame,end_frame", "25,50", "start_frame"),
        ("segment", '"[1, 3]"', "segment"),
        ("when", "0:01-0:03", "when"),
        ("a,b", "00:00:01,00:00:03", "a"),
        ("start,stop_at", "1,3", "stop_at"),
        ("seg_start,seg_end", "1,3", "seg_start"),
        ("tc_in,tc_out", "00:00:01:05,00:00:03:00", "tc_in"),
        ("in_s,out_ms", "1,3000", "out_ms"),
        ("from_ms,to_ms", "1000,3000", "from_ms"),
        ("started_at,ended_at", "1.5,3", "started_at"),
        ("Anfangszeit,Endzeit", "1.5,3", "Anfangszeit"),
        ("time_a,time_b", "1.5,3", "time_a"),
        ("start,until_sec", "1,3", "until_sec"),
        ("start,duration_ms", "1,3000", "duration_ms"),
        ("timestamps", '"1.5,3"', "timestamps"),
        ("segments", "1-3;5-9", "segments"),
    ],
)
def test_times_that_are_not_understood_stop_with_the_columns_name(project, header, cells, named):
    project.write("clips.csv", f"path,label,{header}\na.mp4,cat,{cells}\n")
    with pytest.raises(ColumnError, match=f"the column '{named}'"):
        project.load()


def test_other_numbers_are_not_taken_for_times(project):
    project.write(
        "clips.csv",
        "path,duration,size,age,created,fps,frames,frame_width,frame_height\n"
        'a.mp4,0:12,"[640, 480]",20-30,2020-01-02 10:00:00,29.97,300,640,480\n',
    )
    assert project.rows("start end") == [(None, None)]


def test_a_column_can_be_declared_to_hold_no_times(project):
    project.write("clips.csv", "path,onset\na.mp4,1.5\n")
    assert project.rows("start", columns={"start": ""}) == [(None,)]


def test_times_in_milliseconds_and_frames(project):
    project.write("clips.csv", "path,start_ms,end_ms,start_frame,end_frame\na.mp4,1500,3000,2,6\n")
    columns = {"start": "start_ms", "end": "end_ms"}
    assert project.rows("start end", columns=columns) == [(1.5, 3)]
    columns = {"start": "start_frame", "end": "end_frame"}
    assert project.rows("start end", columns=columns, fps=4) == [(0.5, 1.5)]
    with pytest.raises(ColumnError, match="'start_frame' counts frames"):
        project.load(columns=columns)
    write_clip(project.folder / "a.mp4", "red", 0)
    ((start, end),) = project.rows("start end", columns=columns)
    assert (start, end) == pytest.approx((2 / 6, 6 / 6), abs=1e-5)


def test_a_few_bad_rows_of_a_published_list_are_set_aside_and_many_stop_it(project):
    project.write("clips.csv", KINETICS + kinetics_rows(range(9)) + kinetics_rows([9], seconds=-5))
    dataset = project.load()
    assert len(dataset.clips) == 9
    assert dataset.notes[0].startswith("Set aside 1 bad row: clips.csv, row 11: the end, 15 s,")
    project.write("clips.csv", KINETICS + kinetics_rows([9]) + kinetics_rows(range(9), seconds=-5))
    with pytest.raises(InputError, match="9 of the 10 rows"):
        project.load()


def test_a_clip_in_two_published_lists_is_not_trained_on(project):
    project.write("train.csv", KINETICS + kinetics_rows(range(20)))
    project.write("test.csv", KINETICS + kinetics_rows([3, 30], "test"))
    dataset = project.load(["train.csv", "test.csv"])
    assert (len(dataset.clips), dataset.clips["split"][3]) == (21, "test")
    assert "Set aside 1 repeated clip: train.csv, row 5 repeats test.csv, row 2." in dataset.notes


def test_a_file_named_by_the_clip_is_whole_and_one_named_by_the_video_is_cut(project):
    project.write("clips.csv", KINETICS + kinetics_rows(range(3)))
    project.touch("videos/hop/video000000_000020_000030.mp4", "videos/video000000.mp4")
    project.touch("videos/video000001.mkv")
    assert project.rows("path start end", videos="videos") == [
        ("hop/video000000_000020_000030.mp4", None, None),
        ("video000001.mkv", 20, 30),
        (None, 20, 30),
    ]


def test_windows_of_one_video_id_are_cut_from_its_file(project):
    project.write("clips.csv", "video_id,start,end\nfilm,0,2\nfilm,5,8\n")
    project.touch("videos/film.mp4")
    assert project.rows("clip_id path start end", videos="videos") == [
        ("film_0_2", "film.mp4", 0, 2),
        ("film_5_8", "film.mp4", 5, 8),
    ]


def test_a_published_row_without_its_start_does_not_start_at_zero(project):
    project.write("clips.csv", f"{KINETICS}{kinetics_rows([1])}hop,video000002,,30,train\n```\n")
    dataset = project.load()
    assert dataset.clips["start"].tolist() == [20]
    assert "row 3: time_start is empty" in dataset.notes[0]


@pytest.mark.parametrize("cell", ["['a b' 'c']", "[a b, c]", "['a b',\xa0'c']", "a b|c"])
def test_labels_as_numpy_and_people_write_them(project, cell):
    project.write("clips.csv", f'path,labels\na.mp4,"{cell}"\n')
    assert project.rows("labels") == [(["a b", "c"],)]


@pytest.mark.parametrize("cell", ["1,053,841", "1053841.0", "1.053841E+06", "1\xa0053\xa0841"])
def test_a_published_id_that_a_spreadsheet_wrote_as_a_number(project, cell):
    project.write("clips.csv", f'videoid,name,contentUrl\n"{cell}",sea,https://localhost/a.mp4\n')
    assert project.rows("clip_id") == [("1053841",)]


def test_a_damaged_list_of_captions_is_not_one_caption(project):
    row = 'video000001,https://localhost/a.mp4,"[[1, 2], [3, 4]]","[\u2019a\u2019, \'b\']"\n'
    project.write("clips.csv", f"videoID,url,timestamp,caption\n{row}")
    with pytest.raises(InputError, match="caption is a list whose quotes are damaged"):
        project.load()


@pytest.mark.parametrize("text", ["a.mp4 1 5\nb.mp4 0 9\n", "a.mp4,1,5,0\nb.mp4,0,9,1\n"])
def test_times_without_a_header_are_not_taken_for_classes(project, text):
    project.write("clips.csv", text)
    with pytest.raises(ColumnError, match="columns 2 and 3 seem to hold times"):
        project.load()
    assert project.rows("start end", columns={"path": 1, "start": 2, "end": 3}) == [(1, 5), (0, 9)]
    assert project.rows("labels", columns={"start": ""})[0][0][:2] == ["1", "5"]


def test_one_unknown_split_in_a_published_list_is_a_bad_row(project):
    project.write("clips.csv", KINETICS + kinetics_rows(range(20)) + kinetics_rows([20], "tra"))
    assert "row 22: the split 'tra' is not known" in project.load().notes[0]


def test_a_window_inside_a_list_of_records(project):
    events = [{"span": [12.0, 15.5], "kind": "goal"}]
    project.write("games.json", {"games": [{"file": "final.mp4", "events": events}]})
    columns = {"path": "file", "window": "events.span", "label": "events.kind"}
    rows = project.rows("path start end label", "games.json", columns=columns)
    assert rows == [("final.mp4", 12, 15.5, "goal")]
