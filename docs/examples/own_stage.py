"""A stage that measures each clip's brightness, and publishes the table `brightness`."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from clipmill.engine.run import Run
from clipmill.engine.settings import Settings
from clipmill.engine.stage import ClipStage, Result, Work
from clipmill.storage.fingerprints import digest
from clipmill.storage.shards import Row
from clipmill.storage.store import Store
from clipmill.tasks.arrays import read_frames


class Brightness(ClipStage[Row]):
    name = "brightness"
    subject = "frames"
    reads = ("frames",)

    def work(self, run: Run) -> Iterator[Work[Row]]:
        for clip_id, row in run.clip_outputs["frames"].rows.items():
            yield Work(clip_id, row.entry.digest, row)

    def compute(
        self, batch: Sequence[Work[Row]], settings: Settings, store: Store
    ) -> Iterator[Result]:
        for frames in read_frames(work.payload for work in batch):
            mean = float(frames.mean())
            yield Result({"mean": pa.array([mean])}, digest(mean))
