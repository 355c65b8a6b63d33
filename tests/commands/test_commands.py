import json
import os
import re

import pandas as pd
import pytest

from clipmill import Workspace
from support.commands import clipmill, clipmill_json
from support.project import computed, write_clip
from support.servers import serve


def test_demo_learns_and_a_second_run_computes_nothing(tmp_path):
    done = clipmill("demo", cwd=tmp_path)
    said = done.stdout
    assert "nanobind" not in done.stderr
    workspace = tmp_path / "clipmill-demo"
    assert "synthetic" in said
    assert str(workspace / "report.html") in said
    opened = Workspace(workspace)
    assert list(opened.table("failures")["clip_id"]) == ["removed"]
    assert len(opened.table("spelling")) > 5
    scores = opened.table("metrics").query("split == 'test' and metric in ('accuracy', 'cider')")
    assert set(scores["model"]) == {"vote", "lstm", "s2vt"}
    assert (scores["low"] > scores["baseline"]).all()
    assert computed(clipmill_json("run", workspace)["stages"]) == {}


def test_folder_of_videos_from_init_to_a_trial(tmp_path):
    for number in range(6):
        colour = ["red", "blue"][number % 2]
        write_clip(tmp_path / "videos" / colour / f"{number}.mp4", colour, number)
    clipmill("init", "ws", "--clips", "videos", "--set", "frames.count=1", cwd=tmp_path)
    again = clipmill("init", "ws", "--clips", "videos", cwd=tmp_path, status=2)
    assert "exists already" in again.stderr
    said = clipmill("run", tmp_path / "ws", "frames", "--limit", "4").stdout
    assert re.search(r"frames +4 +0 +0", said)
    assert len(Workspace(tmp_path / "ws", {"data.limit": 4}).table("frames")) == 4
    plan = clipmill_json("plan", tmp_path / "ws", "frames")["stages"]["frames"]
    assert (plan["computed"], plan["reused"]) == (2, 4)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "frames.cont=3"], "Did you mean frames.count?"),
        (["--set", "frames.count"], "is not KEY=VALUE"),
        (["framez"], "There is no stage 'framez'"),
        (["--set", "data.captions=absent.csv"], "data.captions: cannot read"),
    ],
)
def test_wrong_request_gets_one_line(built, arguments, message):
    done = clipmill("run", built.workspace, *arguments, "--json", status=2)
    (line,) = done.stderr.splitlines()
    assert message in line
    assert done.stdout == ""


def test_waiting_clips_exit_75(fresh):
    with serve(fresh.data) as site:
        site.outage = True
        fresh.write("clips", pd.DataFrame({"clip_id": ["c0"], "url": [site.url("c0.mp4")]}))
        assert clipmill_json("run", fresh.workspace, "frames", status=75)["waiting"] == 1


@pytest.mark.parametrize("command", ["--help", "plan", "status"])
def test_quick_commands_load_neither_torch_nor_prefect(finished, command):
    imports = clipmill(
        command, finished.workspace, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    loaded = {line.split("|")[-1].strip() for line in imports.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "prefect"}


def test_status_verify_and_gc(built):
    built.edit("clips", "c0", "label", "blue")
    stages = clipmill_json("status", built.workspace)["stages"]
    assert (stages["features"]["state"], stages["features"]["done"]) == ("current", 10)
    assert stages["train"]["state"] == "outdated"
    built.run()
    listed = clipmill_json("gc", built.workspace, "--keep-days", "0")
    assert listed["bytes"] > 0
    assert clipmill_json("gc", built.workspace, "--keep-days", "0", "--delete") == listed | {
        "deleted": True
    }
    assert "0 missing or damaged" in clipmill("verify", built.workspace).stdout
    next(built.workspace.glob("store/shards/frames/*.parquet")).unlink()
    assert "missing: " in clipmill("verify", built.workspace, status=1).stdout


def test_predict_takes_files_and_links_and_reports_bad_ones(finished):
    stored = finished.open().table("predictions").query("clip_id == 'c9'").set_index("model")
    with serve(finished.data / "videos") as site:
        videos = finished.video("c9"), site.url("c9.mp4"), finished.data / "vectors.txt"
        *good, bad = clipmill_json("predict", finished.workspace, *videos, status=2)
    expected = stored["prediction"]["vote"], stored["prediction"]["s2vt"]
    assert [(answer["label"], answer["caption"]) for answer in good] == [expected, expected]
    assert "error" in bad


def test_score_agrees_with_evaluate_without_java(finished, tmp_path):
    workspace, results = finished.open(), tmp_path / "results.json"
    rows = workspace.table("predictions").query("model == 's2vt' and split == 'test'").itertuples()
    results.write_text(json.dumps([{"image_id": r.clip_id, "caption": r.prediction} for r in rows]))
    references = finished.data / "captions.csv"
    scores = clipmill_json("score", results, "--references", references, env={"PATH": ""})
    stored = workspace.table("metrics").query("model == 's2vt' and split == 'test'")
    assert scores == pytest.approx(dict(zip(stored["metric"], stored["value"], strict=True)))


def test_sweep_changes_one_setting_and_leaves_the_workspace_as_it_was(built):
    summary = clipmill_json("sweep", built.workspace, "frames.count=1,2")
    assert {row["frames.count"] for row in summary["scores"]} == {"1", "2"}
    table = pd.read_csv(built.workspace / "sweeps" / "frames.count.csv")
    own = table[table["frames.count"] == 2]["value"]
    assert list(own) == pytest.approx(list(built.open().table("metrics")["value"]))
    assert "<svg" in (built.workspace / "sweeps" / "frames.count.svg").read_text()
    assert computed(built.plan()) == {}

    first = (built.workspace / "sweeps" / "frames.count.csv").read_bytes()
    clipmill("sweep", built.workspace, "frames.count=2")
    latest = pd.read_csv(built.workspace / "sweeps" / "frames.count.csv")
    assert set(latest["frames.count"]) == {2}
    assert (built.workspace / "sweeps" / "frames.count.1.csv").read_bytes() == first
    assert (built.workspace / "sweeps" / "frames.count.1.svg").exists()
