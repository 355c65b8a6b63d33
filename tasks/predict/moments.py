"""Cutting a stream of pictures into moments, each with the features of one picture."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import batched
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clipmill.media.blank import blank_shade
from clipmill.media.thumbnails import shrink
from clipmill.models.catalogue import PIXELS
from clipmill.tasks.features.extractor import Extractor, Pixels
from clipmill.tasks.predict.answers import inputs_of
from clipmill.tasks.predict.pace import STEPS_PER_MOMENT, Pace, evenly
from clipmill.tasks.train.model import Model, as_pixels

BATCH_MOMENTS = 16  # as many as the decoding thread works ahead
THUMBNAIL_SIDE = 8
MIDDLE_FAVOUR = 1 - 0.05 * abs(np.arange(STEPS_PER_MOMENT) - STEPS_PER_MOMENT // 2)
"""Where no change stands out, two moments meet halfway between their key pictures."""


@dataclass
class Moment:
    start: float
    end: float
    picture: Pixels
    """The key picture, which stands for the moment."""
    layers: dict[str, NDArray[Any]] = field(default_factory=dict)
    """[1, ...] of each backbone layer for the key picture, and [steps, ...] of pixels."""

    @cached_property
    def look(self) -> NDArray[np.float32]:
        """Return a unit vector that is close for moments which are alike."""
        *_, (name, last) = self.layers.items()
        values = shrink(self.picture[None], THUMBNAIL_SIDE) if name == PIXELS else last
        vector = values.astype(np.float32).ravel()
        return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-12), np.float32)


def cut_moments(pictures: Iterable[Pixels], pace: Pace) -> Generator[Moment]:
    """Yield the moments that are not blank. Two meet at the largest change between their keys."""
    first = 0  # the step at which `small` begins
    small: list[Pixels] = []
    key = None

    def close(key: Pixels, steps: int) -> Iterator[Moment]:
        if not blank_shade(key[None]):
            bounds = pace.second(first), pace.second(first + steps)
            yield Moment(*bounds, key, {PIXELS: np.stack(small[:steps])})

    middle = min(STEPS_PER_MOMENT, pace.steps) // 2
    for step, picture in enumerate(pictures):
        small.append(as_pixels(picture[None])[0])
        if step % STEPS_PER_MOMENT != middle:
            continue
        if key is not None:
            steps = len(small) - STEPS_PER_MOMENT + _largest_change(small[-STEPS_PER_MOMENT - 1 :])
            yield from close(key, steps)
            first, small = first + steps, small[steps:]
        key = picture
    if key is not None:
        yield from close(key, len(small))


def _largest_change(pictures: Sequence[Pixels]) -> int:
    """Return the number of the picture after which most changes."""
    thumbnails = shrink(np.stack(pictures), THUMBNAIL_SIDE).astype(np.int16)
    changes = abs(np.diff(thumbnails, axis=0)).mean((1, 2, 3))
    return int(((changes + 1) * MIDDLE_FAVOUR).argmax())


def with_features(moments: Iterable[Moment], extractors: Sequence[Extractor]) -> Iterator[Moment]:
    for batch in batched(moments, BATCH_MOMENTS, strict=False):
        pictures = np.stack([moment.picture for moment in batch])
        for extractor in extractors:
            for name, values in next(extractor.extract([pictures])).items():
                for moment, own in zip(batch, values, strict=True):
                    moment.layers[name] = own[None]
        yield from batch


def as_clip(moments: Sequence[Moment], model: Model) -> NDArray[Any]:
    """Return a run of moments as the model reads a clip."""
    layers = {}
    for name in model.card.layers:
        frames = [frame for moment in moments for frame in moment.layers[name]]
        layers[name] = np.stack([frames[i] for i in evenly(len(frames), model.card.shape.frames)])
    return inputs_of(model, layers)
