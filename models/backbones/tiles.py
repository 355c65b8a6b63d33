"""The input and output transforms of Winograd's F(4x4, 3x3), compiled by numba. See `winograd`.

Both work on 64 channels of a tile at a time, in flat scratch memory. LLVM can vectorise each loop
over the channels because all strides are constants and there are no reference-counted array views.
"""

from typing import Any

import numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

from clipmill.models.packed import ZERO_POINT

OUT_SIDE, IN_SIDE = 4, 6  # A tile reads 6x6 pixels and gives 4x4.
LANES = 64  # This many channels are transformed together.
POINTS, ROW_STRIDE = IN_SIDE * IN_SIDE, IN_SIDE * LANES
MAX_CHANNELS = 512
# The interpolation points are 0, ±A, ±B and infinity. The usual 1 and 2 double the error.
A, B = np.float32(0.7), np.float32(1.5)
Floats = NDArray[np.float32]
Operands = NDArray[Any]  # float32, int16, uint8, or uint16 holding bfloat16, which numpy lacks
compiled = njit(nogil=True, cache=True, fastmath={"contract"}, error_model="numpy")
inlined = njit(inline="always")
at = np.uint64  # numba checks a signed index for wraparound, which prevents vectorising.


def _from_float32(value: Any, factor: Any, like: Operands) -> Any:
    """Convert a float32 to the element type of `like`. Integers are scaled by `factor` first."""
    raise NotImplementedError


@overload(_from_float32, strict=False)
def _compile_from_float32(value: Any, factor: Any, like: Any) -> Any:
    return {
        types.float32: lambda value, factor, like: value,
        types.uint16: lambda value, factor, like: (
            np.uint32(np.float32(value).view(np.uint32) + 0x8000) >> 16
        ),
        types.int16: lambda value, factor, like: np.int32(np.rint(value * factor)),
        types.uint8: lambda value, factor, like: np.int32(
            value * factor + np.float32(ZERO_POINT + 0.5)
        ),
    }[like.dtype]


def _to_float32(value: Any) -> Any:
    """Accept a float32, or the bits of a bfloat16."""
    raise NotImplementedError


@overload(_to_float32, strict=False)
def _compile_to_float32(value: Any) -> Any:
    if value == types.float32:
        return lambda value: value
    return lambda value: np.uint32(value << 16).view(np.float32)


def _allocate_tile(context: Any) -> Any:
    """Allocate a tile on the stack. LLVM does not vectorise copies that might alias an array."""

    def allocate(context: Any, builder: Any, *_: Any) -> Any:
        value = context.get_data_type(types.float32)
        memory = cgutils.alloca_once(builder, value, POINTS * MAX_CHANNELS)
        memory.align = 64
        return memory

    return types.CPointer(types.float32)(), allocate


_tile_on_stack: Any = intrinsic(_allocate_tile)


@inlined
def _input_transform(d: Floats, first: int, step: int) -> None:
    """Apply the input transform in place to one row or column of a tile."""
    for c in range(LANES):
        k = first + c
        i0, i1, i2 = at(k), at(k + step), at(k + 2 * step)
        i3, i4, i5 = at(k + 3 * step), at(k + 4 * step), at(k + 5 * step)
        even_a, odd_a = d[i4] - B * B * d[i2], A * (d[i3] - B * B * d[i1])
        even_b, odd_b = d[i4] - A * A * d[i2], B * (d[i3] - A * A * d[i1])
        d[i0] = even_a - A * A * (d[i2] - B * B * d[i0])
        d[i5] = d[i5] - B * B * d[i3] - A * odd_a
        d[i1], d[i2], d[i3], d[i4] = even_a + odd_a, even_a - odd_a, even_b + odd_b, even_b - odd_b


@inlined
def _output_transform(m: Floats, first: int, step: int) -> None:
    """Apply the output transform in place. The first OUT_SIDE positions hold the result."""
    for c in range(LANES):
        k = first + c
        i0, i1, i2 = at(k), at(k + step), at(k + 2 * step)
        i3, i4, i5 = at(k + 3 * step), at(k + 4 * step), at(k + 5 * step)
        even_a, odd_a = m[i1] + m[i2], A * (m[i1] - m[i2])
        even_b, odd_b = m[i3] + m[i4], B * (m[i3] - m[i4])
        m[i0] += even_a + even_b
        m[i1] = odd_a + odd_b
        m[i2] = A * A * even_a + B * B * even_b
        m[i3] = A * A * odd_a + B * B * odd_b + m[i5]


