"""The code that a GPU runs, on a fake one."""

import numpy as np
import pytest
import torch
from plain_vgg import VGG16, PlainVgg
from safetensors.torch import save_file

from clipmill import load_model
from clipmill.models.backbones.catalogue import BACKBONES
from clipmill.models.catalogue import MODELS
from clipmill.models.layers import Part
from clipmill.models.logit_bias import ClipLogitBias
from clipmill.models.network import Shape
from clipmill.tasks.features import loaded, loading
from clipmill.tasks.features.sources import Source
from clipmill.tasks.train import loop
from support.fake_gpu import GPU, fake_gpu
from support.project import EXAMPLES, tiny_backbone


@pytest.fixture
def gpu():
    torch.set_float32_matmul_precision("high")  # A program that uses clipmill may allow TF32.
    with fake_gpu() as device:
        yield device
    torch.set_float32_matmul_precision("highest")
    loaded.release()


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda there: there + torch.ones(3), "two devices"),
        (lambda there: torch.cat([there[1:] * 2, torch.ones(3)]), "two devices"),
        (lambda there: torch.nn.Linear(3, 1)(there), "two devices"),
        (lambda there: torch.ones(3)[there.long()], "two devices"),
        (lambda there: there.exp().numpy(), "to numpy"),
        (lambda there: np.asarray(there), "to numpy"),
    ],
)
def test_the_fake_gpu_refuses_what_a_real_one_does(gpu, mistake, message):
    there = torch.ones(3).to(GPU)
    with pytest.raises((RuntimeError, TypeError), match=message):
        mistake(there)
    assert there.cpu().numpy().tolist() == [1, 1, 1]


@pytest.fixture(scope="module")
def reference():
    """Return a frame and its features in plain float32."""
    blocks = np.random.default_rng(0).integers(256, size=(1, 7, 7, 3), dtype=np.uint8)
    frames = blocks.repeat(32, 1).repeat(32, 2)
    return frames, PlainVgg()(frames)


@pytest.mark.parametrize(("precision", "cosine"), [("float32", 0.999_99), ("int8", 0.999)])
def test_vgg16_matches_plain_float32(reference, gpu, precision, cosine):
    frames, expected = reference
    extractor = loading.load_extractor(
        Source("vgg16", precision, None, VGG16), BACKBONES["vgg16"], "auto", 8
    )
    (ours,) = extractor.extract([frames])
    assert (gpu.calls["conv2d"], gpu.calls["linear"], gpu.in_tf32) == (13, 2, set())
    for layer, theirs in expected.items():
        found = torch.tensor(ours[layer]).float().flatten(1)
        assert torch.cosine_similarity(found, theirs.flatten(1)) >= cosine


@pytest.mark.parametrize("backbone", ["test_resnet", "test_vit"])
def test_a_timm_backbone_gives_the_features_that_it_gives_on_a_cpu(fresh, gpu, backbone):
    settings = tiny_backbone(fresh.data / "tiny.safetensors", backbone)
    fresh.configure(settings)
    other = fresh.copy(fresh.root.with_name("other"))
    other.configure(settings | {"device": "cpu", "features.precision": "float32"})
    other.run("features")
    assert not gpu.calls
    fresh.run("features")
    assert gpu.calls["conv2d"] and not gpu.in_tf32
    ours, theirs = (torch.tensor(p.open().features("c0")).float() for p in (fresh, other))
    assert torch.cosine_similarity(ours, theirs).min() >= 0.999


@pytest.mark.parametrize("model", MODELS)
def test_a_model_trains_and_answers_as_on_a_cpu(fresh, gpu, model, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    # A tiny backbone's grid stands in for VGG16's pool5.
    plugin = tmp_path / "palette.py"
    source = (EXAMPLES / "own_backbone.py").read_text().replace('"grid"', '"pool5"')
    plugin.write_text(source)
    save_file({"mix": torch.eye(48, 16)}, weights := tmp_path / "palette.safetensors")
    backbone = {"features.backbone": "palette", "features.weights": str(weights)}
    backbone["plugins"] = str(plugin)
    decoding = {"evaluate.beam": 2, "evaluate.samples": 4}
    fresh.configure(backbone | decoding | {"train.models": [model], "train.epochs": 1})
    fresh.run("train")
    assert gpu.calls["backward"] and gpu.calls["_fused_adamw_"]

    gpu.in_tf32.clear()
    assert {row["model"] for row in fresh.run("evaluate").scores} == {model}
    fresh.open().export(tmp_path / "export")
    (theirs,) = load_model(tmp_path / "export", device="cpu", plugins=plugin).predict(
        fresh.video("c8")
    )
    gpu.calls.clear()
    (ours,) = load_model(tmp_path / "export", plugins=plugin).predict(fresh.video("c8"))
    assert gpu.calls["linear"] and not gpu.in_tf32
    assert bool(gpu.calls["topk"]) == MODELS[model].captions
    assert (ours["label"], ours["caption"]) == (theirs["label"], theirs["caption"])
    assert ours["probability"] == pytest.approx(theirs["probability"], abs=0.01)


def test_hints_are_those_of_a_cpu(gpu):
    shape = Shape(2, (8,), 16, 0, words=5, parts=[Part(8, sparse=False)])
    directions, frames, counts = torch.randn(5, 8), torch.randn(6, 2, 8), torch.arange(9) ** 4

    def hints(device):
        fitted = ClipLogitBias(shape).to(device)
        fitted.fit(directions, [frames.to(device)], counts)
        return fitted(frames.to(device))

    assert hints(GPU).is_cuda
    torch.testing.assert_close(hints(GPU).cpu(), hints("cpu"))
