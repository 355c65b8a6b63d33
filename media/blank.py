"""Clips in which there is nothing to see."""

import numpy as np
from numpy.typing import NDArray

from clipmill.media.thumbnails import shrink

BLACK = 20  # of 255: the brightest cell of a black frame
EVEN = 4  # the most by which the cells and channels of a plain grey frame differ
CELLS = 28  # along a side, which averages compression noise away


def blank_shade(frames: NDArray[np.uint8]) -> str | None:
    """Return "black" or "blank" if every frame is, and otherwise None."""
    cells = shrink(frames, CELLS).reshape(len(frames), -1)
    black = cells.max(1) <= BLACK
    if black.all():
        return "black"
    return "blank" if (black | (np.ptp(cells, axis=1) <= EVEN)).all() else None
