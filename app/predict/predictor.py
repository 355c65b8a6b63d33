"""Trained models that answer for new videos, folders, lists and links."""

import math
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from clipmill.engine import progress
from clipmill.engine.errors import InputError
from clipmill.engine.registry import Registry
from clipmill.engine.stopping import check_stop, stop_signal
from clipmill.media.errors import ClipError
from clipmill.models.backbones.catalogue import BackboneSpec
from clipmill.models.catalogue import ModelSpec
from clipmill.predict import out_files
from clipmill.predict.inputs import Input, find_inputs
from clipmill.predict.unsure import hold_back
from clipmill.predict.viewer import Seen, Viewer
from clipmill.tasks.download.fetch import Window, fetch
from clipmill.tasks.download.settings import DownloadSettings
from clipmill.tasks.evaluate.settings import EvaluateSettings
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.features.extractor import Extractor
from clipmill.tasks.features.loading import load_extractor
from clipmill.tasks.features.settings import BATCH_SIZE, backbone_spec
from clipmill.tasks.features.sources import Source
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.ingest.settings import DataSettings
from clipmill.tasks.predict.answers import Models
from clipmill.tasks.train.model import Model
from clipmill.tasks.train.precision import Promise, promise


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
    data: DataSettings | None = None  # how the workspace reads lists
    own_files: Sequence[Path] = ()  # of the workspace or export, which no output may replace

    def __post_init__(self) -> None:
        device = choose_device(self.device)
        known = self.registry.all(ModelSpec)
        loaded: dict[str | None, Model] = {
            name: Model.load(folder, known[name].spec, device)
            for name, folder in self.folders.items()
        }
        classifier, captioner = loaded.get(self.setup.classifier), loaded.get(self.setup.captioner)
        self._models = Models(classifier, captioner, self.setup.evaluate)

    def predict(
        self,
        *videos: str | os.PathLike[str],
        window: float | None = None,
        precision: float | None = None,
        out: str | os.PathLike[str] | None = None,
        rate: float | None = None,
    ) -> list[dict[str, Any]]:
        """Return for each video its `label`, `probability` and `caption`, or an `error`.

        `videos` are files, links, folders and lists. A multi-label classifier adds `labels` and
        `label_probabilities`, the likeliest first. A long video gets a `timeline`.

        `window` is the seconds that a timeline looks at, in place of the training clips' length,
        and `rate` its most pictures a second. With `precision`, improbable labels are "unsure".
        `out` names a .csv, .parquet, .json or .vtt file to write.
        """
        for name, value in ("window", window), ("rate", rate):
            if value is not None and not 0 < value < math.inf:
                raise InputError(f"The {name} must be a number above 0, not {value}.")
        promised = None if precision is None else self._promise(precision)
        places = [os.fspath(video) for video in videos]
        inputs = [found for place in places for found in find_inputs(place, self.data)]
        if target := None if out is None else Path(out).expanduser():
            out_files.check_target(target, inputs, [*map(Path, places), *self.own_files])

        viewer = Viewer(self._models, lambda: self._extractors, self.setup.frames, window, rate)
        results = self._view_all(inputs, viewer)
        if promised:
            results = [Seen(hold_back(answer, promised), seconds) for answer, seconds in results]
        if target:
            out_files.write(target, results)
        return [answer for answer, _ in results]

    def _promise(self, precision: float) -> Promise:
        if self._models.classifier is None:
            raise InputError("A precision is promised for labels, and this model only captions.")
        return promise(self._models.classifier.card, precision)

    @cached_property
    def _extractors(self) -> list[Extractor]:
        known = self.registry.all(BackboneSpec)
        return [
            load_extractor(source, backbone_spec(source.name, known), self.device, BATCH_SIZE)
            for source in self.setup.backbones
        ]

    def _view_all(self, inputs: Sequence[Input], viewer: Viewer) -> list[Seen]:
        """Read each video once for all of its windows, and answer in the order of the inputs."""
        found = {each: Seen({"error": each.error}) for each in inputs if each.error}
        of_video = defaultdict(list)
        for each in dict.fromkeys(each for each in inputs if not each.error):
            of_video[each.place].append(each)
        with progress.bar("predict", sum(map(len, of_video.values())), "videos") as shown:
            for place, parts in of_video.items():
                windows = [Window(each.start, each.end) for each in parts]
                for each, seen in zip(parts, self._view(place, windows, viewer), strict=True):
                    check_stop()
                    found[each] = seen
                    shown.advance()
        return [Seen(each.fields() | found[each].answer, found[each].seconds) for each in inputs]

    def _view(self, place: str, windows: Sequence[Window], viewer: Viewer) -> Iterator[Seen]:
        if "://" not in place:
            yield from viewer.view(Path(place), windows)
            return
        with tempfile.TemporaryDirectory() as folder:
            files = fetch(place, windows, Path(folder), self.download, stop_signal())
            for window, file in zip(windows, files, strict=True):
                if isinstance(file, ClipError):
                    yield Seen({"error": file.reason})
                    continue
                shift = (window.start or 0) - (file.start or 0)
                yield from viewer.view(file.path, [Window(file.start, file.end)], shift)
