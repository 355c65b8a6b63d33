import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
from plain_vgg import VGG16, PlainVgg
from torch.utils.data import DataLoader

from clipmill.models.backbones.base import Backbone
from clipmill.models.backbones.catalogue import BACKBONES
from clipmill.tasks.features import loaded, loading
from clipmill.tasks.features.extractor import Extractor
from clipmill.tasks.features.loading import load_extractor
from clipmill.tasks.features.sources import Source


@pytest.fixture(scope="module")
def plain():
    return PlainVgg()


def worst_cosine(ours, theirs):
    return torch.cosine_similarity(torch.tensor(ours).float().flatten(1), theirs.flatten(1)).min()


def extract(*clips, precision="auto"):
    return list(
        load_extractor(
            Source("vgg16", precision, None, VGG16), BACKBONES["vgg16"], "cpu", 128
        ).extract(clips)
    )


@pytest.mark.parametrize(("layer", "shape"), [("fc7", (2, 4096)), ("pool5", (2, 7, 7, 512))])
def test_stored_features_match_plain_float32(finished, plain, layer, shape):
    workspace = finished.open()
    stored = workspace.features("c3", layer)
    assert (stored.shape, stored.dtype) == (shape, np.float16)
    assert worst_cosine(stored, plain(workspace.frames("c3"))[layer]) >= 0.999
    table = pd.read_parquet(finished.workspace / "tables" / "features").set_index("clip_id")
    assert np.array_equal(table[layer]["c3"], stored.ravel())


def test_low_contrast_frames_match_plain_float32(finished, plain):
    picture = finished.open().frames("c0")[0]
    frames = np.array([ground + 0.03 * picture for ground in (0, 120, 245)]).astype(np.uint8)
    (ours,), theirs = extract(frames), plain(frames)
    assert min(worst_cosine(ours[layer], theirs[layer]) for layer in theirs) >= 0.999


def test_features_do_not_depend_on_the_batch(finished):
    workspace = finished.open()
    (alone,) = extract(workspace.frames("c5")[:1])
    together = extract(*map(workspace.frames, ["c4", "c5"]))
    assert np.array_equal(alone["fc7"][0], together[1]["fc7"][0])


def test_repeated_picture_is_computed_once_and_the_batch_halves_without_memory():
    sizes = []

    class Sums(Backbone):
        def trunk(self, pixels):
            return pixels.float().sum((1, 2))

        def layers(self, trunk):
            if len(trunk) > 1:
                raise torch.OutOfMemoryError
            sizes.append(len(trunk))
            return {"sums": trunk}

    frames = np.zeros((5, 4, 4, 3), np.uint8)
    frames[[1, 2], 3, 3] = 9
    (layers,) = Extractor(Sums(), torch.device("cpu"), 8).extract([frames[[0, 0, 1, 2]]])
    assert sizes == [1, 1]
    assert layers["sums"][:, 0].tolist() == [0, 0, 9, 9]


@pytest.mark.parametrize(("precision", "cosine"), [("float32", 0.999_99), ("int8", 0.99)])
def test_other_precisions_match_plain_float32_in_any_batch(finished, plain, precision, cosine):
    frames = np.concatenate([finished.open().frames(f"c{number}") for number in range(5)])
    frames[0] = 120 + 0.03 * frames[0]
    (ours,), theirs = extract(frames, precision=precision), plain(frames)
    assert min(worst_cosine(ours[layer], theirs[layer]) for layer in theirs) >= cosine
    (alone,) = extract(frames[3:4], precision=precision)
    assert np.array_equal(alone["pool5"][0], ours["pool5"][3])
    assert np.array_equal(alone["fc7"][0], ours["fc7"][3])


@pytest.mark.parametrize("instructions", ["AVX2", "AVX512_CORE_VNNI"])
def test_int8_is_right_on_older_processors(built, plain, monkeypatch, instructions):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", instructions)
    built.write("clips", built.read("clips").head(1))
    built.configure({"features.precision": "int8", "device": "cpu", "data.captions": None})
    script = (
        "import sys, pathlib, support.direct as d; d.run(pathlib.Path(sys.argv[1]), 'features')"
    )
    tests = Path(__file__).parents[1]
    subprocess.run([sys.executable, "-c", script, built.workspace], check=True, cwd=tests)
    workspace = built.open()
    for layer, theirs in plain(workspace.frames("c0")).items():
        assert worst_cosine(workspace.features("c0", layer), theirs) >= 0.99


@pytest.mark.parametrize(("precision", "warnings"), [("int8", 1), ("auto", 0)])
def test_a_run_says_when_int8_is_computed_as_auto(built, monkeypatch, precision, warnings):
    monkeypatch.setenv("ONEDNN_MAX_CPU_ISA", "AVX2")
    built.write("clips", built.read("clips").head(1))
    built.configure({"features.precision": precision, "device": "cpu", "data.captions": None})
    loaded.release()
    with mock.patch.object(loading.log, "warning") as warn:
        built.run("features")
    loaded.release()
    said = [call for call in warn.call_args_list if '"int8" is computed as "auto"' in call.args[0]]
    assert len(said) == warnings


def test_batches_and_dataset_give_the_stored_features(finished):
    workspace = finished.open()
    batches = list(workspace.batches("fc7", size=4))
    assert [ids for ids, _ in batches][1:] == [["c4", "c5", "c6", "c7"], ["c8", "c9"]]
    assert np.array_equal(batches[1][1][2], workspace.features("c6"))

    dataset = workspace.dataset("test")
    batch = next(iter(DataLoader(dataset, batch_size=2)))
    assert [dataset.classes[label] for label in batch["label"]] == ["red", "blue"]
    assert np.array_equal(batch["features"][1], workspace.features("c9"))
    captions = {item["caption"] for item in workspace.dataset("test", captions=True)}
    assert captions == {"a red box moves", "a blue box moves", "the box is red", "the box is blue"}


def test_extraction_leaves_later_threads_all_their_cores(finished):
    cores = torch.get_num_threads()
    extract(finished.open().frames("c0"))
    with ThreadPoolExecutor() as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == cores
