import json

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from clipmill.engine.planner import plan_step
from clipmill.engine.request import Request
from clipmill.engine.stopping import StoppedError, stop_signal
from clipmill.models.catalogue import MODELS
from clipmill.models.words import SPECIAL, Words
from clipmill.storage.bundles import Bundles
from clipmill.storage.store import Store
from clipmill.storage.views import Views
from clipmill.tasks.train import loop
from clipmill.tasks.train.batches import Batches
from clipmill.tasks.train.examples import Examples
from clipmill.tasks.train.recipe import Recipe
from support.project import COLOURS, WORDS


def weights(project, job):
    store = Store(project.workspace)
    key = Views(store).record("train")["state"]["keys"][job]
    return load_file(Bundles(store, "train").folder(key) / "model.safetensors")


@pytest.mark.parametrize("count", [1, 4])
def test_every_model_trains_at_any_frame_count_and_predict_agrees(built, count):
    built.configure({"train.models": list(MODELS), "frames.count": count, "train.epochs": 1})
    built.run("evaluate")
    workspace = built.open()
    stored = workspace.table("predictions").query("clip_id == 'c8'").set_index(["model", "task"])
    for name, spec in MODELS.items():
        (answer,) = workspace.predict(built.video("c8"), models=[name])
        assert (answer["label"] is not None) == spec.classifies
        assert (answer["caption"] is not None) == spec.captions
        if spec.classifies:
            assert answer["label"] == stored["prediction"][name, "class"]
            assert answer["probability"] == pytest.approx(
                stored["probability"][name, "class"], 1e-3
            )
        if spec.captions:
            assert answer["caption"] == stored["prediction"][name, "caption"]


def test_models_learn_the_colour(built):
    built.configure({"train.epochs": 60, "train.learning_rate": 0.02, "train.dropout": 0})
    built.run("evaluate")
    test = built.open().table("predictions").query("split == 'test'").groupby("model")["prediction"]
    assert list(test.get_group("vote")) == ["red", "blue"]
    assert [set(COLOURS) & set(text.split()) for text in test.get_group("s2vt")] == [
        {"red"},
        {"blue"},
    ]


@pytest.mark.parametrize(
    ("labels", "captions", "trained"),
    [(True, False, {"vote"}), (False, True, {"s2vt", "multitask"}), (False, False, set())],
)
def test_dataset_trains_what_it_can(built, labels, captions, trained):
    if not labels:
        built.write("clips", built.read("clips").drop(columns="label"))
    absent = {} if captions else {"data.captions": None, "vocabulary.vectors": None}
    built.configure({"train.models": ["vote", "s2vt", "multitask"]} | absent)
    summary = built.run()
    assert {row["model"] for row in summary.scores} == trained
    assert any(note.startswith("Not trained") for note in summary.notes)
    assert len(built.open().table("features")) == 10


def test_dropped_class_leaves_only_the_class_loss(built):
    built.edit("clips", "c0", "label", "rare")
    built.edit("clips", "c8", "label", "rare")
    built.configure({"balance.min_clips": 2, "train.models": ["multitask"]})
    built.run("evaluate")
    classes = built.open().table("classes")
    assert dict(zip(classes["label"], classes["class_id"], strict=True)) == {
        "blue": 0,
        "rare": -1,
        "red": 1,
    }
    test = built.open().table("predictions").query("split == 'test'")
    assert test.groupby("task")["clip_id"].agg(list).to_dict() == {
        "caption": ["c8", "c9"],
        "class": ["c9"],
    }


@pytest.mark.parametrize(
    ("method", "total"), [("weights", 3), ("undersample", 2), ("oversample", 4)]
)
def test_balancing_evens_out_the_training_split_alone(built, method, total):
    built.edit("clips", "c0", "label", "blue")
    built.edit("clips", "c6", "label", "blue")
    built.configure({"balance.method": method, "train.models": ["vote"]})
    built.run("train")
    assert list(built.open().table("classes")["balanced"]) == [total, total]
    held_out = built.open().table("balance").query("split != 'train'")
    assert len(held_out) == 4
    assert (held_out[["weight", "copies"]] == 1).all(axis=None)


def test_vocabulary_has_only_training_words_with_vectors(built):
    built.edit("captions", "c0", "caption", "a red submarine")
    built.edit("captions", "c8", "caption", "a box slides")
    built.run("vocabulary")
    words = {"a", "red", "blue", "box", "moves", "the", "is"}
    assert set(built.open().table("vocabulary")["word"]) == words
    assert list(built.open().table("unknown_words")["word"]) == ["submarine"]


@pytest.mark.parametrize(("embedding", "same"), [("frozen", True), ("tuned", False)])
def test_only_a_frozen_embedding_keeps_the_vectors(built, embedding, same):
    built.configure({"train.embedding": embedding})
    built.run("train")
    vectors = torch.tensor(np.stack(built.open().table("vocabulary")["vector"]))
    learned = weights(built, "s2vt")["members.0.embedding.weight"][len(SPECIAL) :]
    assert torch.allclose(learned, vectors / vectors.square().mean().sqrt()) == same


