"""Block matching, for many pairs of tiny pictures at once."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

type Textures = NDArray[np.int8]
"""[pair, height, width], from -63 to 63 so that a difference fits too."""

_BLOCK, _REACH = 8, 5
_BATCH = 256


def mismatch(old: Textures, new: Textures) -> NDArray[np.float32]:
    """The difference that is left when each block has found its best match, relative to how much
    texture there is.

    The top or the bottom row of blocks is left out, whichever gives less, so that a caption
    does not count.
    """
    count, height, width = old.shape
    left = np.empty((count, height // _BLOCK), np.int32)
    for first in range(0, count, _BATCH):
        pairs = slice(first, first + _BATCH)
        left[pairs] = _least_differences(old[pairs], new[pairs]).sum(axis=1).T
    strength = (np.abs(old) + np.abs(new)).reshape(*left.shape, _BLOCK * width)
    texture = strength.sum(axis=2, dtype=np.int32) / 2 + _BLOCK * width
    upper, lower = (
        left[:, rows].sum(axis=1) / texture[:, rows].sum(axis=1) for rows in (np.s_[:-1], np.s_[1:])
    )
    return np.asarray(np.minimum(upper, lower), np.float32)


def _least_differences(fixed: Textures, moving: Textures) -> NDArray[np.int16]:
    """Return each block's least sum of absolute differences, as [row, column, pair]."""
    count, height, width = fixed.shape
    # With the pairs as the last axis, each step in the loop runs over long rows of bytes.
    blocks = np.ascontiguousarray(fixed.transpose(1, 2, 0))
    margins = ((_REACH, _REACH), (_REACH, _REACH), (0, 0))
    padded = np.ascontiguousarray(np.pad(moving.transpose(1, 2, 0), margins, "edge"))
    least = np.full((height // _BLOCK, width // _BLOCK, count), np.iinfo(np.int16).max, np.int16)
    for y, x in product(range(2 * _REACH + 1), repeat=2):
        differences = np.abs(blocks - padded[y : y + height, x : x + width])
        strips = differences.reshape(len(least), _BLOCK, -1).sum(axis=1, dtype=np.int16)
        sums = strips.reshape(len(least), -1, _BLOCK, count).sum(axis=2, dtype=np.int16)
        np.minimum(least, sums, out=least)
    return least
