"""All that the predict stage reads."""

from dataclasses import dataclass

from clipmill.engine.output import File
from clipmill.engine.section import Unkeyed
from clipmill.models.catalogue import ModelSpec
from clipmill.storage.shards import Row
from clipmill.tasks.evaluate.settings import EvaluateSettings
from clipmill.tasks.features.arrays import Layer
from clipmill.tasks.train.output import CARD_FILE, WEIGHTS_FILE, TrainOutput


@dataclass(frozen=True)
class TrainedModel:
    files: list[File]  # its card and its weights
    plugin: str | None  # a hash of the source of the plug-in that has added the model
    spec: Unkeyed[ModelSpec]
    layers: Unkeyed[list[Layer]]  # those that its card names

    @classmethod
    def of(cls, train: TrainOutput, name: str) -> TrainedModel:
        registered = train.settings.registered(name)
        files = [train.file(file, name) for file in (CARD_FILE, WEIGHTS_FILE)]
        layers = train.selection.stored(name).layers
        return cls(files, registered.plugin.digest, registered.spec, layers)


@dataclass(frozen=True)
class BestModels:
    classifier: TrainedModel | None
    captioner: TrainedModel | None
    decoding: EvaluateSettings | None  # None without a captioner


type ClipRows = dict[str, Row]
"""A clip's row for each layer that the models read."""
