"""Shrink a clip's frames, pick a subset of them, or reduce them to their background."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

BACKGROUND_SIDE, BACKGROUND_FRAMES = 32, 7


def shrink(frames: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    size = side, side
    return np.array([Image.fromarray(frame).resize(size, Image.Resampling.BOX) for frame in frames])


def a_few(frames: NDArray[np.uint8], most: int) -> NDArray[np.uint8]:
    """Return at most `most` frames, evenly spaced from the first to the last."""
    chosen = np.linspace(0, len(frames) - 1, min(len(frames), most)).round().astype(np.intp)
    return np.take(frames, chosen, axis=0)


def background(frames: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Return a small grey picture. The median over time removes whatever moves."""
    small = shrink(a_few(frames, BACKGROUND_FRAMES), BACKGROUND_SIDE)
    return np.asarray(np.median(small.mean(3), 0), np.uint8)
