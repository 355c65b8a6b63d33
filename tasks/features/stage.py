"""The features stage."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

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

if TYPE_CHECKING:
    from clipmill.tasks.features.extractor import Extractor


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
            pin(extraction, self.context.store)
            described = self.hasher.describe(extraction).items()
            is_new = any(str(v) not in self._published_values(k) for k, v in described)
            # The hub's weights are known to fit, so they can load while clips are downloading.
            if is_new and isinstance(extraction.weights, Path):
                _extractor(extraction, self.context)

    def _published_values(self, setting: str) -> list[str]:
        """Return a setting's value for each backbone that was last published."""
        value = self.published.get("inputs", {}).get(setting)
        return [] if value is None else str(value).split(SEPARATOR)

    def parts(self) -> dict[str, Extraction]:
        used = self._published_values("features.backbone")
        for name in set(self.settings.backbone) - {*used, *self.settings.registered}:
            timm_config(name, self.settings.registered)  # so that `plan` refuses a wrong name too
        return extractions(self.settings, self.context.store)

    def inputs(self, clip_id: str) -> Row:
        return self.frames.row(clip_id)

    @staticmethod
    def compute(batch: Sequence[Row], shared: Extraction, context: Context) -> Iterator[Result]:
        for layers in _extractor(shared, context).extract(read_frames(batch)):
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


def _extractor(extraction: Extraction, context: Context) -> Extractor:
    with import_lock:
        from clipmill.tasks.features.loading import load_extractor

    return load_extractor(extraction.source, extraction.spec, context.device, extraction.batch_size)
