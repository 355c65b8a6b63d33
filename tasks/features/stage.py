"""The features stage."""

from collections.abc import Iterator, Sequence

from clipmill.engine.keys import SEPARATOR
from clipmill.engine.stage import ClipStage, Context, Cost, Result, import_lock
from clipmill.storage.shards import Row
from clipmill.tasks.features import loaded
from clipmill.tasks.features.arrays import feature_row
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.features.output import FeaturesOutput
from clipmill.tasks.features.settings import FeatureSettings
from clipmill.tasks.features.sources import Extraction, extractions, pin, timm_config
from clipmill.tasks.frames.arrays import read_frames
from clipmill.tasks.frames.output import FramesOutput


class Features(ClipStage[Row, Extraction]):
    name = "features"
    subject = "frames"

    settings: FeatureSettings
    frames: FramesOutput
    output: FeaturesOutput

    def check(self) -> None:
        if self.context.device.startswith("cuda"):
            choose_device(self.context.device)
        for extraction in self.parts().values():
            self.hasher.describe(extraction)  # which refuses a file that cannot be read
            pin(extraction, self.context.store)

    def parts(self) -> dict[str, Extraction]:
        used = self.published.get("inputs", {}).get("features.backbone", "").split(SEPARATOR)
        for name in set(self.settings.backbone) - {*used, *self.settings.registered}:
            timm_config(name, self.settings.registered)  # so that `plan` refuses a wrong name too
        return extractions(self.settings, self.context.store)

    def inputs(self, clip_id: str) -> Row:
        return self.frames.row(clip_id)

    @staticmethod
    def compute(batch: Sequence[Row], shared: Extraction, context: Context) -> Iterator[Result]:
        with import_lock:
            from clipmill.tasks.features.loading import load_extractor

        extractor = load_extractor(shared.source, shared.spec, context.device, shared.batch_size)
        for layers in extractor.extract(read_frames(batch)):
            yield Result(*feature_row(layers))

    def workers(self) -> int:
        with import_lock:
            from clipmill.tasks.features.extractor import feeders

        return feeders(choose_device(self.context.device))

    def release(self) -> None:
        loaded.release()

    def cost(self, shared: Extraction) -> Cost:
        frames = self.frames.settings.count
        size = 15_000 if shared.backbone == "vgg16" else 1_500
        return Cost(frames * shared.spec.seconds, frames * size)
