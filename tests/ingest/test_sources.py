"""Folders, MSR-VTT, COCO, cut clips and pre-training images."""

import json
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.dataset import read_references
from clipmill.tasks.ingest.folders import list_media, root_folder

WATCH = "https://www.youtube.com/watch?v="


def msrvtt(number, split):
    name = f"video{number}"
    video = {"id": number, "video_id": name, "category": 3 + number, "split": split}
    video |= {"url": WATCH + str(number) * 11, "start time": 1.25, "end time": 9.0}
    sentence = {"sen_id": number, "video_id": name, "caption": f" Clip {number}\r"}
    return {"info": {}, "videos": [video], "sentences": [sentence]}


def coco(count):
    return {
        "licenses": [{"id": 1}],
        "images": [{"id": n, "file_name": f"{n:04}.jpg"} for n in range(count)],
        "annotations": [{"id": n, "image_id": n, "caption": f"Image {n}"} for n in range(count)],
    }


def test_listing_skips_hidden_files_and_follows_links_once(project):
    project.touch("v/b.MOV", "v/a/x.jpeg", "v/._b.MOV", "v/.cache/c.mp4", "v/a.txt", "v/mp4")
    project.touch("other/d.webm")
    (project.folder / "v/linked").symlink_to(project.folder / "other")
    (project.folder / "v/a/loop").symlink_to(project.folder / "v")
    assert list_media(project.folder / "v") == ["a/x.jpeg", "b.MOV", "linked/d.webm"]
    with pytest.raises(InputError, match="absent: No such file"):
        list_media(project.folder / "absent")


def test_listing_loads_nothing_heavy():
    code = "import sys, clipmill.tasks.ingest.folders; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_sub_folders_are_splits_and_labels(project):
    project.touch("v/train/cat/a.mp4", "v/train/cat/a.jpg", "v/Val/Cat/old/b.mp4", "v/test/c.avi")
    assert project.rows("clip_id label split source root", "v") == [
        ("Val/Cat/old/b", "cat", "validate", "old/b.mp4", "clips:0"),
        ("test/c", None, "test", "c.avi", "clips:0"),
        ("train/cat/a", "cat", "train", "a.mp4", "clips:0"),
    ]
    assert root_folder(project.settings("v"), "clips:0") == project.folder / "v"


def test_train_among_vehicles_is_a_class(project):
    project.touch("v/car/a.mp4", "v/train/b.mp4")
    assert project.rows("label", "v") == [("car",), ("train",)]


def test_relabelling_by_moving_keeps_split_and_captions(project):
    project.touch(*(f"v/cat/{n:02}.mp4" for n in range(20)))
    project.write("captions.csv", "file,text\n07.mp4,a dog\n")
    before = project.rows("source split", "v")
    (project.folder / "v/cat").rename(project.folder / "v/dog")
    assert project.rows("source split", "v") == before
    assert list(project.load("v", captions="captions.csv").captions.clip_id) == ["dog/07"]


def test_msrvtt_files_combine_zipped_or_not(project):
    parts = {"a.json": msrvtt(0, "validate"), "b.json": msrvtt(1, "test")}
    with zipfile.ZipFile(project.folder / "both.zip", "w") as archive:
        archive.writestr("__MACOSX/._a.json", b"\0\5")
        for name, part in parts.items():
            archive.write(project.write(name, part), name)
    for clips in (list(parts), "both.zip"):
        assert project.rows("clip_id label split url path start end", clips) == [
            ("video0", "sports/actions", "validate", WATCH + "0" * 11, None, 1.25, 9),
            ("video1", "news/events/politics", "test", WATCH + "1" * 11, None, 1.25, 9),
        ]
        assert project.load(clips).captions.to_numpy().tolist() == [
            [0, "video0", " Clip 0\r", "validate", False],
            [1, "video1", " Clip 1\r", "test", False],
        ]
    assert read_references(project.folder / "a.json") == {"video0": [" Clip 0\r"]}


def test_cut_clips_lose_their_window_and_absent_ones_keep_it(project):
    project.write(
        "clips.csv", "id,url,start,end\n" + "".join(f"{n},{'x' * 11},1,2\n" for n in "abc")
    )
    project.touch("v/part/a.MKV", "v/part/a.webp", "v/c.mp4", "v/old/c.mp4")
    assert project.rows("root path start end", videos="v") == [
        ("videos", "part/a.MKV", None, None),
        (None, None, 1, 2),
        ("videos", "c.mp4", None, None),
    ]
    project.touch("v/old/a.mp4")
    with pytest.raises(InputError, match=r"row 2: 'a' could be any of: old/a\.mp4; part/a\.MKV"):
        project.load(videos="v")


def test_names_match_across_accent_forms_and_dots(project):
    project.write("clips.csv", "clip_id\ncaf\u00e9\ntake.dv\n../outside\n")
    project.touch("v/cafe\u0301.mp4", "v/take.dv.mp4", "outside.mp4")
    assert project.rows("path", videos="v") == [(None,), ("cafe\u0301.mp4",), ("take.dv.mp4",)]


def test_coco_images_are_found_by_file_name(project):
    path = project.write("coco.json", coco(2))
    project.touch("images/0001.jpg")
    assert project.rows("clip_id path", "coco.json", videos="images") == [
        ("0", None),
        ("1", "0001.jpg"),
    ]
    assert project.rows("root path", "coco.json")[0] == ("clips:0", "0000.jpg")
    assert read_references(path) == {"0": ["Image 0"], "1": ["Image 1"]}


def test_pretraining_images_stand_apart(project):
    project.write("a.json", msrvtt(0, "test"))
    project.write("coco.json", coco(101))
    project.touch(*(f"images/{n:04}.jpg" for n in range(100)))
    pretrain = {"captions": "coco.json", "images": "images"}
    data = project.load("a.json", pretrain=pretrain)
    images = data.clips[data.clips.pretrain]
    assert set(images.clip_id) == {f"pretrain/{n}" for n in range(100)}
    assert set(images.split) == {"train", "validate"}
    assert (images.split == "validate").sum() < 15
    assert set(images.root) == {"pretrain"}
    assert images.label.isna().all()
    assert data.captions.caption_id.is_unique
    assert list(data.captions.caption_id[~data.captions.pretrain]) == [0]
    assert "Left out 1 image of coco.json with no file or no caption." in data.notes
    assert project.load("a.json", pretrain=pretrain, limit=5).clips.pretrain.sum() == 5


def test_tables_keep_their_types_when_empty_and_name_no_folder(project):
    project.touch("v/a.mp4")
    project.write("a.json", msrvtt(0, "test"))
    project.write("fixes.csv", "action,target,value\nspell,teh,the\n")
    bare, full = project.load("v"), project.load("a.json", corrections="fixes.csv")
    for name in ("clips", "captions", "spellings"):
        getattr(bare, name).to_parquet(project.folder / "table.parquet")
        stored = pd.read_parquet(project.folder / "table.parquet")
        assert stored.dtypes.equals(getattr(full, name).dtypes)
    assert str(project.folder) not in bare.clips.to_csv() + json.dumps(bare.notes)
