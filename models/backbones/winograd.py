"""3x3 convolutions on a CPU, with a quarter of the multiplications (Lavin and Gray, 2016).

A picture is cut into overlapping tiles, and `tiles` turns each into 36 points. There a convolution
is one matrix product for each point. In bfloat16 and in bytes, oneDNN runs them as a grouped 1x1
convolution. In float32 that is up to twenty times too slow on AVX2, so `panels` runs those,
and the products of 16-bit integers.
"""

import numpy as np
import torch
from torch import Tensor, nn

from clipmill.models.backbones.tiles import (
    LANES,
    MAX_CHANNELS,
    POINTS,
    STEP,
    A,
    B,
    from_tiles,
    to_tiles,
)
from clipmill.models.packed import Product, packed_bytes, packed_convolution
from clipmill.models.panels import LARGEST, integer_products, panel_products

# Few stay in a core's cache. With a third as many, oneDNN packs the weights again at each call.
CHUNK_TILES = 196
_STEPS = {torch.uint8: 127, torch.int16: LARGEST}


def _transformed(weight: Tensor) -> Tensor:
    """Turn [outputs, inputs, 3, 3] into [POINTS * outputs, inputs, 1, 1]."""
    points = np.array([0, A, -A, B, -B], np.float64)
    distances = (points[:, None] - points + np.eye(len(points))).prod(1, keepdims=True)
    along = np.vstack([np.vander(points, 3, increasing=True) / distances, [0, 0, 1]])
    both = torch.from_numpy(np.kron(along, along)).float()
    return (both @ weight.reshape(-1, 9).float().T).view(-1, weight.shape[1], 1, 1)


def _array(tensor: Tensor) -> np.ndarray:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _by_points(convolve: Product) -> Product:
    """Make a grouped convolution take and give [tiles, POINTS, channels]."""

    def multiply(tiles: Tensor) -> Tensor:
        products = convolve(tiles.view(1, len(tiles), 1, -1).permute(0, 3, 1, 2))
        return products.permute(0, 2, 3, 1).contiguous().view(len(tiles), POINTS, -1)

    return multiply


class Winograd(nn.Module):
    """A convolution with its ReLU, and with `pool` = 2 its max-pooling.

    It gives `dtype`, and multiplies `factors`. Where those are integers, each point of each tile
    has its own scale, so nothing is calibrated and no picture affects another.
    """

    def __init__(
        self, layer: nn.Conv2d, pool: int, dtype: torch.dtype, factors: torch.dtype
    ) -> None:
        super().__init__()
        assert layer.bias is not None and layer.in_channels <= MAX_CHANNELS
        self._bias, self._pool = layer.bias.float().view(-1, LANES).numpy().copy(), pool
        self._dtype, self._factors = dtype, factors
        weight = _transformed(layer.weight)
        if factors == torch.int16:
            self._multiply = integer_products(weight.view(POINTS, -1, layer.in_channels))
        elif factors == torch.uint8:
            self._multiply = _by_points(packed_bytes(weight, POINTS, dtype))
        elif dtype == torch.float32:
            self._multiply = panel_products(weight.view(POINTS, -1, layer.in_channels))
        else:
            self._multiply = _by_points(packed_convolution(weight.to(dtype), None, 16, POINTS))

    def forward(self, images: Tensor) -> Tensor:
        frames, _, size, _ = images.shape
        source = _array(images.permute(0, 2, 3, 1).contiguous().unflatten(3, (-1, LANES)))
        side = size // self._pool
        target = torch.empty(frames, side, side, *self._bias.shape, dtype=self._dtype)
        total = frames * (-(-size // STEP)) ** 2
        chunk = -(-total // max(round(total / CHUNK_TILES), 1))
        for first in range(0, total, chunk):
            count = min(chunk, total - first)
            tiles = torch.empty(count, POINTS, *source.shape[3:], dtype=self._factors)
            units = np.empty((count, POINTS), np.float32)
            to_tiles(source, first, _array(tiles), _STEPS.get(self._factors, 0), units)
            products = self._multiply(tiles.flatten(2)).unflatten(2, (-1, LANES))
            from_tiles(_array(products), units, first, self._bias, self._pool, _array(target))
        return target.flatten(3).permute(0, 3, 1, 2)
