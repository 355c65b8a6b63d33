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
    texture there is."""
    left = _costs(old, new).min(axis=0).sum(axis=(0, 1))
    texture = (np.abs(old) + np.abs(new)).sum(axis=(1, 2)) / 2
    return np.asarray(left / (texture + old.shape[1] * old.shape[2]), np.float32)


def align(
    source: NDArray[np.float32], textures: Textures, targets: Textures
) -> NDArray[np.float32]:
    """Move the blocks of `source`, which has these textures, to where they are in the targets."""
    count, height, width = source.shape
    best = _costs(targets, textures).argmin(axis=0).transpose(2, 0, 1)
    down, right = np.divmod(best.repeat(_BLOCK, axis=1).repeat(_BLOCK, axis=2), 2 * _REACH + 1)
    rows = (np.arange(height)[:, None] + down - _REACH).clip(0, height - 1)
    columns = (np.arange(width) + right - _REACH).clip(0, width - 1)
    return source[np.arange(count)[:, None, None], rows, columns]


def _costs(fixed: Textures, moving: Textures) -> NDArray[np.int16]:
    """Return the sums of absolute differences, as [shift, block row, block column, pair]."""
    count, height, width = fixed.shape
    shifts = list(product(range(2 * _REACH + 1), repeat=2))
    costs = np.empty((len(shifts), height // _BLOCK, width // _BLOCK, count), np.int16)
    margins = ((_REACH, _REACH), (_REACH, _REACH), (0, 0))
    for first in range(0, count, _BATCH):
        pairs = slice(first, first + _BATCH)
        # With the pairs as the last axis, each step below runs over long rows of bytes.
        blocks = np.ascontiguousarray(fixed[pairs].transpose(1, 2, 0))
        padded = np.ascontiguousarray(np.pad(moving[pairs].transpose(1, 2, 0), margins, "edge"))
        for cost, (y, x) in zip(costs, shifts, strict=True):
            difference = np.abs(blocks - padded[y : y + height, x : x + width])
            strips = difference.reshape(height // _BLOCK, _BLOCK, -1).sum(axis=1, dtype=np.int16)
            cost[..., pairs] = strips.reshape(*cost.shape[:2], _BLOCK, -1).sum(2, dtype=np.int16)
    return costs
