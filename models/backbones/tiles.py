"""The two transforms of Winograd's F(4x4, 3x3), compiled by numba. See `winograd`.

Both work on 64 channels of a tile at a time, in flat scratch memory. With every distance in it a
constant, and no views to count references to, each loop over channels becomes vector instructions.
"""

from typing import Any

import numpy as np
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

from clipmill.models.packed import ZERO

STEP, SIDE, LANES = 4, 6, 64  # a tile gives STEP pixels a side, and reads SIDE
POINTS, ROW = SIDE * SIDE, SIDE * LANES
MAX_CHANNELS = 512
# The points are 0, ±A, ±B and infinity. The usual 1 and 2 give twice the rounding error.
A, B = np.float32(0.7), np.float32(1.5)
Floats = NDArray[np.float32]
Operands = NDArray[Any]  # float32, int16, bytes, or bfloat16 seen as uint16, as numpy lacks it
compiled = njit(nogil=True, cache=True, fastmath={"contract"}, error_model="numpy")
inlined = njit(inline="always")
at = np.uint64  # an index with a sign would be checked for counting from the end


def _narrowed(value: Any, factor: Any, like: Operands) -> Any:
    raise NotImplementedError


@overload(_narrowed, strict=False)
def _narrowed_for(value: Any, factor: Any, like: Any) -> Any:
    return {
        types.float32: lambda value, factor, like: value,
        types.uint16: lambda value, factor, like: (
            np.uint32(np.float32(value).view(np.uint32) + 0x8000) >> 16
        ),
        types.int16: lambda value, factor, like: np.int32(np.rint(value * factor)),
        types.uint8: lambda value, factor, like: np.int32(value * factor + np.float32(ZERO + 0.5)),
    }[like.dtype]


def _widened(value: Any) -> Any:
    raise NotImplementedError


@overload(_widened, strict=False)
def _widened_for(value: Any) -> Any:
    if value == types.float32:
        return lambda value: value
    return lambda value: np.uint32(value << 16).view(np.float32)


def _stack_room(context: Any) -> Any:
    """Make room for a tile. A copy into memory that an array might share is not vectorised."""

    def allocate(context: Any, builder: Any, *_: Any) -> Any:
        value = context.get_data_type(types.float32)
        room = cgutils.alloca_once(builder, value, POINTS * MAX_CHANNELS)
        room.align = 64
        return room

    return types.CPointer(types.float32)(), allocate


_on_stack: Any = intrinsic(_stack_room)


@inlined
def _spread(d: Floats, first: int, step: int) -> None:
    """Transform SIDE pixels of LANES channels in place."""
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
def _gather(m: Floats, first: int, step: int) -> None:
    """Turn SIDE products of LANES channels into STEP pixels, which take the first places."""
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
def _place(number: int, size: int) -> tuple[int, int, int]:
    """Return a tile's picture, and the row and column of its first output."""
    across = -(-size // STEP)
    return number // across**2, number // across % across * STEP, number % across * STEP


@compiled
def to_tiles(pictures: Operands, first: int, tiles: Operands, steps: int, units: Floats) -> None:
    """Fill [tiles, POINTS, groups, LANES] from the `first` tile on.

    `pictures` is [pictures, size, size, groups, LANES], with at most MAX_CHANNELS in all.
    Integer tiles span ±`steps`, which is 0 for others. `units`, [tiles, POINTS], gets what one
    step stands for, or else 1.
    """
    size, groups, scratch = pictures.shape[2], pictures.shape[3], _on_stack()
    for number in range(len(tiles)):
        picture, top, left = _place(first + number, size)
        for group in range(groups):
            start = group * POINTS * LANES
            for i in range(SIDE):
                for j in range(SIDE):
                    y, x, to = top + i - 1, left + j - 1, start + i * ROW + j * LANES
                    if 0 <= y < size and 0 <= x < size:
                        for c in range(LANES):
                            scratch[at(to + c)] = _widened(pictures[picture, y, x, group, c])
                    else:
                        for c in range(LANES):
                            scratch[at(to + c)] = 0
                _spread(scratch, start + i * ROW, LANES)
            for j in range(SIDE):
                _spread(scratch, start + j * LANES, ROW)
        for point in range(POINTS):
            factor = np.float32(1)
            if steps:
                largest = np.int32(0x1000_0000)  # tiny; floats with no sign sort as their bits do
                for group in range(groups):
                    for c in range(LANES):
                        value = np.float32(scratch[at((group * POINTS + point) * LANES + c)])
                        largest = max(largest, np.int32(value.view(np.int32) & 0x7FFF_FFFF))
                factor = np.float32(steps) / np.int32(largest).view(np.float32)
            units[number, point] = 1 / factor
            for group in range(groups):
                for c in range(LANES):
                    value = scratch[at((group * POINTS + point) * LANES + c)]
                    tiles[number, point, group, c] = _narrowed(value, factor, tiles)


@compiled
def from_tiles(
    tiles: Operands, units: Floats, first: int, bias: Floats, pool: int, pictures: Operands
) -> None:
    """The way back, through the bias, ReLU and, with `pool` = 2, max-pooling."""
    size, scratch = pictures.shape[1] * pool, _on_stack()
    for number in range(len(tiles)):
        picture, top, left = _place(first + number, size)
        for group in range(pictures.shape[3]):
            for i in range(SIDE):
                for point in range(i * SIDE, (i + 1) * SIDE):
                    unit = units[number, point]
                    for c in range(LANES):
                        value = _widened(tiles[number, at(point), group, c])
                        scratch[at(point * LANES + c)] = unit * value
                _gather(scratch, i * ROW, LANES)
            for j in range(STEP):
                _gather(scratch, j * LANES, ROW)
            for i in range(min(STEP, size - top) // pool):
                for j in range(min(STEP, size - left) // pool):
                    y, x = at(top // pool + i), at(left // pool + j)
                    upper, other = (i * ROW + j * LANES) * pool, (pool - 1) * LANES
                    lower = upper + (pool - 1) * ROW
                    for c in range(LANES):
                        value = max(
                            max(scratch[at(upper + c)], scratch[at(upper + other + c)]),
                            max(scratch[at(lower + c)], scratch[at(lower + other + c)]),
                        )
                        value = max(value + bias[group, c], np.float32(0))
                        pictures[picture, y, x, group, c] = _narrowed(value, 1, pictures)
