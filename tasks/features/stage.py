"""The features stage."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from clipmill.engine.run import Run
from clipmill.engine.settings import Settings
from clipmill.engine.stage import ClipStage, Cost, Result, Work, clip_key
from clipmill.models.backbones.catalogue import backbone_spec
from clipmill.storage.fingerprints import digest
from clipmill.storage.shards import Row, Shards, latest_rows
from clipmill.storage.store import Store
from clipmill.storage.views import Views
from clipmill.tasks.arrays import feature_row, read_frames, read_layers
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.features.settings import FeatureSettings
from clipmill.tasks.features.sources import SETTING, Source, pin, sources, timm_config

if TYPE_CHECKING:
    from clipmill.tasks.features.extractor import Layers

SEPARATOR = ", "


class Order(NamedTuple):
    frames: Row
    kept: dict[str, Row]  # by backbone, a row that holds its layers already


class Features(ClipStage[Order]):
    name = "features"
    subject = "frames"
    reads = ("frames",)
    uses = ("features.backbone", "features.weights", "features.size", "features.precision")

    def prepare(self, run: Run) -> None:
        settings = run.settings
        if settings.device.startswith("cuda"):
            choose_device(settings.device)
        # Trying the weights takes seconds, which a workspace that has used them need not spend.
        if not run.published_with(self.name, self.inputs(run)):
            for source in sources(settings.features, run.store):
                pin(source, run.store)
            for source in sources(settings.features, run.store):
                _extract(source, [], settings)

    def inputs(self, run: Run) -> dict[str, Any]:
        def content(source: Source) -> str:
            if isinstance(source.weights, Path):
                return run.file_digest(source.weights, SETTING)
            return source.weights.digest if source.weights else "not fetched"

        settings = run.settings.features
        found = sources(settings, run.store)
        return {
            "features.backbone": SEPARATOR.join(settings.backbone),
            "features.weights": SEPARATOR.join(map(content, found)),
            "features.precision": settings.precision,
        } | ({"features.size": settings.size} if any(source.size for source in found) else {})

    def work(self, run: Run) -> Iterator[Work[Order]]:
        record = Views(run.store).record(self.name)
        last, inputs = record["state"]["inputs"] if record else {}, self.inputs(run)
        if not inputs.items() <= last.items():  # `plan` prepares nothing
            for name in run.settings.features.backbone:
                timm_config(name)
        now = {"version": self.version, **inputs}
        shared = [] if self.name in run.forced else _shared_backbones(last, now)
        before = digest(last)
        known = latest_rows(Shards(run.store, self.name).all()) if shared else {}
        for clip_id, frames in run.clip_outputs["frames"].rows.items():
            row = known.get(clip_key(before, frames.entry.digest)) if known else None
            kept = dict.fromkeys(shared, row) if row else {}
            yield Work(clip_id, frames.entry.digest, Order(frames, kept))

    def workers(self, settings: Settings) -> int:
        from clipmill.tasks.features.extractor import feeders

        return feeders(choose_device(settings.device))

    def compute(
        self, batch: Sequence[Work[Order]], settings: Settings, store: Store
    ) -> Iterator[Result]:
        orders, found = [work.payload for work in batch], sources(settings.features, store)
        fresh = [source for source in found if any(source.name not in o.kept for o in orders)]
        copies = iter(tee(read_frames(order.frames for order in orders), len(fresh)))
        each = [
            _extract(source, next(copies), settings)
            if source in fresh
            else read_layers(
                [order.kept[source.name] for order in orders], backbone_spec(source.name).layers
            )
            for source in found
        ]
        for backbones in zip(*each, strict=True):
            yield Result(*feature_row(backbones))

    def cost(self, run: Run) -> Cost:
        frames, names = run.settings.frames.count, run.settings.features.backbone
        size = sum(15_000 if name == "vgg16" else 1_500 for name in names)
        return Cost(frames * sum(backbone_spec(name).seconds for name in names), frames * size)


def _extract(source: Source, clips: Iterable[Any], settings: Settings) -> Iterator[Layers]:
    from clipmill.tasks.features.loading import load_extractor

    return load_extractor(source, settings.device, settings.features.batch_size).extract(clips)


def stored_layers(inputs: dict[str, Any]) -> dict[str, list[str]]:
    return FeatureSettings(backbone=inputs["features.backbone"].split(SEPARATOR)).layers()


def _shared_backbones(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """Return the backbones whose layers a change of the inputs leaves as they are."""
    if not before or before == now:
        return []
    return [name for name, _ in _each_backbone(before).items() & _each_backbone(now).items()]


def _each_backbone(inputs: dict[str, Any]) -> dict[str, str]:
    """Return by backbone a digest of all that its own layers depend on."""
    lists = "features.backbone", "features.weights"
    rest = {key: value for key, value in inputs.items() if key not in lists}
    names, weights = (inputs[key].split(SEPARATOR) for key in lists)
    return {name: digest(file, rest) for name, file in zip(names, weights, strict=True)}
