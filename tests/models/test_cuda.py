"""Extraction, training and prediction on a real GPU. Weights are random, so nothing is fetched."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import deepcopy
from functools import cache

import numpy as np
import pytest
import timm
import torch
from plain_vgg import PlainVgg, random_weights
from torch.nn import functional

from clipmill.engine.errors import InputError
from clipmill.models.backbones.base import Options
from clipmill.models.backbones.vgg import Vgg16
from clipmill.models.backbones.zoo import Timm
from clipmill.models.catalogue import MODELS
from clipmill.models.ensemble import Ensemble
from clipmill.models.float32 import full_float32
from clipmill.models.layers import Part
from clipmill.models.network import Shape
from clipmill.models.words import Words
from clipmill.tasks.features.extractor import Extractor
from clipmill.tasks.train import loop
from clipmill.tasks.train.batches import Batch
from clipmill.tasks.train.recipe import Recipe

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")

GPU = torch.device("cuda")
BACKBONES = ["vgg16", "vit_base_patch32_clip_quickgelu_224.openai", "resnet50.a1_in1k"]
FRAME_SHAPES = {"embedding": (4096,), "pool5": (7, 7, 512), "pixels": (64, 64, 3)}
CLIPS, FRAMES, CLASSES, EPOCHS = 64, 15, 4, 4
WORDS = ["a", "moves", "slowly", *(f"thing{number}" for number in range(CLASSES))]


@cache
def weights_of(name):
    if name == "vgg16":
        return random_weights()
    torch.manual_seed(0)
    return timm.create_model(name, num_classes=0).state_dict()


@full_float32()
def extractor_for(name, precision="auto", weights=None):
    options = Options(name, weights or weights_of(name), precision, None, GPU)
    return Extractor((Vgg16 if name == "vgg16" else Timm)(options), GPU, 128)


@pytest.fixture(scope="module")
def frames():
    """Return 300 smooth pictures. The first three have almost no contrast."""
    noise = torch.rand(300, 3, 28, 28, generator=torch.Generator().manual_seed(0))
    pictures = 255 * functional.interpolate(noise, 224, mode="bilinear")
    pictures[:3] = 0.03 * pictures[:3] + torch.tensor([0, 120, 245]).view(3, 1, 1, 1)
    return pictures.byte().permute(0, 2, 3, 1).contiguous().numpy()


@torch.no_grad()
def float32_on_cpu(name, frames):
    if name == "vgg16":
        return PlainVgg("cpu", weights_of(name))(frames)
    network = timm.create_model(name, num_classes=0).eval()
    network.load_state_dict(weights_of(name))
    mean, std = (torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))
    return {name: network(((torch.tensor(frames) / 255 - mean) / std).permute(0, 3, 1, 2))}


def worst_error(found, expected):
    """Return the largest relative error of any frame in any layer."""
    errors = []
    for layer, values in expected.items():
        exact = torch.as_tensor(values).float().flatten(1)
        difference = torch.tensor(found[layer]).float().flatten(1) - exact
        errors.append(difference.norm(dim=1) / exact.norm(dim=1))
    return torch.cat(errors).max().item()


@pytest.mark.parametrize("name", BACKBONES)
@pytest.mark.parametrize(("precision", "limit"), [("auto", 5e-3), ("float32", 3e-4)])
def test_features_match_float32_on_the_cpu(frames, name, precision, limit):
    """Storing features as float16 causes an error of 0.0002 by itself."""
    (found,) = extractor_for(name, precision).extract([frames[:8]])
    error = worst_error(found, float32_on_cpu(name, frames[:8]))
    print(f"{name}, {precision}: relative error {error:.5f}")
    assert error < limit


@pytest.mark.parametrize("name", BACKBONES)
@pytest.mark.parametrize("precision", ["auto", "float32"])
def test_features_do_not_depend_on_the_batch_or_the_thread(frames, name, precision):
    extractor = extractor_for(name, precision)
    (together,) = extractor.extract([frames])
    parts = [slice(first, first + count) for first in (0, 37) for count in (1, 2, 15, 61, 120, 128)]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda part: next(extractor.extract([frames[part]])), parts)
    for part, layers in zip(parts, results, strict=True):
        for layer, values in layers.items():
            assert np.array_equal(values, together[layer][part]), (layer, part)


@contextmanager
def spare_gpu_memory(megabytes):
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + megabytes * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_threads_finish_in_smaller_batches_when_memory_runs_out(frames):
    extractor = extractor_for("vgg16")
    (expected,) = extractor.extract([frames[:120]])
    failures = torch.cuda.memory_stats()["num_ooms"]
    with spare_gpu_memory(300), ThreadPoolExecutor(16) as pool:
        results = list(pool.map(lambda _: next(extractor.extract([frames[:120]])), range(32)))
    assert torch.cuda.memory_stats()["num_ooms"] > failures
    assert max(worst_error(found, expected) for found in results) < 5e-3


def test_an_error_is_raised_when_not_even_one_frame_fits(frames):
    extractor = extractor_for("vgg16")
    large = frames[:1].repeat(40, axis=1).repeat(40, axis=2)
    with spare_gpu_memory(0), pytest.raises(torch.OutOfMemoryError):
        next(extractor.extract([large]))


@pytest.mark.parametrize("damage", [1e6, torch.nan])
def test_features_that_are_not_finite_are_refused(frames, damage):
    weights = dict(weights_of("vgg16"))
    weights["features.10.weight"] = damage * weights["features.10.weight"]
    with pytest.raises(InputError, match="not finite"):
        next(extractor_for("vgg16", weights=weights).extract([frames[:8]]))


class Batches(list):
    def shuffled(self):
        return (self[index] for index in torch.randperm(len(self)))


class Interrupted(Batches):
    """Stops training at the start of the third epoch."""

    epoch = 0

    def shuffled(self):
        self.epoch += 1
        if self.epoch == 3:
            raise InterruptedError
        return super().shuffled()


def prepared(name):
    """Return an untrained model, batches whose frames give away class and caption, and a recipe."""
    torch.manual_seed(0)
    spec, words = MODELS[name], Words(WORDS)
    recipe = Recipe(**spec.defaults | {"epochs": EPOCHS, "patience": EPOCHS})
    frame_shape, classes = FRAME_SHAPES[spec.reads[0]], torch.arange(CLIPS) % CLASSES
    signal = torch.rand(CLASSES, 1, *frame_shape)[classes] ** 4
    clips = 200 * signal + 50 * torch.rand(CLIPS, FRAMES, *frame_shape)
    clips = clips.byte() if spec.reads[0] == "pixels" else clips.half()
    batches = Batches()
    for own_clips, own_classes in zip(clips.split(8), classes.split(8), strict=True):
        texts = [f"a thing{n} moves{end}" for end in (" slowly", "", "", "") for n in own_classes]
        targets = torch.tensor([words.encode(text) for text in texts])
        tensors = own_clips, own_classes, torch.ones(8), targets, torch.arange(8).repeat(4)
        batches.append(Batch(*(tensor.to(GPU) for tensor in tensors)))
    sizes = CLASSES * spec.classifies, len(WORDS) * spec.captions, 50
    parts = [Part(frame_shape[-1], sparse=True)]
    shape = Shape(FRAMES, frame_shape, recipe.width, recipe.dropout, *sizes, parts, CLIPS)
    model = Ensemble(spec, shape).to(GPU)
    for network in model:
        network.calibrate(batch.frames for batch in batches)
        if spec.classifies:
            network.solve(batch[:3] for batch in batches)
    return model, batches, recipe


@pytest.mark.parametrize("name", MODELS)
def test_a_model_learns_and_then_predicts_as_on_the_cpu(name, tmp_path):
    model, batches, recipe = prepared(name)
    history = loop.Trainer(model, recipe, tmp_path / "resume").fit(name, batches, batches[:1])
    assert history[-1][0] < history[0][0]
    model, frames, classes = model.eval(), batches[0].frames, batches[0].classes
    on_cpu = deepcopy(model).cpu()
    with torch.inference_mode(), full_float32():
        if MODELS[name].classifies:
            probabilities = model.classify(frames)
            assert torch.equal(probabilities.argmax(1), classes)
            expected = on_cpu.classify(frames.cpu())
            torch.testing.assert_close(probabilities.cpu(), expected, atol=1e-4, rtol=0)
        if MODELS[name].captions:
            captions = model.caption(frames, 3, 16)
            assert [Words(WORDS).decode(c).split()[1] for c in captions] == [
                f"thing{number}" for number in classes
            ]
            assert captions == on_cpu.caption(frames.cpu(), 3, 16)


@pytest.mark.parametrize("name", MODELS)
def test_resumed_training_ends_with_the_same_weights(name, tmp_path, monkeypatch):
    def train(kind, resume_file):
        model, batches, recipe = prepared(name)
        history = loop.Trainer(model, recipe, resume_file).fit(name, kind(batches), batches[:1])
        return history, model.state_dict()

    expected_history, expected_weights = train(Batches, tmp_path / "uninterrupted")
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    with pytest.raises(InterruptedError):
        train(Interrupted, tmp_path / "interrupted")
    # Only two epochs are left, so this would be interrupted again if it started from the first.
    history, weights = train(Interrupted, tmp_path / "interrupted")
    assert history == expected_history
    torch.testing.assert_close(weights, expected_weights, atol=0, rtol=0)
