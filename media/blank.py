"""Detect clips whose frames are all black or plain grey."""

import numpy as np
from numpy.typing import NDArray

from clipmill.media.thumbnails import shrink

BLACK = 20  # No cell of a black frame is brighter than this, out of 255.
GREY_RANGE = 4  # The cells and channels of a plain grey frame differ by at most this.
CELLS = 28  # Frames are shrunk to this many cells a side, which averages out compression noise.


def blank_shade(frames: NDArray[np.uint8]) -> str | None:
    """Return "black" or "blank" if every frame is, and otherwise None."""
    cells = shrink(frames, CELLS).reshape(len(frames), -1)
    black = cells.max(1) <= BLACK
    if black.all():
        return "black"
    return "blank" if (black | (np.ptp(cells, axis=1) <= GREY_RANGE)).all() else None