def test_pretraining_is_a_job_whose_weights_start_the_captioner(built):
    (built.data / "images").mkdir()
    for number in range(4):
        Image.new("RGB", (40, 30), (60 * number, 0, 0)).save(built.data / f"images/{number}.jpg")
    coco = {
        "images": [{"id": n, "file_name": f"{n}.jpg"} for n in range(4)],
        "annotations": [{"id": n, "image_id": n, "caption": "A red box slides"} for n in range(4)],
    }
    (built.data / "coco.json").write_text(json.dumps(coco))
    settings = {"data.pretrain.captions": "../data/coco.json", "train.learning_rate": 1e-4}
    built.configure(settings | {"data.pretrain.images": "../data/images"})
    done = built.update()
    assert (done["features"], done["train"], done["evaluate"]) == (4, 3, 2)
    workspace = built.open()
    images = workspace.table("clips").query("pretrain")["clip_id"]
    assert workspace.frames(images.iloc[0]).shape == (1, 224, 224, 3)
    assert not workspace.table("predictions")["clip_id"].isin(images).any()
    assert "slides" in set(workspace.table("vocabulary")["word"])

    # A word that only images use has fallen by at most two small steps since pre-training.
    row = len(SPECIAL) + list(workspace.table("vocabulary")["word"]).index("slides")
    before, after = (
        weights(built, job)["members.0.output.bias"][row] for job in ("s2vt-pretrain", "s2vt")
    )
    assert 0 < before - after < 2.1e-4


@pytest.mark.parametrize("model", ["s2vt", "c3d"])
def test_resumed_training_equals_uninterrupted(built, tmp_path, monkeypatch, model):
    settings = {"train.models": [model], "train.epochs": 3, "train.batch_size": 3, "device": "cpu"}
    built.configure(settings)
    straight = built.copy(tmp_path / "straight")
    straight.run("train")

    save, steps = loop.Trainer._save, []
    with monkeypatch.context() as patch:
        patch.setattr(loop, "SAVE_SECONDS", 0)
        patch.setattr(loop.Trainer, "_save", lambda self: (save(self), stop_signal().set()))
        with pytest.raises(StoppedError):
            built.run("train")
    train = loop.Trainer._train
    monkeypatch.setattr(loop.Trainer, "_train", lambda *args: steps.append(1) or train(*args))
    built.run("train")

    assert len(steps) == 2
    torch.testing.assert_close(weights(built, model), weights(straight, model), rtol=0, atol=0)
    pd.testing.assert_frame_equal(built.open().table("history"), straight.open().table("history"))
    assert list(built.workspace.rglob("*.resume")) == []


def test_training_stops_early_and_keeps_the_best_epoch(built):
    built.edit("clips", "c6", "label", "blue")
    built.edit("clips", "c7", "label", "red")
    built.configure({"train.models": ["vote"], "train.epochs": 50, "train.patience": 2})
    built.run("train")
    history = built.open().table("history")
    assert list(history["kept"]) == [True, False, False]
    assert history["validate_loss"].is_monotonic_increasing


def test_a_captioner_is_not_stopped_before_it_has_learned_word_order(built):
    captions = built.read("captions")
    captions.loc[captions["clip_id"].isin(["c6", "c7"]), "caption"] = "moves is the a a a box the"
    built.write("captions", captions)
    built.configure({"train.models": ["s2vt"], "train.epochs": 90, "train.patience": 2})
    built.run("train")
    history = built.open().table("history").set_index("epoch")  # each is one step
    assert history["validate_loss"].idxmin() < 60 <= history["kept"].idxmax()


def test_epochs_draw_the_captions_that_agree():
    texts = ["a red box moves", "a red box slides", "the red box", "blue is", "moves", "is blue"]
    captions = pd.DataFrame({"clip_id": list("aaaabb"), "text": texts, "learned": True})
    clips = pd.DataFrame({"clip_id": ["a", "b"], "class_id": -1, "weight": 0.0, "copies": 0})
    words, recipe = Words(WORDS), Recipe(captions_per_clip=3)
    batches = Batches(Examples(clips, captions, []), np.zeros((2, 1)), words, recipe, "cpu")
    torch.manual_seed(0)
    (batch,) = batches.shuffled()
    assert set(map(words.decode, batch.targets.tolist())) == set(texts) - {"blue is"}


def test_training_captions_alone_decide_whether_only_english_is_learned(built):
    def speak_spanish(clips):
        captions = built.read("captions")
        spanish = "una caja se mueve por la pantalla y el hombre habla"
        captions.loc[captions["clip_id"].isin(clips), "caption"] = spanish
        built.write("captions", captions)
        built.run("train")
        return selection(built).examples("s2vt")

    # Spanish is a third of the training captions, and half of all that training reads.
    examples = speak_spanish(["c0", "c1", "c6", "c7"])
    for splits in ["train"], ["validate"], ["train", "validate"]:
        assert not examples.within(splits).learned_captions()["text"].str.contains("caja").any()
    examples = speak_spanish(["c2", "c3"])
    assert examples.within(["validate"]).learned_captions()["text"].str.contains("caja").sum() == 4


def selection(project):
    request = Request(project.workspace, ["train"])
    stages = request.create_stages()
    for stage in stages.values():
        plan_step(stage, request)
    return stages["train"].output.selection
