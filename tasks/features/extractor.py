"""From clips' frames to their features, for the pipeline and for `predict` alike."""

import pickle
import threading
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file

from clipmill.models.hardware import fast_dtype
from clipmill.models.vgg import Vgg16
from clipmill.storage.fingerprints import signature
from clipmill.tasks import progress
from clipmill.tasks.device import choose_device
from clipmill.tasks.errors import InputError
from clipmill.tasks.features.settings import FeatureSettings
from clipmill.tasks.features.weights import weights_file

Pixels = NDArray[np.uint8]
Layers = dict[str, NDArray[np.float16]]
_loading = threading.Lock()


class Extractor:
    """Threads may share one: they read and write side by side, and take turns on the device."""

    def __init__(self, network: Vgg16, device: torch.device, batch_size: int) -> None:
        self._network, self._device = network, device
        self._batch_size = batch_size
        self._turn = threading.Lock()
        # A batch takes many seconds on a CPU, which a cancelled run must not sit out.
        network.stem.register_forward_pre_hook(lambda *_: progress.check_stop())

    def extract(self, clips: Iterable[Pixels]) -> Iterator[Layers]:
        """Yield the features of each clip, holding one batch in memory at a time."""
        pictures: list[Pixels] = []
        positions: list[list[int]] = []  # for each clip, where its frames are in `pictures`
        for frames in clips:
            seen: dict[bytes, int] = {}
            positions.append([])
            for frame in frames:
                position = seen.setdefault(frame.tobytes(), len(pictures))
                if position == len(pictures):
                    pictures.append(frame)
                positions[-1].append(position)
            if len(pictures) >= self._batch_size:
                yield from self._finish(pictures, positions)
                pictures, positions = [], []
        if pictures:
            yield from self._finish(pictures, positions)

    def _finish(self, pictures: list[Pixels], positions: list[list[int]]) -> Iterator[Layers]:
        pixels = torch.from_numpy(np.stack(pictures))
        with self._turn:
            layers = self._forward(pixels)
        for clip in positions:
            yield {name: values[clip] for name, values in layers.items()}

    @torch.inference_mode()
    def _forward(self, pixels: torch.Tensor) -> Layers:
        # TF32 is no float32, and the first convolution needs all its bits.
        with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
            while True:
                # A batch closes once it is full, so it may be over by part of a clip.
                parts = pixels.tensor_split(max(len(pixels) // self._batch_size, 1))
                try:
                    results = [self._network(part.to(self._device)) for part in parts]
                except torch.OutOfMemoryError:
                    if self._batch_size == 1:
                        raise
                    self._batch_size //= 2
                else:
                    return {n: torch.cat([r[n] for r in results]).cpu().numpy() for n in results[0]}


def load_extractor(settings: FeatureSettings, device: str) -> Extractor:
    """Return the process's extractor, loading the network only the first time."""
    with _loading:
        path = weights_file(settings)
        return _load(path, signature(path), settings, choose_device(device))


@lru_cache(maxsize=1)
def _load(path: Path, _version: str, settings: FeatureSettings, device: torch.device) -> Extractor:
    dtype = fast_dtype(device, torch.float16) if settings.precision == "auto" else torch.float32
    try:
        if path.suffix == ".safetensors":
            weights = load_file(path)
        else:
            weights = torch.load(path, map_location="cpu", weights_only=True)
        network = Vgg16(weights, dtype, device)
    except (SafetensorError, pickle.UnpicklingError, EOFError, KeyError, RuntimeError) as error:
        raise InputError(
            f"features.weights: {path} does not hold VGG16's weights, torchvision's or timm's."
        ) from error
    return Extractor(network, device, settings.batch_size)
