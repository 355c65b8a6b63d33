"""Comparing real runs, with a tiny backbone."""

import json
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from clipmill.cli import app
from clipmill.engine.errors import InputError
from clipmill.storage import garbage
from clipmill.storage.store import Store
from support.project import Project, tiny_backbone, write_clip

OPPOSITE = {"red": "blue", "blue": "red"}


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """Ten test clips are enough for a difference to be more than noise."""
    project = Project.create(tmp_path_factory.mktemp("compared"))
    for number in range(10, 18):
        project.add_clip(f"c{number}", number, list(OPPOSITE)[number % 2], "test")
    backbone = tiny_backbone(project.data / "weights.safetensors")
    learning = {"train.model.vote.epochs": 40, "train.model.vote.learning_rate": 0.1}
    project.configure(backbone | learning | {"features.weights": "../data/weights.safetensors"})
    project.run("evaluate")
    return project


@pytest.fixture
def project(first_run, tmp_path):
    return first_run.copy(tmp_path / "moved")


def said(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def by_metric(comparison):
    return {score.metric: score for score in comparison.scores}


def test_swapped_training_labels_are_worse_by_more_than_noise(project):
    clips = project.read("clips")
    learned = clips["split"] != "test"
    clips.loc[learned, "label"] = clips["label"].map(OPPOSITE)
    project.write("clips", clips)
    project.run("evaluate")
    project.run("evaluate")  # It changes nothing, so the run before it is passed over.
    found = project.open().compare()
    assert (found.before["run"], found.after["run"], found.settings) == (1, 3, [])
    assert found.data == {"relabelled": sorted(clips["clip_id"][learned])}
    scores = by_metric(found)
    assert (scores["accuracy"].reported_before, scores["accuracy"].reported_after) == (1, 0)
    assert (scores["accuracy"].before, scores["accuracy"].after) == (1, 0)
    assert scores["accuracy"].p_value == pytest.approx(2 / 2**10)
    assert (scores["accuracy"].verdict, scores["cider"].verdict) == ("worse", "same")
    assert said("compare", project.workspace).splitlines()[-1] == (
        "Against run 1, run 3 is worse in Accuracy of vote (-100.0), by more than noise."
    )
    assert by_metric(project.open().compare(3, 1))["accuracy"].verdict == "better"
    assert by_metric(project.open().compare(split="validate"))["accuracy"].verdict == "not tested"


def test_each_kind_of_data_change_is_named_and_changed_truth_is_left_out(project):
    project.add_clip("new", 30, split="test")
    project.write("clips", project.read("clips").query("clip_id != 'c10'"))
    project.edit("clips", "c11", "label", "red")
    project.edit("clips", "c12", "split", "validate")
    write_clip(project.video("c13"), "blue", 31)
    project.video("c14").unlink()
    project.edit("captions", "c8", "caption", "a box slides")
    project.write("captions", project.read("captions")[::-1])
    project.run("evaluate")
    found = json.loads(said("compare", project.workspace, 1, 2, "--json"))
    assert found["data"] == {
        "added": ["new"],
        "removed": ["c10"],
        "relabelled": ["c11"],
        "moved": ["c12"],
        "video_changed": ["c13"],
        "captions_changed": ["c8"],
        "set_aside": ["c14"],
    }
    scores = {row["metric"]: row for row in found["scores"]}
    assert (scores["accuracy"]["clips"], scores["accuracy"]["left_out"]) == (6, 1)
    assert (scores["cider"]["clips"], scores["cider"]["left_out"]) == (1, 1)
    assert scores["accuracy"]["reported_after"] < scores["accuracy"]["after"]
    assert scores["accuracy"]["difference"] == 0
    assert "Left out 1 test clip whose labels or captions changed" in found["notes"][0]


def test_a_trial_is_found_by_its_number_or_folder_and_keeps_no_password(project):
    changed = {"train.models": ["lstm", "s2vt"], "download.proxy": "http://me:hush@127.0.0.1:9"}
    summary = project.run("evaluate", overrides=changed)
    ((folder, stages),) = summary.trials.items()
    assert (summary.run, stages) == (2, ["train", "evaluate"])
    assert (Path(folder) / "tables" / "metrics").is_dir()
    workspace = project.open()
    assert list(workspace.runs()["trial"].fillna("")) == ["", Path(folder).name]
    assert 'train.models=["lstm", "s2vt"] download.proxy ' in said("runs", project.workspace)
    assert "hush" not in json.dumps(list(Store(project.workspace).history()))

    found = workspace.compare("main", folder)
    assert found == workspace.compare(1, 2)
    assert found.settings == [
        {"setting": "train.models", "before": ["vote", "s2vt"], "after": ["lstm", "s2vt"]}
    ]
    assert by_metric(found)["accuracy"].models == "vote to lstm"
    for score in found.scores:
        assert (score.before, score.after) == pytest.approx(
            (score.reported_before, score.reported_after)
        )


def test_pieces_are_compared_by_their_video_and_against_its_captions(project):
    for seed in (0, 1):
        cut = {"segment.by": "windows", "segment.seconds": 0.5, "train.seed": seed}
        project.run("evaluate", overrides=cut)
    scores = by_metric(project.open().compare(2, 3))
    assert (scores["accuracy"].clips, scores["accuracy"].sources) == (20, 10)
    assert (scores["cider"].clips, scores["cider"].sources) == (4, 2)
    assert scores["cider"].after == pytest.approx(scores["cider"].reported_after)

    found = project.open().compare(1, 2)
    assert {"setting": "segment.by", "before": "none", "after": "windows"} in found.settings
    assert {kind: len(ids) for kind, ids in found.data.items()} == {"added": 36, "removed": 18}
    assert {score.verdict for score in found.scores} == {"not tested"}
    assert "neither can be called better" in said("compare", project.workspace, 1, 2)


def test_several_labels_are_compared_on_the_classes_that_both_runs_have(project):
    clips = project.read("clips").rename(columns={"label": "labels"})
    clips["labels"] += ";box"
    project.write("clips", clips)
    project.run("evaluate")
    assert "accuracy" not in by_metric(project.open().compare())
    clips.loc[::3, "labels"] += ";any"
    project.write("clips", clips)
    project.run("evaluate")
    score = by_metric(project.open().compare())["map"]
    assert (score.clips, score.left_out, score.verdict) == (10, 0, "within noise")
    each = project.open().table("class_metrics").query("split == 'test' and label != 'any'")
    assert score.before == pytest.approx(score.reported_before)
    assert score.after == pytest.approx(each["average_precision"].mean())


def test_runs_that_cannot_be_compared_say_why(project):
    def refusal(*names, **options):
        with pytest.raises(InputError) as caught:
            project.open().compare(*names, **options)
        return str(caught.value)

    assert "All runs with scores have the same results" in refusal()
    assert "There is no run '7'" in refusal(1, 7)
    assert "Name two runs" in refusal(1)
    assert "Both have scores on test and validate" in refusal(1, 1, split="train")

    project.edit("clips", "c11", "label", "red")
    project.run("ingest")
    found = project.open().compare(1, 2)
    assert (found.data, found.settings, found.scores) == ({"relabelled": ["c11"]}, [], [])
    assert "no score in common" in found.verdict

    project.run("evaluate")
    store = Store(project.workspace)
    garbage.delete(garbage.garbage(store, 0, downloads=False))
    assert "of run 1 is gone, most likely freed by `clipmill gc`" in refusal()

    oldest = min(store.root.glob("runs/*.json"))
    record = json.loads(oldest.read_text())
    earlier = {key: record[key] for key in record.keys() - {"run", "trials", "settings", "tables"}}
    oldest.write_text(json.dumps(earlier))
    assert "Run 1 was made before clipmill recorded" in refusal(1, 3)
    assert "made before clipmill recorded" in refusal()

    shutil.rmtree(project.data)
    with pytest.raises(InputError):
        project.run("ingest")
    assert "Run 4 did not finish" in refusal(3, 4)
    assert list(project.open().runs()["run"]) == [1, 2, 3, 4]
