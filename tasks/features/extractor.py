"""Turn clips' frames into features, for both the pipeline and `predict`.

It imports neither Prefect nor the settings, so it runs on a machine with little more than torch.
"""

import os
import threading
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from clipmill.engine.errors import InputError
from clipmill.engine.stopping import check_stop
from clipmill.models.backbones.base import Backbone
from clipmill.models.backbones.cores import on_each_core
from clipmill.models.float32 import full_float32

Pixels = NDArray[np.uint8]
Layers = dict[str, NDArray[np.float16]]
_compute_lock = threading.Lock()


def feeders(device: torch.device) -> int:
    """Return how many threads should read and write shards to keep a device busy."""
    return min(16 if device.type == "cuda" else 2, os.cpu_count() or 1)


class Extractor:
    """Runs a backbone over clips. Threads may share one, and take turns to use the device."""

    def __init__(self, network: Backbone, device: torch.device, batch_size: int) -> None:
        self._network, self._device, self._batch_size = network, device, batch_size

    def extract(self, clips: Iterable[Pixels]) -> Iterator[Layers]:
        """Yield the features of each clip, holding one batch in memory at a time."""
        pictures: list[Pixels] = []
        positions: list[list[int]] = []  # For each clip, where its frames are in `pictures`.
        for frames in clips:
            if pictures and len(pictures) + len(frames) > self._batch_size:
                yield from self._extract_batch(pictures, positions)
                pictures, positions = [], []
            positions.append(_add_distinct(frames, pictures))
        if pictures:
            yield from self._extract_batch(pictures, positions)

    @torch.inference_mode()
    def _extract_batch(self, pictures: list[Pixels], positions: list[list[int]]) -> list[Layers]:
        on_gpu, shape = self._device.type == "cuda", (len(pictures), *pictures[0].shape)
        pixels = torch.empty(shape, dtype=torch.uint8, pin_memory=on_gpu)
        np.stack(pictures, out=pixels.numpy())
        with _compute_lock, full_float32():
            parts = self._run_in_parts(self._on_gpu if on_gpu else self._on_cpu, pixels)
            if on_gpu:
                copied = torch.cuda.Event(blocking=True)  # A waiting thread sleeps, not spins.
                copied.record(torch.cuda.current_stream(self._device))
        if on_gpu:
            copied.synchronize()  # Meanwhile, other threads queue their batches.
        layers = {name: np.concatenate([part[name].numpy() for part in parts]) for name in parts[0]}
        if not all(map(_is_finite, layers.values())):
            raise InputError(
                "The backbone gives features that are not finite in 16 bits. Check its weights."
            )
        return [{name: values[clip] for name, values in layers.items()} for clip in positions]

    def _run_in_parts(
        self, forward: Callable[[Tensor], dict[str, Tensor]], pixels: Tensor
    ) -> list[dict[str, Tensor]]:
        """Halve the batch size until a part fits in memory."""
        while True:
            try:
                return [forward(part) for part in pixels.split(self._batch_size)]
            except torch.OutOfMemoryError:
                if self._batch_size == 1:
                    raise
                self._batch_size //= 2

    def _on_cpu(self, pixels: Tensor) -> dict[str, Tensor]:
        trunk = on_each_core(self._trunk, pixels, self._network.frames_per_core)
        return {name: values.half() for name, values in self._network.layers(trunk).items()}

    def _on_gpu(self, pixels: Tensor) -> dict[str, Tensor]:
        """Queue the upload, the network and the download, without waiting for them."""
        # CUDA's libraries choose kernels by the batch size, and each kernel rounds differently.
        # Padding every batch to one size keeps a frame's features the same in any batch.
        shape = self._batch_size, *pixels.shape[1:]
        padded = torch.zeros(shape, dtype=torch.uint8, device=self._device)
        padded[: len(pixels)].copy_(pixels, non_blocking=True)
        return {
            name: values[: len(pixels)].half().contiguous().to("cpu", non_blocking=True)
            for name, values in self._network.layers(self._trunk(padded)).items()
        }

    def _trunk(self, pixels: Tensor) -> Tensor:
        check_stop()  # A cancelled run must not wait for the whole batch.
        return self._network.trunk(pixels)


def _is_finite(values: NDArray[np.float16]) -> bool:
    """Check that no exponent has all its bits set. This is far faster than `np.isfinite`."""
    exponent = 0x7C00
    return bool((values.view(np.uint16) & exponent).max() < exponent)


def _add_distinct(frames: Pixels, pictures: list[Pixels]) -> list[int]:
    """Append a clip's distinct frames to `pictures`, and return each frame's position there."""
    seen: dict[bytes, int] = {}
    positions = []
    for frame in frames:
        key = frame[::8, ::8].tobytes()  # Hashing every pixel would hold the GIL for too long.
        if key not in seen or not np.array_equal(frame, pictures[seen[key]]):
            seen[key] = len(pictures)
            pictures.append(frame)
        positions.append(seen[key])
    return positions
