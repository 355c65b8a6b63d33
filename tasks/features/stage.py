"""The features stage."""

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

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
    from clipmill.tasks.features.extractor import Layers


class Features(ClipStage[Row, Extraction]):
    name = "features"
    subject = "frames"

    settings: FeatureSettings
    frames: FramesOutput
    output: FeaturesOutput

    def check(self) -> None:
        if self.context.device.startswith("cuda"):
            choose_device(self.context.device)
        # Trying the weights takes seconds, which a workspace that has used them need not spend.
        new = [name for name, each in self.parts().items() if not self._was_published(each)]
        for name in new:
            pin(self.parts()[name], self.context.store)
        for name in new:
            _extract(self.parts()[name], [], self.context)

    def _was_published(self, extraction: Extraction) -> bool:
        described = self.hasher.describe(extraction).items()
        known = all(str(value) in self._published_values(name) for name, value in described)
        return known and extraction.weights is not None

    def _published_values(self, setting: str) -> list[str]:
        return str(self.published.get("inputs", {}).get(setting)).split(SEPARATOR)

    def parts(self) -> dict[str, Extraction]:
        used = self._published_values("features.backbone")
        for name in set(self.settings.backbone) - {*used, *self.settings.registered}:
            timm_config(name, self.settings.registered)  # so that `plan` refuses a wrong name too
        return extractions(self.settings, self.context.store)

    def inputs(self, clip_id: str) -> Row:
        return self.frames.row(clip_id)

    @staticmethod
    def compute(batch: Sequence[Row], shared: Extraction, context: Context) -> Iterator[Result]:
        for layers in _extract(shared, read_frames(batch), context):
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


def _extract(extraction: Extraction, clips: Iterable[Any], context: Context) -> Iterator[Layers]:
    with import_lock:
        from clipmill.tasks.features.loading import load_extractor

    source, spec, batch_size = extraction.source, extraction.spec, extraction.batch_size
    return load_extractor(source, spec, context.device, batch_size).extract(clips)
