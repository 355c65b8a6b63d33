"""Shrink a clip's frames, or pick a subset of them."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def shrink(frames: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    size = side, side
    return np.array([Image.fromarray(frame).resize(size, Image.Resampling.BOX) for frame in frames])


def a_few(frames: NDArray[np.uint8], most: int) -> NDArray[np.uint8]:
    """Return at most `most` frames, evenly spaced from the first to the last."""
    chosen = np.linspace(0, len(frames) - 1, min(len(frames), most)).round().astype(np.intp)
    return np.take(frames, chosen, axis=0)
