"""Answering for new videos, through the code that made the training data."""

import os
import tempfile
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from clipmill.engine import progress
from clipmill.engine.registry import Registry
from clipmill.engine.stopping import stop_signal
from clipmill.media.blank import blank_shade
from clipmill.media.errors import ClipError
from clipmill.media.sampling import sample
from clipmill.models.backbones.catalogue import BackboneSpec
from clipmill.models.catalogue import PIXELS, ModelSpec
from clipmill.tasks.download.settings import DownloadSettings
from clipmill.tasks.evaluate.settings import EvaluateSettings
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.features.extractor import Extractor
from clipmill.tasks.features.loading import load_extractor
from clipmill.tasks.features.settings import BATCH_SIZE, backbone_spec
from clipmill.tasks.features.sources import Source
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.ingest.link_secrets import public_link
from clipmill.tasks.predict.answers import Models, inputs_of
from clipmill.tasks.train.model import Model, as_pixels


class PluginUsed(BaseModel):
    name: str
    digest: str


class Setup(BaseModel):
    """All that turns a video into an answer, besides the models' own files."""

    classifier: str | None
    captioner: str | None
    frames: FrameSettings
    backbones: list[Source]
    evaluate: EvaluateSettings
    plugins: dict[str, PluginUsed] = {}
    """By model or backbone. They are named in messages, and never loaded from here."""


@dataclass
class Predictor:
    setup: Setup
    folders: dict[str, Path]  # of each model that the setup names
    registry: Registry
    device: str = "auto"
    download: DownloadSettings = field(default_factory=DownloadSettings)

    def __post_init__(self) -> None:
        device = choose_device(self.device)
        known = self.registry.all(ModelSpec)
        loaded: dict[str | None, Model] = {
            name: Model.load(folder, known[name].spec, device)
            for name, folder in self.folders.items()
        }
        classifier, captioner = loaded.get(self.setup.classifier), loaded.get(self.setup.captioner)
        self._models = Models(classifier, captioner, self.setup.evaluate)

    def predict(self, *videos: str | os.PathLike[str]) -> list[dict[str, Any]]:
        """Return for each file or link its `label`, `probability` and `caption`, or an `error`.

        A multi-label classifier adds `labels` and `label_probabilities`, the likeliest first.
        """
        answers = []
        for video in progress.track([os.fspath(video) for video in videos], "predict", "videos"):
            shown = public_link(video)
            try:
                answers.append({"video": shown, **self._answer(self._frames(video))})
            except ClipError as error:
                answers.append({"video": shown, "error": error.reason})
        return answers

    @cached_property
    def _extractors(self) -> list[Extractor]:
        known = self.registry.all(BackboneSpec)
        return [
            load_extractor(source, backbone_spec(source.name, known), self.device, BATCH_SIZE)
            for source in self.setup.backbones
        ]

    def _frames(self, video: str) -> NDArray[np.uint8]:
        count, size = self.setup.frames.count, self.setup.frames.size
        if "://" not in video:
            return sample(Path(video), None, None, count=count, size=size).pixels
        from clipmill.tasks.download.fetch import Window, fetch

        with tempfile.TemporaryDirectory() as folder:
            whole = [Window(None, None)]
            (found,) = fetch(video, whole, Path(folder), self.download, stop_signal())
            if isinstance(found, ClipError):
                raise found
            return sample(found.path, found.start, found.end, count=count, size=size).pixels

    def _answer(self, frames: NDArray[np.uint8]) -> dict[str, Any]:
        if blank := blank_shade(frames):
            raise ClipError(f"there is nothing to see: every frame is {blank}")
        layers: dict[str, NDArray[Any]] = {PIXELS: as_pixels(frames)}
        for extractor in self._extractors:
            layers |= next(extractor.extract([frames]))
        (prediction,) = self._models.predict(lambda model: [inputs_of(model, layers)])
        return self._models.answer(prediction)
