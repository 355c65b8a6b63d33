"""The examples in docs/extending.md, registered as it says."""

import own_backbone
import own_model
import own_stage
import pytest
import torch
from safetensors.torch import save_file

from clipmill.engine.registry import STAGES
from clipmill.models.backbones.catalogue import BACKBONES
from clipmill.models.catalogue import MODELS
from support.project import write_clip


def test_own_model(built, monkeypatch):
    monkeypatch.setitem(MODELS, "strongest", own_model.SPEC)
    built.configure({"train.models": ["strongest"], "train.epochs": 20})
    assert [(row["model"], row["score"]) for row in built.run().scores] == [("strongest", "100.0")]
    assert built.open().predict(built.video("c9"))[0]["label"] == "blue"


def test_own_backbone(built, monkeypatch):
    monkeypatch.setitem(BACKBONES, "palette", own_backbone.SPEC)
    save_file({"mix": torch.eye(48, 16)}, built.data / "mix.safetensors")
    built.configure({"features.backbone": "palette", "features.weights": "../data/mix.safetensors"})
    assert {row["model"] for row in built.run().scores} == {"vote", "s2vt"}
    workspace = built.open()
    grid, corner = workspace.features("c0", "grid"), workspace.frames("c0")[0, :56, :56]
    assert grid[0, 0, 0] == pytest.approx(corner.mean((0, 1)) / 255, abs=0.001)
    assert workspace.features("c0").shape == (2, 16)


def test_own_stage(built, monkeypatch):
    monkeypatch.setitem(STAGES, "brightness", own_stage.Brightness())
    assert built.update("brightness") == {"brightness": 10}
    write_clip(built.video("c3"), "blue", seed=99)
    assert built.update("brightness") == {"download": 1, "frames": 1, "brightness": 1}
    workspace = built.open()
    means = workspace.table("brightness").set_index("clip_id")["mean"]
    assert means["c3"] == workspace.frames("c3").mean()
