from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from plain_vgg import PlainVgg
from safetensors.torch import load_file
from torch.utils.data import DataLoader

from clipmill.models.vgg import Vgg16
from clipmill.tasks.features.extractor import Extractor, load_extractor
from clipmill.tasks.features.settings import FeatureSettings
from clipmill.tasks.features.weights import VGG16


@pytest.fixture(scope="module")
def plain():
    return PlainVgg()


def worst_cosine(ours, theirs):
    return torch.cosine_similarity(torch.tensor(ours).float().flatten(1), theirs.flatten(1)).min()


def extract(*clips):
    return list(load_extractor(FeatureSettings(), "auto").extract(clips))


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
    (alone,) = load_extractor(FeatureSettings(), "cpu").extract([workspace.frames("c5")[:1]])
    together = load_extractor(FeatureSettings(), "cpu").extract(map(workspace.frames, ["c4", "c5"]))
    assert np.array_equal(alone["fc7"][0], list(together)[1]["fc7"][0])


def test_repeated_picture_is_computed_once_and_the_batch_halves_without_memory(finished):
    network, sizes = Vgg16(load_file(VGG16.fetch()), torch.float32, torch.device("cpu")), []

    def small_memory(_, inputs):
        if len(inputs[0]) > 1:
            raise torch.OutOfMemoryError
        sizes.append(len(inputs[0]))

    network.register_forward_pre_hook(small_memory)
    frames = finished.open().frames("c0")[[0, 1, 0, 0, 1]]
    (layers,) = Extractor(network, torch.device("cpu"), 8).extract([frames])
    assert sizes == [1, 1]
    assert np.array_equal(layers["fc7"], layers["fc7"][[0, 1, 0, 0, 1]])
    assert not np.array_equal(layers["fc7"][0], layers["fc7"][1])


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
