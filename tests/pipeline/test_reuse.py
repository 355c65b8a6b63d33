"""What a run computes after each kind of change."""

import os
import shutil

import pandas as pd
import pytest

from clipmill import OutdatedWarning
from clipmill.engine.errors import InputError
from support.project import computed, write_clip, write_vectors

EXTRACTION = {"download", "frames", "features"}


def test_first_run_computes_every_stage_as_planned(fresh):
    expected = dict.fromkeys(["ingest", "captions", "vocabulary", "balance", "report"], 1)
    expected |= dict.fromkeys(EXTRACTION, 10) | {"audit": 2, "train": 2, "evaluate": 2}
    assert computed(fresh.plan()) == expected
    assert sorted(path.name for path in fresh.workspace.iterdir()) == ["clipmill.toml"]
    assert fresh.update() == expected


def test_moved_workspace_and_touched_files_compute_nothing(built):
    for path in built.data.rglob("*.*"):
        os.utime(path, (0, 0))
    assert computed(built.plan()) == {}
    assert built.update() == {}
    assert built.open().outdated() == []


def test_copy_that_followed_links_still_runs(finished, tmp_path):
    shutil.copytree(finished.root, tmp_path / "copy")
    copy = type(finished)(tmp_path / "copy")
    assert copy.update() == {}
    assert len(pd.read_parquet(copy.workspace / "tables" / "features")) == 10


def test_caption_fix_retrains_only_the_captioner(built):
    built.edit("captions", "c0", "caption", "a red box slides")
    stages = ["ingest", "captions", "vocabulary", "audit", "train", "evaluate", "report"]
    expected = dict.fromkeys(stages, 1)
    assert computed(built.plan()) == expected
    assert built.update() == expected


def test_fix_to_a_test_caption_retrains_nothing(built):
    built.edit("captions", "c9", "caption", "a blue box slides")
    assert built.update() == {"ingest": 1, "captions": 1, "audit": 1, "evaluate": 1, "report": 1}


def test_label_fix_retrains_only_the_classifier(built):
    built.edit("clips", "c0", "label", "blue")
    stages = ["ingest", "balance", "audit", "train", "evaluate", "report"]
    assert built.update() == dict.fromkeys(stages, 1)


def test_corrections_file_fixes_without_extracting(built):
    (built.data / "fixes.csv").write_text(
        "action,target,value\ndrop,c2,\nlabel,c0,blue\ncaption,c1,a bleu box\nspell,bleu,blue\n"
    )
    built.configure({"data.corrections": "../data/fixes.csv"})
    assert not EXTRACTION & built.update().keys()
    workspace = built.open()
    assert "c2" not in set(workspace.table("features")["clip_id"])
    assert workspace.table("clips").set_index("clip_id")["label"]["c0"] == "blue"
    assert list(workspace.table("captions").query("clip_id == 'c1'")["text"]) == ["a blue box"]


def test_replaced_video_recomputes_one_clip_even_with_its_old_date(built):
    before = built.video("c3").stat()
    write_clip(built.video("c3"), "blue", seed=100)
    os.utime(built.video("c3"), ns=(before.st_atime_ns, before.st_mtime_ns))
    assert built.plan()["features"].reasons == {"video changed": 1}
    assert built.update("features") == dict.fromkeys(EXTRACTION, 1)
    assert sorted(pd.read_parquet(built.open().path("features"))["clip_id"]) == [
        f"c{n}" for n in range(10)
    ]


def test_added_video_leaves_the_other_shards_in_place(built):
    (shard,) = built.workspace.glob("store/shards/features/*.parquet")
    built.add_clip("new", seed=100)
    assert built.update("features") == {"ingest": 1} | dict.fromkeys(EXTRACTION, 1)
    assert (built.open().path("features") / shard.name).samefile(shard)


def test_renamed_clip_reuses_its_features(built):
    before = built.open().features("c4")
    built.edit("clips", "c4", "clip_id", "other")
    assert built.update("features") == {"ingest": 1}
    assert (built.open().features("other") == before).all()


def test_same_pictures_in_a_new_file_are_not_extracted_again(built):
    with built.video("c1").open("ab") as file:
        file.write(b"\0\0\0\x08free")
    assert built.update().keys() == {"download", "frames"}


def test_model_setting_retrains_that_model_alone(built):
    built.configure({"train.model.vote.dropout": 0.1})
    assert built.plan()["train"].reasons == {"train.dropout changed": 1}
    assert built.update() == {"train": 1, "evaluate": 1, "report": 1}


def test_settings_that_change_no_value_compute_nothing(built):
    built.configure({"device": "cpu", "workers": 3, "features.batch_size": 5})
    assert built.update() == {}


def test_vectors_count_by_content(built):
    write_vectors(built.data / "vectors.txt", ["a", "box", "red", "blue"])
    assert built.update().keys() == {"vocabulary", "train", "evaluate", "report"}


def test_earlier_settings_and_a_restored_list_are_free(built):
    clips = built.read("clips")
    built.write("clips", clips[1:])
    assert built.update("features") == {"ingest": 1}
    built.configure({"frames.count": 1})
    assert built.plan()["features"].reasons == {"frames.count changed": 9}
    assert built.update("features") == {"frames": 9, "features": 9}
    built.write("clips", clips)
    built.configure()
    assert built.update() == {}


def test_forced_stage_with_the_same_output_stops_there(built):
    assert built.update("frames", force=True) == {"frames": 10}
    assert built.update("train", force=True) == {"train": 2}
    assert built.update() == {}


def test_overrides_leave_the_workspaces_own_tables_alone(built):
    trial = {"frames.count": 1}
    with pytest.raises(InputError, match="has not run under these settings"):
        built.open(trial).table("features")
    built.run("features", overrides=trial)
    assert built.open(trial).features("c0").shape == (1, 4096)
    assert built.open().features("c0").shape == (2, 4096)
    assert built.open().outdated() == []


def test_outdated_table_stays_whole_and_says_so(built):
    built.add_clip("new", seed=100)
    with pytest.warns(OutdatedWarning, match="features"):
        assert len(built.open().table("features")) == 10
    assert "captions" not in built.open().outdated()
