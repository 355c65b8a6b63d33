"""Bad clips, dead links, outages, lost drives and damaged checkpoints."""

import json
import shutil

import pandas as pd
import pytest

from clipmill.engine.errors import InputError
from clipmill.media.sampling import sample
from clipmill.storage.errors import WorkspaceError
from clipmill.tasks.download.hosts import forget_hosts
from support.servers import Fault, serve


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def site(fresh):
    """The project's clips behind links."""
    with serve(fresh.data / "videos") as server:
        clips = fresh.read("clips")
        clips["url"] = [server.url(f"{clip_id}.mp4") for clip_id in clips["clip_id"]]
        fresh.write("clips", clips.drop(columns="path"))
        yield server


def test_bad_clip_is_set_aside_and_scores_state_their_coverage(built):
    built.video("c9").write_bytes(b"")
    built.video("c2").unlink()
    summary = built.run()
    assert (summary.stages["download"]["failed"], summary.stages["frames"]["failed"]) == (1, 1)
    failures = built.open().table("failures")
    assert failures[["clip_id", "stage", "permanent"]].values.tolist() == [
        ["c2", "download", True],
        ["c9", "frames", True],
    ]
    test = built.open().table("metrics").query("split == 'test'")
    assert set(zip(test["scored"], test["listed"], strict=True)) == {(1, 2)}
    assert built.plan()["frames"].computed == 0
    assert built.plan(retry="all")["frames"].reasons == {"failed before": 1}


def test_dead_link_is_asked_once_and_downloads_match_local_files(fresh, site):
    fresh.video("c9").unlink()
    assert fresh.run("frames").waiting == 0
    local = sample(fresh.video("c0"), None, None, count=2, size=224)
    assert (fresh.open().frames("c0") == local.pixels).all()
    site.requests.clear()
    assert fresh.run("frames").stages["download"]["failed"] == 1
    assert site.requests == []


def test_outage_holds_training_back_and_recovery_fetches_only_what_is_missing(fresh, site):
    clips = fresh.read("clips")
    fresh.write("clips", clips[:8])
    fresh.run("download")
    fresh.write("clips", clips)
    site.outage = True
    summary = fresh.run()
    assert (summary.waiting, summary.held_back) == (2, ["train", "evaluate", "report"])
    assert len(fresh.open().table("features")) == 8
    assert list(fresh.open().table("failures")["permanent"]) == [False, False]

    site.outage = False
    site.requests.clear()
    summary = fresh.run()
    assert {request.path for request in site.requests} == {"/c8.mp4", "/c9.mp4"}
    assert (summary.waiting, summary.stages["train"]["computed"]) == (0, 2)
    assert fresh.open().table("failures").empty


def test_clip_stops_holding_the_rest_back_but_is_never_marked_dead(fresh, site):
    fresh.configure({"download.attempts": 2})
    clips = fresh.read("clips")
    fresh.write("clips", clips[:9])
    fresh.run("download")
    fresh.write("clips", clips)
    site.outage = True
    assert [fresh.run("download").waiting for _ in range(3)] == [1, 0, 0]
    site.outage = False
    assert fresh.run("download").stages["download"]["computed"] == 1


def test_clips_that_wait_behind_a_paused_host_keep_their_attempts(fresh, site):
    fresh.configure({"download.attempts": 1, "download.workers": 1})
    for _ in range(3):
        site.faults = [None, Fault(429, {"Retry-After": "3600"})]
        waiting = fresh.run("download").waiting
        forget_hosts()
    # Each run fetched one clip, and used up the attempt of the one that met the rate limit.
    assert (len(site.requests), waiting) == (6, 4)


@pytest.mark.parametrize("lost", ["*.json", "*.parquet"])
def test_download_whose_checkpoint_is_lost_is_not_fetched_again(fresh, site, lost):
    fresh.run("frames")
    for path in fresh.workspace.glob(f"store/shards/download/{lost}"):
        path.unlink()
    site.requests.clear()
    assert fresh.run("frames").stages["frames"]["reused"] == 10
    assert site.requests == []


def test_another_max_height_fetches_no_direct_link_again(fresh, site):
    fresh.run("download")
    site.requests.clear()
    assert fresh.run("download", overrides={"download.max_height": 720}).waiting == 0
    assert fresh.update("download") == {}
    assert site.requests == []


def test_total_outage_waits_and_publishes_no_empty_table(fresh, site):
    site.outage = True
    assert fresh.run().waiting == 10
    assert not (fresh.workspace / "tables" / "download").exists()


