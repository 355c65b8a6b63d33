"""A model with all that it needs to predict, and its two files."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from pydantic import BaseModel
from safetensors.torch import load_file, save_file

from clipmill.engine.errors import InputError
from clipmill.engine.stopping import check_stop
from clipmill.media.thumbnails import shrink
from clipmill.models.catalogue import PIXELS, ModelSpec
from clipmill.models.ensemble import Ensemble
from clipmill.models.float32 import full_float32
from clipmill.models.layers import Part
from clipmill.models.network import Shape
from clipmill.models.packed import pack_linears
from clipmill.models.words import Words
from clipmill.tasks.features.arrays import StoredLayers
from clipmill.tasks.frames.arrays import read_frames
from clipmill.tasks.train.calibration import Calibration
from clipmill.tasks.train.output import CARD_FILE, WEIGHTS_FILE

SMALL_SIZE = 64
PREDICTION_CLIPS = 8
random_state_lock = threading.Lock()
"""Training seeds torch's one generator, so a process builds or trains one model at a time."""


def as_pixels(frames: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return the frames at the size at which a model reads pixels."""
    return shrink(frames, SMALL_SIZE)


def read_inputs(stored: StoredLayers, clip_ids: Sequence[str]) -> Iterator[NDArray[Any]]:
    if stored.names == [PIXELS]:
        return map(as_pixels, read_frames(stored.rows[0][clip_id] for clip_id in clip_ids))
    return stored.read(clip_ids)


def parts_of(stored: StoredLayers) -> list[Part]:
    """Return the width of each layer, as the first clip has it."""
    arrays = next(stored.read_each([next(iter(stored.rows[0]))]))
    return [Part(a.shape[-1], layer.sparse) for layer, a in zip(stored.layers, arrays, strict=True)]


class Decoding(Protocol):
    """How captions are chosen. The `[evaluate]` settings explain each."""

    @property
    def beam(self) -> int: ...
    @property
    def samples(self) -> int: ...
    @property
    def hints(self) -> bool: ...


class Prediction(NamedTuple):
    probabilities: NDArray[np.float32] | None  # one for each of the model's classes
    caption: str | None


class Tally(BaseModel):
    """The validation split's answers from each of some probabilities upwards, the highest first."""

    thresholds: list[float] = []
    answered: list[int] = []
    wrong: list[int] = []
    design_effects: list[float] = []  # how many of the answered clips are worth one independent one

    @property
    def clips(self) -> int:
        return max(self.answered, default=0)


class Card(BaseModel):
    """All of a model but its weights."""

    name: str
    shape: Shape
    classes: list[str]
    words: list[str]
    inputs: dict[str, Any]  # the settings under which its frames and features were made
    layers: list[str]
    clip_seconds: float | None = None  # the median length of its training clips, if they have one
    thresholds: list[float] = []  # with several labels a clip, one for each class
    calibration: Calibration | None = None  # None where validation could not tell
    tally: Tally | None = None  # None for a captioner and in old exports

    def chosen(self, probabilities: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Return which labels a multi-label model gives, for one clip or a row for each."""
        return probabilities >= np.array(self.thresholds, np.float32)

    def shown(self, probabilities: NDArray[np.float32]) -> NDArray[np.bool_]:
        """Return [clips, classes]: which are in a clip's answer. The likeliest always is."""
        likeliest: NDArray[np.bool_] = probabilities.argmax(1)[:, None] == range(len(self.classes))
        return likeliest | self.chosen(probabilities) if self.shape.multi_label else likeliest

    def calibrated(self, probabilities: NDArray[np.float32]) -> NDArray[np.float32]:
        if self.calibration is None:
            return probabilities
        return self.calibration.apply(probabilities, self.shape.multi_label)

    def labels(self, probabilities: NDArray[np.float32]) -> dict[str, float]:
        """Return the labels that it gives one clip with their probabilities, the highest first."""
        order = np.argsort(-probabilities, kind="stable")
        given = order[self.chosen(probabilities)[order]]
        return {self.classes[number]: float(probabilities[number]) for number in given}

    @classmethod
    def read(cls, folder: Path) -> Card:
        return cls.model_validate_json((folder / CARD_FILE).read_bytes())


class Model:
    def __init__(self, card: Card, spec: ModelSpec) -> None:
        self.card = card
        self.network = Ensemble(spec, card.shape)

    @classmethod
    def load(cls, folder: Path, spec: ModelSpec, device: torch.device) -> Model:
        model = cls(Card.read(folder), spec)
        weights = load_file(folder / WEIGHTS_FILE)
        if any(values.isnan().any() for values in weights.values()):
            raise model._not_finite()
        model.network.load_state_dict(weights)
        pack_linears(model.network.to(device))
        return model

    def save(self, folder: Path) -> None:
        save_file(snapshot(self.network), folder / WEIGHTS_FILE)
        (folder / CARD_FILE).write_text(self.card.model_dump_json(), encoding="utf-8")

    def predict(self, clips: Iterable[NDArray[Any]], settings: Decoding) -> Iterator[Prediction]:
        clips = iter(clips)
        while batch := list(islice(clips, PREDICTION_CLIPS)):
            check_stop()
            try:
                yield from self._predict(torch.from_numpy(np.stack(batch)), settings)
            except FloatingPointError:
                raise self._not_finite() from None

    def _not_finite(self) -> InputError:
        return InputError(
            f"The {self.card.name} model gives numbers that are not finite. If its files are not "
            "damaged, its training diverged: lower train.learning_rate."
        )

    @torch.inference_mode()
    @full_float32()
    def _predict(self, frames: torch.Tensor, settings: Decoding) -> list[Prediction]:
        # Always in float32, so that a clip's answer does not hang on its batch or its device.
        network, frames = self.network.eval(), frames.to(next(self.network.parameters()).device)
        probabilities: Any = [None] * len(frames)
        captions: Any = [None] * len(frames)
        if self.card.classes:
            probabilities = self.card.calibrated(network.classify(frames).cpu().numpy())
        if self.card.words:
            chosen = network.caption(frames, settings.beam, settings.samples, settings.hints)
            captions = map(Words(self.card.words).decode, chosen)
        return list(map(Prediction, probabilities, captions, strict=True))


def snapshot(network: torch.nn.Module) -> dict[str, torch.Tensor]:
    """Return a copy of the weights that later steps leave alone."""
    layout = torch.contiguous_format
    return {
        name: value.to("cpu", copy=True, memory_format=layout)
        for name, value in network.state_dict().items()
    }
