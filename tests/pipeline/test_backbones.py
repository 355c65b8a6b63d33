import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torchvision.transforms.functional import normalize, to_tensor

from clipmill import load_model
from clipmill.engine.errors import InputError
from clipmill.engine.request import Request
from clipmill.models.backbones.base import Options
from clipmill.models.backbones.vgg import Vgg16
from clipmill.models.backbones.zoo import Timm
from clipmill.models.catalogue import MODELS
from clipmill.tasks.features.sources import extractions
from clipmill.tasks.train.model import Model
from support.project import tiny_backbone

CLIP, DINO = "vit_base_patch32_clip_quickgelu_224.openai", "vit_small_patch14_dinov2.lvd142m"


def as_timm_would(project, frames):
    request = Request(project.workspace)
    (source,) = (e.source for e in extractions(request.settings.features, request.store).values())
    overlay = {"file": source.file(), "custom_load": False}
    model = timm.create_model(source.name, True, pretrained_cfg_overlay=overlay, num_classes=0)
    config = timm.data.resolve_model_data_config(model)
    resampling = Image.Resampling[config["interpolation"].upper()]
    images = [Image.fromarray(f).resize(config["input_size"][1:], resampling) for f in frames]
    batch = normalize(torch.stack(list(map(to_tensor, images))), config["mean"], config["std"])
    with torch.no_grad():
        return model.eval()(batch)


@pytest.mark.parametrize(("name", "width"), [(CLIP, 768), (DINO, 384), ("resnet50.a1_in1k", 2048)])
def test_a_timm_name_gives_timms_features(built, name, width):
    built.write("clips", built.read("clips").head(1))
    built.configure({"features.backbone": f"timm/{name}", "frames.count": 1})
    built.update("features")
    workspace = built.open()
    stored = workspace.features("c0", name)
    assert (stored.shape, stored.dtype) == ((1, width), np.float16)
    expected = as_timm_would(built, workspace.frames("c0"))
    # Pillow rounds its resized pictures to bytes, which the pipeline does not.
    cosine = 0.995 if name == DINO else 0.999
    assert torch.cosine_similarity(torch.tensor(stored).float(), expected).min() >= cosine
    assert np.array_equal(pd.read_parquet(workspace.path("features"))[name][0], stored.ravel())
    assert built.update("features") == {}


def test_a_transformer_gives_timms_float32_features_in_any_batch():
    model = timm.create_model("test_vit", num_classes=0).eval()
    network = Timm(Options("test_vit", model.state_dict(), "float32", None, torch.device("cpu")))
    pixels = torch.randint(256, (5, 160, 160, 3), dtype=torch.uint8)
    with torch.no_grad():
        together = network.trunk(pixels)
        torch.testing.assert_close(together, model(network.normalise(pixels)), atol=1e-4, rtol=0)
        assert torch.equal(network.trunk(pixels[2:4]), together[2:4])


def test_a_second_backbone_is_added_without_computing_the_first_again(built, monkeypatch):
    before, tiny = built.open().features("c3"), tiny_backbone(built.data / "tiny.safetensors")
    built.configure(tiny | {"features.backbone": ["test_resnet", "vgg16"]})
    with monkeypatch.context() as patch:
        patch.setattr(Vgg16, "trunk", None)
        done = built.update()
    assert done.keys() == {"features", "audit", "train", "evaluate", "report"}
    workspace = built.open()
    own = workspace.features("c3", "test_resnet")
    assert np.array_equal(workspace.features("c3"), np.hstack([own, before]))
    assert workspace.features("c3", "pool5").shape == (2, 7, 7, 512)
    stored = workspace.table("predictions").query("clip_id == 'c8'").set_index("model")
    (answer,) = workspace.predict(built.video("c8"))
    assert (answer["label"], answer["caption"]) == tuple(stored["prediction"][["vote", "s2vt"]])


