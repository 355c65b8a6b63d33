"""The GPU benchmark: stored frames to stored features, beside eager PyTorch on the same device.

It needs only torch, torchvision, numpy, pyarrow, rich and filelock, and makes its own pictures and
weights. Without a GPU it uses a backbone that does no work, which times reading and writing alone.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import torch
from plain_vgg import PlainVgg, best_batch_size, random_weights
from timing import seconds
from torch.nn import functional

from clipmill.models.backbones.base import Backbone, Options
from clipmill.models.backbones.vgg import Vgg16
from clipmill.storage.shards import Entry, Row, Shards
from clipmill.storage.store import Store
from clipmill.tasks.features.arrays import feature_row
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.features.extractor import Extractor, feeders
from clipmill.tasks.frames.arrays import frame_columns, read_frames

FRAMES, BATCH_SIZE, TASK_CLIPS, BASELINE_CLIPS, REPEATS = 15, 128, 64, 200, 3


class IdleBackbone(Backbone):
    """Returns fixed activations that are as sparse as VGG16's."""

    def __init__(self) -> None:
        super().__init__()
        self.pool5 = (torch.randn(BATCH_SIZE, 7, 7, 512) - 1).relu().half()
        self.fc7 = (torch.randn(BATCH_SIZE, 4096) - 0.7).relu().half()

    def trunk(self, pixels):
        return pixels[:, 0, 0]

    def layers(self, trunk):
        return {"pool5": self.pool5[: len(trunk)], "fc7": self.fc7[: len(trunk)]}


def write(shards: Shards, names, rows) -> None:
    with shards.writer() as writer:
        for name, (columns, digest, info) in zip(names, rows, strict=True):
            entry = Entry(name, name, digest, time.time_ns(), info)
            writer.add(entry, pa.table({"clip_id": [name], **columns}))


def in_threads(task, items, device: torch.device) -> None:
    with ThreadPoolExecutor(feeders(device)) as pool:
        starts = range(0, len(items), TASK_CLIPS)
        list(pool.map(task, [items[start : start + TASK_CLIPS] for start in starts]))


def store_frames(store: Store, clips: int, device: torch.device) -> list[Row]:
    """Store clips of distinct pictures that compress about as well as real frames."""
    blobs = functional.interpolate(torch.rand(256, 3, 28, 28), scale_factor=8, mode="bilinear")
    pictures = (64 + 64 * blobs).byte().permute(0, 2, 3, 1).contiguous().numpy()
    shards = Shards(store, "frames")

    def row(number: int):
        chosen = np.random.default_rng(number).choice(len(pictures), FRAMES, replace=False)
        return frame_columns(pictures[chosen]), "", {}

    in_threads(lambda part: write(shards, map(str, part), map(row, part)), range(clips), device)
    return [row for shard in shards.all() for row in shard.rows()]


def extract(network: Backbone, rows: list[Row], store: Store, device: torch.device) -> None:
    """Do what the features stage does with the rows of stored frames."""
    extractor = Extractor(network, device, BATCH_SIZE)

    def task(batch) -> None:
        results = map(feature_row, extractor.extract(read_frames(batch)))
        write(Shards(store, "features"), [row.entry.name for row in batch], results)

    in_threads(task, rows, device)


def report(title: str, frames: int, work) -> None:
    rates = sorted(frames / seconds(work) for _ in range(REPEATS))
    print(f"{title}: {rates[REPEATS // 2]:,.0f} frames/s ({rates[0]:,.0f} to {rates[-1]:,.0f})")


@torch.inference_mode()
def report_network(title: str, forward, device: torch.device) -> None:
    """Time a network alone, on pixels that are already on the GPU."""
    pixels = torch.randint(256, (BATCH_SIZE, 224, 224, 3), dtype=torch.uint8, device=device)

    def work(batches: int) -> None:
        for _ in range(batches):
            forward(pixels)
        torch.cuda.synchronize(device)

    work(2)
    report(f"network alone, {title}", 20 * BATCH_SIZE, lambda: work(20))


def main(options, scratch: Path) -> None:
    device, store = choose_device(options.device), Store(scratch)
    on_gpu = device.type == "cuda"
    print(f"{torch.cuda.get_device_name(device) if on_gpu else 'No GPU'}, {os.cpu_count()} cores")
    rows = store_frames(store, options.clips or (4096 if on_gpu else 512), device)
    weights = random_weights() if on_gpu else {}
    network = Vgg16(Options("vgg16", weights, "auto", None, device)) if on_gpu else IdleBackbone()
    report("clipmill", len(rows) * FRAMES, lambda: extract(network, rows, store, device))
    if not on_gpu:
        return

    plain, sample = PlainVgg(device, weights), rows[:BASELINE_CLIPS]
    size = best_batch_size(plain, np.concatenate(list(read_frames(sample[:18]))))
    title = f"eager at batch size {size}"
    report(title, len(sample) * FRAMES, lambda: plain.save(read_frames(sample), size, scratch))
    report_network("clipmill", lambda pixels: network.layers(network.trunk(pixels)), device)
    report_network("eager", lambda pixels: plain.forward(pixels, BATCH_SIZE), device)
    with torch.autocast("cuda"):
        report_network("eager in float16", lambda pixels: plain.forward(pixels, BATCH_SIZE), device)