def test_failed_refetch_keeps_the_download(fresh, site):
    fresh.run("download")
    shutil.rmtree(fresh.data / "videos")
    counts = fresh.run("download", force=True).stages["download"]
    assert (counts["reused"], counts["failed"]) == (10, 0)
    assert fresh.run("frames").stages["frames"]["computed"] == 10


@pytest.mark.parametrize("as_folder", [False, True])
def test_vanished_folder_stops_the_run_and_costs_nothing_when_it_returns(built, as_folder):
    if as_folder:
        built.write("clips", built.read("clips").drop(columns="path"))
        built.configure({"data.videos": "../data/videos"})
    built.run()
    published = snapshot(built.workspace / "store" / "published")
    (built.data / "videos").rename(built.data / "away")
    (built.data / "videos").mkdir()
    with pytest.raises(InputError, match=r"vanished|no video"):
        built.run()
    assert snapshot(built.workspace / "store" / "published") == published
    (built.data / "away").rename(built.data / "videos")
    assert built.update() == {}


def test_run_says_when_clips_left_the_list_or_none_validates(built):
    built.write("clips", built.read("clips").query("clip_id != 'c6'"))
    built.video("c7").write_bytes(b"")
    left, *_, blind = built.run("train").notes
    assert left.startswith("1 of the last run's 10 clips are no longer listed")
    assert blind.startswith("No usable clip validates vote, s2vt")


def test_run_names_the_classes_that_a_split_cannot_score(built):
    assert built.run("balance").notes == []
    built.edit("clips", "c9", "label", "red")
    (note,) = built.run("balance").notes
    assert note == "Classes with no test clip, which its scores leave out: blue."


def test_no_usable_clip_stops_before_publishing(built):
    for clip_id in built.read("clips")["clip_id"]:
        built.video(clip_id).write_bytes(b"")
    with pytest.raises(InputError, match="No clip is usable after frames"):
        built.run()
    assert len(pd.read_parquet(built.workspace / "tables" / "frames")) == 10


@pytest.mark.parametrize(
    "harm", [lambda path: path.unlink(), lambda path: path.write_bytes(b"PAR1")]
)
@pytest.mark.parametrize(
    "pattern",
    [
        "shards/features/*.parquet",
        "shards/frames/*.json",
        "views/features-*/*.parquet",
        "bundles/train/*/model.safetensors",
        "published/main/features.json",
    ],
)
def test_damaged_checkpoint_is_repaired(built, finished, harm, pattern):
    harm(next((built.workspace / "store").glob(pattern)))
    built.update()
    built.assert_same_tables(finished)


@pytest.mark.parametrize("name", ["report.html", "tables/clips/mine.csv", "store/scratch/mine.txt"])
def test_users_files_in_the_workspace_are_never_written_over(fresh, name):
    (fresh.workspace / name).parent.mkdir(parents=True, exist_ok=True)
    (fresh.workspace / name).write_text("mine")
    for use in fresh.configure, fresh.run:
        with pytest.raises(WorkspaceError, match="holds something else"):
            use()
    assert (fresh.workspace / name).read_text() == "mine"


def test_deleting_the_store_starts_afresh(built):
    shutil.rmtree(built.workspace / "store")
    assert built.update("frames")["frames"] == 10


def test_newer_format_is_refused_untouched(built):
    (built.workspace / "store" / "format.json").write_text(json.dumps({"format": 99}))
    before = snapshot(built.workspace)
    for use in built.run, built.plan, built.open:
        with pytest.raises(WorkspaceError, match="format 99"):
            use()
    assert snapshot(built.workspace) == before


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("vocabulary.vectors", "absent.txt", "cannot read"),
        ("vocabulary.vectors", "../data/clips.csv", "not in GloVe's text format"),
        ("features.weights", "../data/clips.csv", "does not hold the weights of vgg16"),
        ("balance.classes", ["red", "green"], "no clip has the label 'green'"),
        ("device", "cuda:99", "there is no cuda:99"),
    ],
)
def test_wrong_setting_is_refused_before_long_work(fresh, setting, value, message):
    with pytest.raises(InputError, match=message):
        fresh.run(overrides={setting: value})
    assert not (fresh.workspace / "store" / "shards").exists()


def test_plan_counts_the_missing_videos_when_all_are_missing(fresh):
    for clip_id in fresh.read("clips")["clip_id"]:
        fresh.video(clip_id).unlink()
    plan = fresh.plan()
    assert plan["download"].failed == 10
    assert plan["audit"].reasons == {"no clip is usable yet": 2}