@inlined
def _tile_position(number: int, size: int) -> tuple[int, int, int]:
    """Return a tile's picture, and the row and column of its first output."""
    across = -(-size // OUT_SIDE)
    return number // across**2, number // across % across * OUT_SIDE, number % across * OUT_SIDE


@compiled
def to_tiles(pictures: Operands, first: int, tiles: Operands, limit: int, scales: Floats) -> None:
    """Fill [tiles, POINTS, groups, LANES] from the `first` tile on.

    `pictures` is [pictures, size, size, groups, LANES], with at most MAX_CHANNELS in all.
    Integer tiles are quantised to ±`limit`, and `scales` [tiles, POINTS] receives the size of one
    quantisation step. For floating-point tiles `limit` is 0 and the scales are 1.
    """
    size, groups, scratch = pictures.shape[2], pictures.shape[3], _tile_on_stack()
    for number in range(len(tiles)):
        picture, top, left = _tile_position(first + number, size)
        for group in range(groups):
            start = group * POINTS * LANES
            for i in range(IN_SIDE):
                for j in range(IN_SIDE):
                    y, x, to = top + i - 1, left + j - 1, start + i * ROW_STRIDE + j * LANES
                    if 0 <= y < size and 0 <= x < size:
                        for c in range(LANES):
                            scratch[at(to + c)] = _to_float32(pictures[picture, y, x, group, c])
                    else:
                        for c in range(LANES):
                            scratch[at(to + c)] = 0
                _input_transform(scratch, start + i * ROW_STRIDE, LANES)
            for j in range(IN_SIDE):
                _input_transform(scratch, start + j * LANES, ROW_STRIDE)
        for point in range(POINTS):
            factor = np.float32(1)
            if limit:
                # Non-negative floats sort in the order of their bits. This one is almost zero.
                largest = np.int32(0x1000_0000)
                for group in range(groups):
                    for c in range(LANES):
                        value = np.float32(scratch[at((group * POINTS + point) * LANES + c)])
                        largest = max(largest, np.int32(value.view(np.int32) & 0x7FFF_FFFF))
                factor = np.float32(limit) / np.int32(largest).view(np.float32)
            scales[number, point] = 1 / factor
            for group in range(groups):
                for c in range(LANES):
                    value = scratch[at((group * POINTS + point) * LANES + c)]
                    tiles[number, point, group, c] = _from_float32(value, factor, tiles)


@compiled
def from_tiles(
    tiles: Operands, scales: Floats, first: int, bias: Floats, pool: int, pictures: Operands
) -> None:
    """Apply the output transform, the bias, the ReLU and, with `pool` = 2, max-pooling."""
    size, scratch = pictures.shape[1] * pool, _tile_on_stack()
    for number in range(len(tiles)):
        picture, top, left = _tile_position(first + number, size)
        for group in range(pictures.shape[3]):
            for i in range(IN_SIDE):
                for point in range(i * IN_SIDE, (i + 1) * IN_SIDE):
                    scale = scales[number, point]
                    for c in range(LANES):
                        value = _to_float32(tiles[number, at(point), group, c])
                        scratch[at(point * LANES + c)] = scale * value
                _output_transform(scratch, i * ROW_STRIDE, LANES)
            for j in range(OUT_SIDE):
                _output_transform(scratch, j * LANES, ROW_STRIDE)
            for i in range(min(OUT_SIDE, size - top) // pool):
                for j in range(min(OUT_SIDE, size - left) // pool):
                    y, x = at(top // pool + i), at(left // pool + j)
                    upper, other = (i * ROW_STRIDE + j * LANES) * pool, (pool - 1) * LANES
                    lower = upper + (pool - 1) * ROW_STRIDE
                    for c in range(LANES):
                        value = max(
                            max(scratch[at(upper + c)], scratch[at(upper + other + c)]),
                            max(scratch[at(lower + c)], scratch[at(lower + other + c)]),
                        )
                        value = max(value + bias[group, c], np.float32(0))
                        pictures[picture, y, x, group, c] = _from_float32(value, 1, pictures)
