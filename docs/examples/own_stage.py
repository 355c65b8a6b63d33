"""A plug-in with the stage `brightness`, which publishes a table of each clip's brightness."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from clipmill.engine.section import Section
from clipmill.engine.stage import ClipStage, Context, Result
from clipmill.storage.fingerprints import digest
from clipmill.storage.shards import Row
from clipmill.tasks.frames.arrays import read_frames
from clipmill.tasks.frames.output import FramesOutput


class BrightnessSettings(Section):
    section = "brightness"

    dark_below: float = 40
    """A clip is dark if the mean of its pixels, from 0 to 255, is below this."""


class Brightness(ClipStage[Row, BrightnessSettings]):
    name = "brightness"
    subject = "frames"

    settings: BrightnessSettings
    frames: FramesOutput

    def inputs(self, clip_id: str) -> Row:
        return self.frames.row(clip_id)

    @staticmethod
    def compute(
        batch: Sequence[Row], shared: BrightnessSettings, context: Context
    ) -> Iterator[Result]:
        for frames in read_frames(batch):
            mean = float(frames.mean())
            dark = mean < shared.dark_below
            yield Result({"mean": pa.array([mean]), "dark": pa.array([dark])}, digest(mean, dark))


def register(registry):
    registry.add_stage(Brightness)
