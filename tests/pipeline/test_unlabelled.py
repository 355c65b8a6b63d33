"""The clips of `data.unlabelled`, and their `predict` table."""

import shutil
import time

import pandas as pd
import pytest

from clipmill.engine.errors import InputError
from clipmill.tasks.download import arrivals
from support.project import Project, computed, tiny_backbone, write_clip
from support.servers import serve


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(arrivals, "QUIET_SECONDS", 0)


def configure(project, changes=None):
    backbone = tiny_backbone(project.root / "tiny.safetensors")
    settings = {"frames.size": 64, "data.unlabelled": "../data/new"}
    project.configure(backbone | settings | (changes or {}))


def add_files(project, *names):
    return [write_clip(project.data / "new" / f"{n}.mp4", "blue", sum(n.encode())) for n in names]


@pytest.fixture(scope="module")
def watching_once(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("watching"))
    (project.data / "new").mkdir()
    configure(project)
    project.run()
    return project


@pytest.fixture
def watching(watching_once, tmp_path):
    """A trained project with an empty folder of unlabelled clips."""
    return watching_once.copy(tmp_path / "watching")


def test_new_files_cost_their_features_and_predictions_alone(watching):
    files = add_files(watching, *"abcdefghij")
    each = dict.fromkeys(["download", "frames", "features", "predict"], 10)
    assert computed(watching.plan("predict")) == {"ingest": 1, **each}
    assert watching.update() == {"ingest": 1, **each}
    assert watching.update() == {}
    workspace = watching.open()
    table = workspace.table("predict")
    assert list(table["clip_id"]) == list("abcdefghij")
    for row, answer in zip(table.itertuples(), workspace.predict(*files), strict=True):
        assert (row.label, row.caption) == (answer["label"], answer["caption"])
        assert (
            row.probability == max(row.probabilities) == pytest.approx(answer["probability"], 1e-4)
        )
    assert len(workspace.dataset("unlabelled")) == 10
    assert len(workspace.dataset("train")) == 6


def test_a_new_model_predicts_again_from_stored_features(watching):
    add_files(watching, "a", "b")
    watching.run("predict")
    configure(watching, {"train.seed": 1})
    assert watching.update("predict") == {"train": 2, "evaluate": 2, "predict": 2}


def test_a_copy_or_namesake_of_a_listed_clip_changes_no_score(watching):
    add_files(watching, "c1")
    shutil.copy(watching.video("c0"), watching.data / "new" / "copy.mp4")
    configure(watching, {"data.unlabelled": ["../data/new", "../data/videos"]})
    assert not watching.update().keys() & {"balance", "train", "evaluate", "audit"}
    assert list(watching.open().table("predict")["clip_id"]) == ["copy", "new/c1"]


def test_a_file_that_is_being_copied_waits_for_the_next_run(watching, monkeypatch):
    _, growing = add_files(watching, "done", "growing")
    content = growing.read_bytes()
    growing.write_bytes(content[:100])
    with monkeypatch.context() as patch:
        patch.setattr(arrivals, "QUIET_SECONDS", 3600)
        clock = {"time": time.time, "sleep": lambda _: growing.write_bytes(content)}
        patch.setattr(arrivals, "time", type("Clock", (), clock))
        summary = watching.run()
    assert summary.waiting == 0
    assert summary.set_aside == ["Set aside growing: the file is still being written."]
    workspace = watching.open()
    failures = workspace.table("failures")[["clip_id", "reason", "permanent"]]
    assert failures.values.tolist() == [["growing", "the file is still being written", False]]
    assert watching.update()["predict"] == 1
    assert list(watching.open().table("predict")["clip_id"]) == ["done", "growing"]


def test_a_list_may_have_windows_and_links_and_a_failing_one_holds_nothing_back(watching):
    add_files(watching, "a")
    with serve(watching.data) as gone:
        dead = gone.url("new/a.mp4")
    with serve(watching.data) as site:
        paths = {
            "dead": dead,
            "part": "new/a.mp4",
            "signed": site.url("new/a.mp4") + "?token=secret",
        }
        rows = pd.DataFrame(
            {"clip_id": list(paths), "path": paths.values(), "start": 0, "end": 0.5}
        )
        watching.write("later", rows)
        configure(watching, {"data.unlabelled": "../data/later.csv"})
        assert not watching.run().held_back
    assert list(watching.open().table("predict")["clip_id"]) == ["part", "signed"]


def test_unlabelled_recordings_are_cut_like_the_others(watching):
    configure(watching, {"segment.by": "windows", "segment.seconds": 0.5, "train.models": "vote"})
    watching.run()
    add_files(watching, "a")
    assert "train" not in computed(watching.plan())
    done = computed(watching.run().stages)
    assert done == {
        "ingest": 1,
        "download": 1,
        "segment": 1,
        "frames": 2,
        "features": 2,
        "predict": 2,
    }
    rows = watching.open().table("predict").merge(watching.open().table("clips"), on="clip_id")
    assert rows[["cut_from", "start", "split"]].values.tolist() == [
        ["a", 0, "unlabelled"],
        ["a", 0.5, "unlabelled"],
    ]


def test_without_the_setting_the_stage_is_idle_and_its_table_goes(watching):
    add_files(watching, "a")
    watching.run()
    configure(watching, {"data.unlabelled": None})
    assert list(watching.run("features", "predict").stages) == [
        "ingest",
        "download",
        "frames",
        "features",
    ]
    assert not (watching.workspace / "tables" / "predict").exists()
    assert "The settings ask nothing of predict." in watching.run("predict").notes
    with pytest.raises(InputError, match="the settings ask nothing of predict"):
        watching.open().table("predict")
