"""Stored frames to Parquet, beside the baseline on the same device: the benchmark for a GPU.

It needs only torch, torchvision, numpy, pyarrow, rich and filelock, and makes its own pictures and
weights. On a CPU a network that does no work stands in, which shows what a GPU could be fed.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from plain_vgg import PlainVgg, best_batch_size
from timing import seconds
from torch.nn import functional
from torchvision.models import vgg16

from clipmill.models.backbones.base import Backbone, Options
from clipmill.models.backbones.vgg import Vgg16
from clipmill.storage.shards import Entry, Shards
from clipmill.storage.store import Store
from clipmill.tasks.arrays import feature_row, frame_columns, read_frames
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.features.extractor import Extractor, feeders

FRAMES, TASK_CLIPS, BASELINE_CLIPS = 15, 64, 200


class Idle(Backbone):
    """Answers at once, with activations as sparse as VGG16's."""

    def __init__(self) -> None:
        super().__init__()
        self.pool5 = (torch.randn(128, 7, 7, 512) - 1).relu().half()
        self.fc7 = (torch.randn(128, 4096) - 0.7).relu().half()

    def trunk(self, pixels):
        return pixels[:, 0, 0]

    def layers(self, trunk):
        return {"pool5": self.pool5[: len(trunk)], "fc7": self.fc7[: len(trunk)]}


def write(shards: Shards, names, rows) -> None:
    with shards.writer() as writer:
        for name, (columns, digest, info) in zip(names, rows, strict=True):
            entry = Entry(name, name, digest, time.time_ns(), info)
            writer.add(entry, pa.table({"clip_id": [name], **columns}))


def drawn(_name: str):
    """Distinct pictures that compress about as well as real frames."""
    blobs = functional.interpolate(torch.rand(FRAMES, 3, 28, 28), scale_factor=8, mode="bilinear")
    return frame_columns((64 + 64 * blobs).byte().permute(0, 2, 3, 1).numpy()), "", {}


def main(options, scratch: Path) -> None:
    device, store = choose_device(options.device), Store(scratch)
    on_gpu, frames = device.type == "cuda", Shards(store, "frames")
    names = [str(number) for number in range(4096 if on_gpu else 512)]
    write(frames, names, map(drawn, names))
    rows = [row for shard in frames.all() for row in shard.rows()]
    weights = vgg16().state_dict() if on_gpu else {}
    network = Vgg16(Options("vgg16", weights, "auto", None, device)) if on_gpu else Idle()
    extractor = Extractor(network, device, 128)

    def task(first: int) -> None:
        batch = rows[first : first + TASK_CLIPS]
        results = (feature_row([layers]) for layers in extractor.extract(read_frames(batch)))
        write(Shards(store, "features"), [row.entry.name for row in batch], results)

    task(0)  # the first call loads kernels
    with ThreadPoolExecutor(feeders(device)) as pool:
        taken = seconds(lambda: list(pool.map(task, range(0, len(rows), TASK_CLIPS))))
    ours = len(rows) * FRAMES / taken
    where = torch.cuda.get_device_name(device) if on_gpu else "no GPU, and an idle network"
    print(f"{where}, {os.cpu_count()} cores: {ours:,.0f} frames/s")
    if on_gpu:
        plain, sample = PlainVgg(device, weights), rows[:BASELINE_CLIPS]
        size = best_batch_size(plain, np.concatenate(list(read_frames(sample[:18]))))
        taken = seconds(partial(plain.save, read_frames(sample), size, scratch))
        theirs = len(sample) * FRAMES / taken
        print(f"baseline at batch size {size}: {theirs:,.0f} frames/s; {ours / theirs:.1f} times")
