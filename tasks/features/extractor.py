"""From clips' frames to their features, for the pipeline and for `predict` alike.

It imports neither Prefect nor the settings, so it runs on a machine with little more than torch.
"""

import os
import threading
from collections.abc import Iterable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from clipmill.engine import progress
from clipmill.engine.errors import InputError
from clipmill.models.backbones.base import Backbone
from clipmill.models.backbones.cores import on_each_core
from clipmill.models.float32 import full_float32

Pixels = NDArray[np.uint8]
Layers = dict[str, NDArray[np.float16]]
_turn = threading.Lock()


def feeders(device: torch.device) -> int:
    """Return how many threads should read and write shards around a device."""
    return min(16 if device.type == "cuda" else 2, os.cpu_count() or 1)


class Extractor:
    """Threads may share one: they read, copy and write side by side, and take turns to compute."""

    def __init__(self, network: Backbone, device: torch.device, batch_size: int) -> None:
        self._network, self._device, self._batch_size = network, device, batch_size

    def extract(self, clips: Iterable[Pixels]) -> Iterator[Layers]:
        """Yield the features of each clip, holding one batch in memory at a time."""
        pictures: list[Pixels] = []
        positions: list[list[int]] = []  # for each clip, where its frames are in `pictures`
        for frames in clips:
            if pictures and len(pictures) + len(frames) > self._batch_size:
                yield from self._finish(pictures, positions)
                pictures, positions = [], []
            positions.append(_add_distinct(frames, pictures))
        if pictures:
            yield from self._finish(pictures, positions)

    @torch.inference_mode()
    def _finish(self, pictures: list[Pixels], positions: list[list[int]]) -> list[Layers]:
        on_gpu, shape = self._device.type == "cuda", (len(pictures), *pictures[0].shape)
        pixels = torch.empty(shape, dtype=torch.uint8, pin_memory=on_gpu)
        np.stack(pictures, out=pixels.numpy())
        if on_gpu:
            layers = self._on_gpu(pixels)
        else:
            with _turn:
                layers = self._forward(pixels)
        # A maximum is infinite or NaN if any value is, and takes far less time to find.
        if not all(values.abs().max().isfinite() for values in layers.values()):
            raise InputError(
                "The backbone gives features that are not finite in 16 bits. Check its weights."
            )
        return [{name: v.numpy()[clip] for name, v in layers.items()} for clip in positions]

    def _on_gpu(self, pixels: Tensor) -> dict[str, Tensor]:
        """Copy on a stream of this batch's own, so that the GPU computes another meanwhile."""
        copying = torch.cuda.Stream(self._device)
        with torch.cuda.stream(copying):
            pixels = pixels.to(self._device)
        with _turn:
            layers = self._forward(pixels)
            copying.wait_stream(torch.cuda.current_stream(self._device))
        with torch.cuda.stream(copying):
            return {name: values.cpu() for name, values in layers.items()}

    @full_float32()
    def _forward(self, pixels: Tensor) -> dict[str, Tensor]:
        while True:
            try:
                results = [self._layers(part) for part in pixels.split(self._batch_size)]
            except torch.OutOfMemoryError:
                if self._batch_size == 1:
                    raise
                self._batch_size //= 2
            else:
                return {name: torch.cat([r[name] for r in results]) for name in results[0]}

    def _layers(self, pixels: Tensor) -> dict[str, Tensor]:
        if pixels.is_cuda:
            trunk = self._trunk(pixels)
        else:
            trunk = on_each_core(self._trunk, pixels, self._network.frames_per_core)
        return {name: values.half() for name, values in self._network.layers(trunk).items()}

    def _trunk(self, pixels: Tensor) -> Tensor:
        progress.check_stop()  # a batch may take many seconds, which a cancelled run must not wait
        return self._network.trunk(pixels)


def _add_distinct(frames: Pixels, pictures: list[Pixels]) -> list[int]:
    """Append a clip's frames, but one that repeats only once, and return where each stands."""
    seen: dict[bytes, int] = {}
    positions = []
    for frame in frames:
        glance = frame[::8, ::8].tobytes()  # hashing it all would keep other threads waiting
        if glance not in seen or not np.array_equal(frame, pictures[seen[glance]]):
            seen[glance] = len(pictures)
            pictures.append(frame)
        positions.append(seen[glance])
    return positions