def test_other_weights_are_extracted_again(built):
    built.configure(tiny_backbone(built.data / "tiny.safetensors"))
    built.run("features")
    before = built.open().features("c0")
    tiny_backbone(built.data / "tiny.safetensors", seed=1)
    assert built.update("features") == {"features": 10}
    assert not np.array_equal(built.open().features("c0"), before)


def test_the_input_size_can_be_changed(built):
    built.configure(tiny_backbone(built.data / "v.safetensors", "test_vit") | {"features.size": 64})
    built.run("features")
    assert built.open().features("c0").shape == (2, 64)


def test_plan_refuses_a_mistyped_backbone(fresh):
    with pytest.raises(InputError, match="Did you mean resnet18"):
        fresh.plan(overrides={"features.backbone": "resnet18.a1_in1"})


def test_a_model_without_its_layer_stops_the_run_before_extraction(fresh):
    tiny = tiny_backbone(fresh.data / "tiny.safetensors")
    fresh.configure(tiny | {"train.models": ["vote", "tfp"]})
    for attempt in fresh.plan, fresh.run:
        with pytest.raises(InputError, match="tfp model reads pool5, a layer that test_resnet"):
            attempt()
    assert not (fresh.workspace / "store" / "shards").exists()
    fresh.configure(tiny | {"train.models": None})
    assert {row["model"] for row in fresh.run("evaluate").scores} == {"vote", "lstm", "s2vt"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"features.backbone": "resnet5O"}, "no model 'resnet5o'. Did you mean"),
        ({"features.backbone": "resnet50.nowhere"}, "no model 'resnet50.nowhere'"),
        ({"features.backbone": "test_vit"}, "does not hold the weights of test_vit"),
        ({"features.backbone": "resnet18"}, "does not hold the weights of resnet18"),
        ({"features.backbone": ["vgg16", "VGG16"]}, "named twice"),
        ({"features.precision": "int8"}, 'test_resnet has no features.precision "int8"'),
    ],
)
def test_a_wrong_backbone_is_refused(built, changes, message):
    with pytest.raises(InputError, match=message):
        built.run(overrides=tiny_backbone(built.data / "tiny.safetensors") | changes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights.pop("bn1.weight"), "bn1.weight is absent"),
        (lambda weights: weights.update({"layer1.7.bn1.bias": torch.ones(1)}), "has no layer1.7"),
    ],
)
def test_weights_that_fit_only_in_part_are_refused(built, change, message):
    built.configure(tiny_backbone(path := built.data / "tiny.safetensors"))
    weights = {name: values.clone() for name, values in load_file(path).items()}
    change(weights)
    save_file(weights, path)
    with pytest.raises(InputError, match=message):
        built.run()


def test_the_best_preset_takes_hints_from_clips_text_encoder_and_exports(built, tmp_path):
    built.configure({"preset": "best", "train.models": None, "features.backbone": CLIP})
    assert {row["model"] for row in built.run().scores} == {"kernel", "gated"}
    workspace = built.open()
    workspace.export(tmp_path / "model")
    predictor = load_model(tmp_path / "model")
    stored = workspace.table("predictions").query("clip_id == 'c9'").set_index("model")
    (answer,) = predictor.predict(built.video("c9"))
    assert (answer["label"], answer["caption"]) == tuple(stored["prediction"][["kernel", "gated"]])

    model = Model.load(tmp_path / "model" / "gated", MODELS["gated"], torch.device("cpu"))
    frames = torch.tensor(np.stack([workspace.features("c8"), workspace.features("c9")]))
    matches = model.network.hints.scale(frames).mean(1) @ model.network.hints.directions.float().T
    red, blue = matches[:, [model.card.words.index("red"), model.card.words.index("blue")]].T
    assert (red > blue).tolist() == [True, False]


def test_features_that_are_not_finite_are_never_stored(built):
    built.configure(tiny_backbone(file := built.data / "tiny.safetensors"))
    weights = {name: values.clone() for name, values in load_file(file).items()}
    weights["bn1.bias"].fill_(1e9)
    save_file(weights, file)
    with pytest.raises(InputError, match="not finite"):
        built.run("features")
