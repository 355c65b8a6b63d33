"""Classifying by the names of classes, with the real CLIP."""

import numpy as np
import pytest
import torch

from clipmill import load_model
from clipmill.engine import settings_file
from clipmill.engine.errors import InputError
from clipmill.models.layers import Part
from clipmill.models.network import Shape
from clipmill.models.zero_shot import ZeroShot, as_words
from clipmill.tasks.ingest.settings import DataSettings
from support.project import CLIP_SETTINGS, COLOURS, computed, tiny_backbone, write_clip
from support.videos import write_mp4

ZERO_SHOT = CLIP_SETTINGS | {"train.models": ["zero-shot"], "data.captions": None}


def score(project, metric):
    metrics = project.open().table("metrics").query("model == 'zero-shot' and split == 'test'")
    return metrics.set_index("metric")["value"][metric]


def test_names_alone_give_predictions_an_export_and_timelines(project, tmp_path):
    project.write("clips", project.read("clips").drop(columns="label"))
    new = write_clip(project.data / "inbox" / "new.mp4", "blue", seed=70)
    project.configure(
        ZERO_SHOT | {"data.classes": list(COLOURS), "data.unlabelled": "../data/inbox"}
    )
    project.run()
    assert project.open().table("predict")["label"].tolist() == ["blue"]
    assert project.open().table("history").empty

    project.open().export(tmp_path / "model")
    frames = np.full((2, 18, 64, 64, 3), 128, np.uint8)
    frames[:, :, 8:56, 8:56] = np.array(list(COLOURS.values()))[:, None, None, None]
    film = write_mp4(tmp_path / "film.mp4", frames.reshape(-1, 64, 64, 3), fps=6)
    short, long = load_model(tmp_path / "model").predict(new, film)
    assert short["label"] == "blue"
    assert [span["label"] for span in long["timeline"]] == list(COLOURS)


def test_labels_that_only_test_clips_have_score_the_descriptions(project):
    clips = project.read("clips")
    project.write("clips", clips.assign(label=clips["label"].str.title()[clips["split"] == "test"]))
    described = {
        "red": "the colour red",
        "blue": ["the colour blue", "blue"],
        "st. bernard dog": "a dog",
    }
    project.configure(ZERO_SHOT | {f"data.classes.{n}": text for n, text in described.items()})
    project.run()
    assert score(project, "accuracy") == 1
    classes = project.open().table("class_metrics")["label"].tolist()
    assert classes == ["Blue", "Red", "st. bernard dog"]

    project.configure(ZERO_SHOT | {"data.classes": ["red", "green"]})
    summary = project.run("train")
    assert computed(summary.stages) == {"ingest": 1, "train": 1}
    assert any(note.endswith("data.classes lacks: Blue.") for note in summary.notes)


def test_it_takes_the_labels_as_names_beside_other_models_and_several_a_clip(project):
    clips = project.read("clips")
    project.write("clips", clips.drop(columns="label").assign(labels=clips["label"] + ";square"))
    project.configure(ZERO_SHOT | {"train.models": ["zero-shot", "kernel"]})
    project.run("evaluate")
    assert score(project, "map") == 1
    assert set(project.open().table("history")["model"]) == {"kernel"}
    assert set(project.open().table("learning_curve")["metric"]) == {"map"}


def test_the_learning_curve_runs_from_no_labels_to_the_trained_model(project):
    project.configure(ZERO_SHOT | {"train.models": ["zero-shot", "kernel", "vote"]})
    project.run()
    curves = dict(list(project.open().table("learning_curve").groupby("model")))
    assert {model: curve["clips"].tolist() for model, curve in curves.items()} == {
        "zero-shot": [0, 2, 4, 6],
        "kernel": [2, 4, 6],
    }
    scores = project.open().table("metrics").query("split == 'validate' and metric == 'accuracy'")
    for model, curve in curves.items():
        assert curve["value"].iloc[-1] == scores.set_index("model")["value"][model] == 1
    assert "Would more labels pay?" in (project.workspace / "report.html").read_text()


def test_what_it_lacks_is_named(project):
    project.write("clips", project.read("clips").drop(columns="label"))
    project.configure(ZERO_SHOT)
    assert any("two classes, in data.classes" in note for note in project.run("train").notes)
    project.configure(ZERO_SHOT | {"data.classes": list(COLOURS), "train.models": ["vote"]})
    assert any("Add zero-shot to train.models" in note for note in project.run("train").notes)
    project.configure(ZERO_SHOT | tiny_backbone(project.data / "tiny.safetensors"))
    with pytest.raises(InputError, match=r"needs a CLIP backbone\. Set features\.backbone"):
        project.plan()


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ("cat,dog", "from 2 to 2,000 classes"),
        (["cat"], "from 2 to 2,000 classes"),
        (["cat", " Cat"], "named twice"),
        (["cat", " "], "needs a name"),
        ({"cat": "a cat", "dog": []}, "must be text"),
        ({"cat": "a cat", "dog": 3}, "must be text"),
    ],
)
def test_wrong_classes_are_refused(tmp_path, classes, message):
    with pytest.raises(InputError, match=message):
        settings_file.check_new(tmp_path, {"data.clips": "a.csv", "data.classes": classes})


def test_names_become_words():
    assert DataSettings(clips="a.csv", classes=[1, 2]).classes == {"1": ["1"], "2": ["2"]}
    names = ["ApplyEyeMakeup", "high_jump", "an iPhone", "BBQ"]
    assert list(map(as_words, names)) == ["Apply Eye Makeup", "high jump", "an iPhone", "BBQ"]


def answers(names, labelled):
    """Classify ten rounds of three classes, which lie along three axes."""
    generator, truth = torch.Generator().manual_seed(0), torch.arange(90) % 3
    frames = torch.eye(16)[truth, None] + 0.1 * torch.randn(90, 1, 16, generator=generator) + 0.5
    shape = Shape(1, (16,), 64, 0, 3, parts=[Part(16, False)], clips=len(labelled), joint_width=16)
    network = ZeroShot(shape).eval()
    network.projection.copy_(torch.eye(16))
    network.names.copy_(names)
    if labelled:
        network.calibrate([frames[labelled]])
        network.solve([(frames[labelled], truth[labelled], torch.ones(len(labelled)))])
    return network.probabilities(network.encode(frames[60:])).argmax(1).tolist()


def test_labels_overrule_swapped_names_and_spare_a_class_that_has_none():
    swapped = 0.15 * torch.eye(16)[[1, 0, 2]]  # CLIP's cosines differ this little.
    assert answers(swapped, []) == [1, 0, 2] * 10
    assert answers(swapped, [n for n in range(60) if n % 3 < 2]) == [0, 1, 2] * 10


def test_one_label_a_class_corrects_a_name_that_suits_every_clip():
    names = 0.15 * torch.eye(3, 16)
    names[0] += 0.1
    assert answers(names, []) == [0] * 30
    assert answers(names, [0, 1, 2]) == [0, 1, 2] * 10
