"""3x3 convolutions on a CPU, with a quarter of the multiplications (Lavin and Gray, 2016).

A picture is cut into overlapping tiles, and `tiles` transforms each into 36 points. After that, the
convolution is one matrix multiplication for each point. For bfloat16 and int8, oneDNN runs them all
as a grouped 1x1 convolution. For float32 with AVX2 that is up to twenty times slower than it should
be, so `gemm` multiplies float32, and also int16.
"""

import numpy as np
import torch
from torch import Tensor, nn

from clipmill.models.backbones.tiles import (
    LANES,
    MAX_CHANNELS,
    OUT_SIDE,
    POINTS,
    A,
    B,
    from_tiles,
    to_tiles,
)
from clipmill.models.gemm import INT16_LIMIT, float32_matmul, int16_matmul
from clipmill.models.packed import Layer, packed_convolution, packed_int8_convolution

# A small chunk stays in a core's cache. At a third of this, oneDNN repacks the weights every call.
CHUNK_TILES = 196
_INTEGER_LIMITS = {torch.uint8: 127, torch.int16: INT16_LIMIT}


def _transform_filters(weight: Tensor) -> Tensor:
    """Transform [outputs, inputs, 3, 3] into [POINTS * outputs, inputs, 1, 1]."""
    points = np.array([0, A, -A, B, -B], np.float64)
    distances = (points[:, None] - points + np.eye(len(points))).prod(1, keepdims=True)
    one_axis = np.vstack([np.vander(points, 3, increasing=True) / distances, [0, 0, 1]])
    both_axes = torch.from_numpy(np.kron(one_axis, one_axis)).float()
    return (both_axes @ weight.reshape(-1, 9).float().T).view(-1, weight.shape[1], 1, 1)


def _array(tensor: Tensor) -> np.ndarray:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _as_matmul(convolve: Layer) -> Layer:
    """Make a grouped convolution take and give [tiles, POINTS, channels]."""

    def multiply(tiles: Tensor) -> Tensor:
        products = convolve(tiles.view(1, len(tiles), 1, -1).permute(0, 3, 1, 2))
        return products.permute(0, 2, 3, 1).contiguous().view(len(tiles), POINTS, -1)

    return multiply


class Winograd(nn.Module):
    """A convolution with its ReLU, and with `pool` = 2 its max-pooling.

    It multiplies in `compute_dtype` and returns `dtype`. Integers are quantised dynamically, with a
    scale for each point of each tile, so it needs no calibration and no picture affects another.
    """

    def __init__(
        self, layer: nn.Conv2d, pool: int, dtype: torch.dtype, compute_dtype: torch.dtype
    ) -> None:
        super().__init__()
        assert layer.bias is not None and layer.in_channels <= MAX_CHANNELS
        self._bias, self._pool = layer.bias.float().view(-1, LANES).numpy().copy(), pool
        self._dtype, self._compute_dtype = dtype, compute_dtype
        weight = _transform_filters(layer.weight)
        if compute_dtype == torch.int16:
            self._multiply = int16_matmul(weight.view(POINTS, -1, layer.in_channels))
        elif compute_dtype == torch.uint8:
            self._multiply = _as_matmul(packed_int8_convolution(weight, POINTS, dtype))
        elif dtype == torch.float32:
            self._multiply = float32_matmul(weight.view(POINTS, -1, layer.in_channels))
        else:
            self._multiply = _as_matmul(packed_convolution(weight.to(dtype), None, 16, POINTS))

    def forward(self, images: Tensor) -> Tensor:
        frames, _, size, _ = images.shape
        source = _array(images.permute(0, 2, 3, 1).contiguous().unflatten(3, (-1, LANES)))
        side = size // self._pool
        target = torch.empty(frames, side, side, *self._bias.shape, dtype=self._dtype)
        total = frames * (-(-size // OUT_SIDE)) ** 2
        chunk = -(-total // max(round(total / CHUNK_TILES), 1))
        limit = _INTEGER_LIMITS.get(self._compute_dtype, 0)
        for first in range(0, total, chunk):
            count = min(chunk, total - first)
            tiles = torch.empty(count, POINTS, *source.shape[3:], dtype=self._compute_dtype)
            scales = np.empty((count, POINTS), np.float32)
            to_tiles(source, first, _array(tiles), limit, scales)
            products = self._multiply(tiles.flatten(2)).unflatten(2, (-1, LANES))
            from_tiles(_array(products), scales, first, self._bias, self._pool, _array(target))
        return target.flatten(3).permute(0, 3, 1, 2)
