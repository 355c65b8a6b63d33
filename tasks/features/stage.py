"""The features stage."""

import os
from collections.abc import Iterator, Sequence
from typing import Any

from clipmill.storage.fingerprints import digest_bytes
from clipmill.storage.shards import Row
from clipmill.storage.store import Store
from clipmill.tasks.arrays import as_list, read_frames
from clipmill.tasks.features.weights import VGG16
from clipmill.tasks.run import Run
from clipmill.tasks.settings import Settings
from clipmill.tasks.stage import ClipStage, Cost, Result, Work

GPU_FEEDERS = 8  # threads that read and write shards around one GPU


class Features(ClipStage[Row]):
    name = "features"
    subject = "frames"
    reads = ("frames",)
    uses = ("features.backbone", "features.weights", "features.precision")

    def prepare(self, run: Run) -> None:
        settings = run.settings
        if settings.device.startswith("cuda"):
            from clipmill.tasks.device import choose_device

            choose_device(settings.device)
        # Trying the weights takes seconds, which a workspace that has used them need not spend.
        if not run.published_with(self.name, self.inputs(run)):
            from clipmill.tasks.features.extractor import load_extractor

            load_extractor(settings.features, settings.device)

    def inputs(self, run: Run) -> dict[str, Any]:
        path = run.settings.features.weights
        weights = run.file_digest(path, "features.weights") if path else VGG16.digest
        return super().inputs(run) | {"features.weights": weights}

    def work(self, run: Run) -> Iterator[Work[Row]]:
        for clip_id, row in run.clip_outputs["frames"].rows.items():
            yield Work(clip_id, row.entry.digest, row)

    def workers(self, settings: Settings) -> int:
        from clipmill.tasks.device import choose_device

        on_gpu = choose_device(settings.device).type == "cuda"
        return min(GPU_FEEDERS, os.cpu_count() or 1) if on_gpu else 1

    def compute(
        self, batch: Sequence[Work[Row]], settings: Settings, store: Store
    ) -> Iterator[Result]:
        from clipmill.tasks.features.extractor import load_extractor

        extractor = load_extractor(settings.features, settings.device)
        for layers in extractor.extract(read_frames(work.payload for work in batch)):
            columns = {name: as_list(values) for name, values in layers.items()}
            yield Result(columns, digest_bytes(layers["fc7"].data))

    def cost(self, run: Run) -> Cost:
        return Cost(run.settings.frames.count / 28, 15_000 * run.settings.frames.count)
