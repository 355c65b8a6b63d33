"""About a minute of tiny pictures, and the ways in which two of them can differ."""

from collections.abc import Callable, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clipmill.media.shots.matching import Textures, mismatch

type Floats = NDArray[np.float32]
type Indices = NDArray[np.intp]

WIDTH, HEIGHT = 32, 24
_BATCH = 64
_BAR_LUMA = 20
"""A row or column that never gets brighter than this is part of a black bar. Black is 16."""
_PLANE_WEIGHTS = np.array([1, 2, 2], np.float32)[:, None, None]
"""U and V vary less than Y does."""


class Transition(NamedTuple):
    """A change between two pictures of a reel, given by their indices."""

    first: int
    last: int
    boundary: int | None
    """The picture that starts the next shot. It is None for a change that ends no shot."""


class Reel:
    def __init__(self, seconds: Sequence[float], pictures: Sequence[NDArray[np.uint8]]) -> None:
        self.seconds = np.array(seconds)
        self.fps = float(1 / np.quantile(np.diff(self.seconds), 0.25))
        """If the rate varies, this is that of the quicker parts."""
        self.pixels = _shrink_without_bars(pictures)
        """[picture, plane, HEIGHT, WIDTH]"""
        self.pixels *= _PLANE_WEIGHTS
        self.histograms = in_batches(histograms, self.pixels)
        self.contrast = self.pixels[:, 0].std(axis=(1, 2))
        self.detail = in_batches(lambda luma: luma - blur(luma), self.pixels[:, 0])
        self.texture = in_batches(_texture, self.detail)

    def __len__(self) -> int:
        return len(self.seconds)

    def after(self, indices: Indices, seconds: float) -> Indices:
        """The pictures that are on screen so many seconds later, or earlier if it is negative."""
        moments = self.seconds[indices] + seconds + 1e-3
        return np.asarray((np.searchsorted(self.seconds, moments) - 1).clip(min=0))

    def texture_change(self, old: Indices, new: Indices) -> Floats:
        """What neither motion nor light explains: 0 for equal pictures, about 1 for unrelated."""
        return mismatch(self.texture[old], self.texture[new])

    def colour_change(self, old: Indices, new: Indices) -> Floats:
        """How far the histograms are apart: about 0.1 within a shot, and 0.7 between two."""
        distance = np.abs(self.histograms[old] - self.histograms[new]).mean(axis=(1, 2, 3))
        return np.asarray(np.sqrt(distance / ((self.contrast[old] + self.contrast[new]) / 2 + 4)))


def in_batches[T: np.generic](
    compute: Callable[..., NDArray[T]], *arrays: NDArray[np.generic]
) -> NDArray[T]:
    """Compute on a few rows at a time, so that temporary arrays stay in the processor's cache."""
    batches = (slice(first, first + _BATCH) for first in range(0, len(arrays[0]) or 1, _BATCH))
    return np.concatenate([compute(*(array[batch] for array in arrays)) for batch in batches])


def _texture(detail: Floats) -> Textures:
    """Dividing the detail by its local strength makes it the same in any light. The floor keeps
    the noise in flat areas from counting as much as an edge."""
    strength = np.abs(detail)
    floor = 0.3 * strength.mean(axis=(1, 2), keepdims=True) + 0.3
    return np.asarray((20 * detail / (blur(strength) + floor)).clip(-63, 63), np.int8)


def histograms(pixels: Floats) -> Floats:
    """Return [picture, plane, quarter of the picture, 16 quantiles]."""
    quarters = pixels.reshape(-1, 3, 2, HEIGHT // 2, 2, WIDTH // 2).swapaxes(3, 4)
    values = np.sort(quarters.reshape(-1, 3, 4, HEIGHT * WIDTH // 4))
    step = values.shape[-1] // 16
    return values[..., step // 2 :: step].copy()


def _shrink_without_bars(pictures: Sequence[NDArray[np.uint8]]) -> Floats:
    luma = np.stack([picture[0] for picture in pictures[:: len(pictures) // 256 + 1]])
    rows = _resampling(luma.mean(axis=2, dtype=np.float32).max(axis=0), HEIGHT)
    columns = _resampling(luma.mean(axis=1, dtype=np.float32).max(axis=0), WIDTH)
    batches = batched(pictures, _BATCH, strict=False)
    return np.concatenate([rows @ np.array(batch, np.float32) @ columns.T for batch in batches])


def _resampling(brightest: Floats, count: int) -> Floats:
    """Return the matrix that turns the lines between the black bars into `count` lines."""
    lit, size = np.flatnonzero(brightest > _BAR_LUMA), len(brightest)
    first, last = 0, size - 1
    if len(lit) > size // 4:  # The line next to a bar is partly black.
        first, last = lit[0] + (lit[0] > 0), lit[-1] - (lit[-1] < last)
    weights = np.zeros((count, size), np.float32)
    distances = np.linspace(first, last, count)[:, None] - np.arange(first, last + 1)
    weights[:, first : last + 1] = (2 - np.abs(distances)).clip(min=0)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def blur(planes: Floats) -> Floats:
    padded = np.pad(planes, ((0, 0), (1, 1), (1, 1)), "edge")
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return np.asarray((rows[:, :, :-2] + rows[:, :, 1:-1] + rows[:, :, 2:]) / 9)
