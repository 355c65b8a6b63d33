"""Telling the frames of a video from unrelated pictures, by how each resembles the next."""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from clipmill.media.errors import ClipError
from clipmill.media.pictures import thumbnail

SIDE, PAIRS = 16, 8
# Unrelated photographs stay below this correlation, and most neighbouring frames exceed it.
ALIKE = 0.5
# These compare the difference between neighbours with that between distant pictures.
CLEARLY_ORDERED, ORDERED = 0.6, 0.8
ENOUGH_FOR_ORDER = 6  # pictures
STILL = 1  # the mean difference, out of 255, between frames in which nothing moves


def are_frames(files: Sequence[Path], *, expected: bool) -> bool:
    """Photographs from one set-up resemble each other too, but in no order.

    Where frames are `expected`, it is enough that they are alike or cannot be read.
    """
    firsts = sorted({i * (len(files) - 2) // (PAIRS - 1) for i in range(PAIRS)})
    small: dict[int, NDArray[np.float64]] = {}
    sizes = set()
    for index in sorted({*firsts, *(first + 1 for first in firsts)}):
        try:
            size, pixels = thumbnail(files[index], SIDE)
        except ClipError:
            return expected
        small[index] = pixels.astype(np.float64)
        sizes.add(size)
        if len(sizes) > 1:
            return False
    alike = bool(np.median([_correlation(small[i], small[i + 1]) for i in firsts]) >= ALIKE)
    if len(files) < ENOUGH_FOR_ORDER or (alike and expected):
        return alike
    near = np.median([np.abs(small[i] - small[i + 1]).mean() for i in firsts])
    distant = [(i, j) for i, j in combinations(firsts, 2) if j > i + 1]
    far = np.median([np.abs(small[i] - small[j]).mean() for i, j in distant])
    return bool(near < (ORDERED if alike else CLEARLY_ORDERED) * far or (alike and near <= STILL))


def _correlation(one: NDArray[np.float64], other: NDArray[np.float64]) -> float:
    one, other = one - one.mean((0, 1)), other - other.mean((0, 1))
    return float(np.vdot(one, other) / max(np.linalg.norm(one) * np.linalg.norm(other), 1))
