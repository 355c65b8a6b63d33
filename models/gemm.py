"""Single-threaded matrix multiplication (GEMM) in float32 or int16, compiled by numba.

As in GotoBLAS, the weights are packed once into column strips, each a few vector registers wide.
Every output is summed in the order of its inputs, so a row's result never depends on the other
rows. MKL does not guarantee that. It also repacks the weights at each call, and leaves AVX-512
unused on AMD processors.
"""

from typing import Any

import numpy as np
import torch
from llvmlite import ir  # type: ignore[import-untyped]
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray
from torch import Tensor

from clipmill.models.packed import Layer, packed_linear

Floats = NDArray[np.float32]
NARROW_STRIP, WIDE_STRIP = 16, 64  # A strip's width for AVX2 or NEON, and for AVX-512.
KERNEL_ROWS = 6  # The accumulators for this many rows of one strip fill the registers.
# An input block of this size stays in a core's cache.
BLOCK_ROWS, BLOCK_DEPTH = 34 * KERNEL_ROWS, 256
LANES = 16  # A cache line holds this many float32 values.
# Rows that lie a power of two apart would evict each other from the cache.
BLOCK_STRIDE = BLOCK_DEPTH + LANES
UNROLL = 4
INT16_LIMIT = 4095  # The largest magnitude that an int16 input may have.


def float32_matmul(weight: Tensor, bias: Tensor | None = None) -> Layer:
    """Return a function from [rows, groups, inputs] to [rows, groups, outputs].

    `weight` is [groups, outputs, inputs], and `bias` is [outputs].
    """
    assert _fills_strips(weight)
    width = WIDE_STRIP if torch.backends.cpu.get_cpu_capability() == "AVX512" else NARROW_STRIP
    offsets = torch.zeros(weight.shape[:2]) + (0 if bias is None else bias.detach())
    multiply = _pack(weight.detach(), offsets, width, integers=False)
    return lambda rows: multiply(rows.float())


def int16_matmul(weight: Tensor) -> Layer:
    """Like `float32_matmul`, for int16 inputs, of which AVX2 multiplies twice as many at once.

    Each output's weights are quantised as finely as possible without a sum overflowing 32 bits.
    """
    assert _fills_strips(weight) and weight.shape[2] <= 2 * BLOCK_DEPTH
    magnitudes, max_sum = weight.abs(), 2**31 / INT16_LIMIT - weight.shape[2]
    scales = torch.maximum(magnitudes.sum(2) / max_sum, magnitudes.amax(2) / (2**15 - 1))
    scales = scales.clamp(min=1e-30)
    quantised = (weight / scales[..., None]).round().to(torch.int16)
    # Each pair of int16 values is stored in one float32 slot, so both formats share the packing.
    multiply = _pack(quantised.view(torch.float32), scales, NARROW_STRIP, integers=True)
    return lambda rows: multiply(rows.view(torch.float32))


def _pack(weight: Tensor, constants: Tensor, width: int, *, integers: bool) -> Layer:
    strips = weight.unflatten(1, (-1, width)).transpose(2, 3).contiguous().numpy()
    groups, outputs, inputs = weight.shape

    def multiply(rows: Tensor) -> Tensor:
        assert rows.shape[1:] == (groups, inputs)
        products = torch.empty(len(rows), groups, outputs, dtype=torch.float32)
        _multiply(rows.contiguous().numpy(), strips, constants.numpy(), integers, products.numpy())
        return products

    return multiply


def gemm_linear(weight: Tensor, bias: Tensor | None) -> Layer:
    """Return a single-threaded linear layer. oneDNN takes weights that do not fill whole strips."""
    if not _fills_strips(weight):
        return packed_linear(weight, bias)
    multiply = float32_matmul(weight[None], bias)
    return lambda rows: multiply(rows.reshape(-1, 1, rows.shape[-1])).view(*rows.shape[:-1], -1)


def _fills_strips(weight: Tensor) -> bool:
    outputs, inputs = weight.shape[-2:]
    return weight.dtype == torch.float32 and not outputs % WIDE_STRIP and not inputs % UNROLL


def _microkernel(width: int, *, integers: bool = False) -> Any:
    """Return the innermost loop, written in LLVM's vector instructions.

    It multiplies KERNEL_ROWS rows of `depth` values in `block` by `strip`, adds the values at
    `starts`, and writes the sums to `targets`. Meanwhile it prefetches the memory at `ahead`. Every
    argument except `depth` is an address. With `integers`, the sums start from zero, and are
    multiplied by the scales at `starts`.
    """
    float32, int32 = ir.FloatType(), ir.IntType(32)
    vector, parts = ir.VectorType(float32, LANES), range(0, width, LANES)
    int_vector = ir.VectorType(int32, LANES)
    # LLVM would regroup the integer sums of an unrolled loop, and run out of registers.
    unrolled = 1 if integers else UNROLL

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block, strip, ahead, depth = arguments[:4]
        starts, targets = (cgutils.unpack_tuple(builder, rows) for rows in arguments[4:])
        zero = depth.type(0)

        def at(address: Any, index: Any, offset: int, kind: Any = vector) -> Any:
            first = builder.inttoptr(address, float32.as_pointer())
            value = builder.gep(first, [builder.add(index, depth.type(offset))])
            return builder.bitcast(value, kind.as_pointer())

        def load(address: Any, index: Any) -> list[Any]:
            return [builder.load(at(address, index, part), align=4) for part in parts]

        def call(name: str, result: Any, *values: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in values])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

        def add_input(index: Any) -> None:
            weights = load(strip, builder.mul(index, depth.type(width)))
            for row, totals in enumerate(sums):
                value = builder.load(at(block, index, row * BLOCK_STRIDE, float32))
                value = builder.insert_element(vector(None), value, zero)
                value = builder.shuffle_vector(value, value, int_vector(None))
                for weight, total in zip(weights, totals, strict=True):
                    builder.store(multiply_add(value, weight, builder.load(total)), total)

        def multiply_add(value: Any, weight: Any, total: Any) -> Any:
            if integers:
                return builder.add(total, _multiply_pairs(builder, value, weight))
            return call(f"llvm.fmuladd.v{LANES}f32", vector, value, weight, total)

        initial = [[int_vector(None) for _ in parts] if integers else load(s, zero) for s in starts]
        sums = [[cgutils.alloca_once_value(builder, v) for v in row] for row in initial]
        with cgutils.for_range_slice(builder, zero, depth, depth.type(unrolled)) as (first, _):
            line = at(ahead, builder.mul(first, depth.type(LANES // UNROLL)), 0, ir.IntType(8))
            read_into_l2 = int32(0), int32(2), int32(1)
            call("llvm.prefetch.p0", ir.VoidType(), line, *read_into_l2)
            for step in range(unrolled):
                add_input(builder.add(first, depth.type(step)))
        for target, totals in zip(targets, sums, strict=True):
            for part, total in zip(parts, totals, strict=True):
                result = builder.load(total)
                if integers:
                    scales = builder.load(at(starts[0], zero, part), align=4)
                    result = builder.fmul(builder.sitofp(result, vector), scales)
                builder.store(result, at(target, zero, part), align=4)

    def typed(
        context: Any, block: Any, strip: Any, ahead: Any, depth: Any, starts: Any, targets: Any
    ) -> Any:
        addresses = types.UniTuple(types.intp, KERNEL_ROWS)
        return types.void(*[types.intp] * 4, addresses, addresses), generate

    return intrinsic(typed)


def _multiply_pairs(builder: Any, one: Any, other: Any) -> Any:
    """Multiply two vectors of int16 and add each pair of products. LLVM makes this VPMADDWD."""
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * LANES) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(v, halves), wide) for v in (one, other)))
    places = (ir.VectorType(ir.IntType(32), LANES)(list(range(n, 2 * LANES, 2))) for n in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, each) for each in places))


_narrow_kernel, _wide_kernel = _microkernel(NARROW_STRIP), _microkernel(WIDE_STRIP)
_int16_kernel = _microkernel(NARROW_STRIP, integers=True)
inlined = njit(inline="always")
compiled = njit(nogil=True, cache=True, error_model="numpy")


@inlined
def _row_addresses(address: Any, stride: int, spare: Any, count: int) -> tuple[int, ...]:
    """Return KERNEL_ROWS addresses. Those after the first `count` point at a `spare` row."""
    return (
        address,
        address + stride if count > 1 else spare,
        address + 2 * stride if count > 2 else spare,
        address + 3 * stride if count > 3 else spare,
        address + 4 * stride if count > 4 else spare,
        address + 5 * stride if count > 5 else spare,
    )


@compiled
def _multiply(
    rows: Floats, strips: Floats, constants: Floats, integers: bool, products: Floats
) -> None:
    """Fill `products`. `strips` is [groups, strips, inputs, width], and all are contiguous.

    `constants` has each output's bias or, with `integers`, its scale.
    """
    groups, strip_count, inputs, width = strips.shape
    size, stride = rows.itemsize, products.strides[0]
    block = np.zeros((BLOCK_ROWS + 1, BLOCK_STRIDE), np.float32)
    for group in range(groups):
        for top in range(0, len(rows), BLOCK_ROWS):
            height = min(BLOCK_ROWS, len(rows) - top)
            for first in range(0, inputs, BLOCK_DEPTH):
                depth = min(BLOCK_DEPTH, inputs - first)
                for row in range(height):
                    for column in range(depth):
                        block[row, column] = rows[top + row, group, np.uint64(first + column)]
                for number in range(strip_count):
                    place = group * strip_count + number
                    strip = np.intp(strips.ctypes.data) + (place * inputs + first) * width * size
                    following = strip + inputs * width * size
                    offsets = np.intp(constants.ctypes.data) + place * width * size
                    initial = _row_addresses(offsets, 0, offsets, KERNEL_ROWS)
                    corner = np.intp(products.ctypes.data) + top * stride + place * width * size
                    for row in range(0, height, KERNEL_ROWS):
                        source = np.intp(block.ctypes.data) + row * BLOCK_STRIDE * size
                        spare = np.intp(block.ctypes.data) + BLOCK_ROWS * BLOCK_STRIDE * size
                        targets = _row_addresses(corner + row * stride, stride, spare, height - row)
                        starts = targets if first else initial
                        # Each call prefetches a different part of the next strip.
                        share = row // KERNEL_ROWS * (LANES // UNROLL) & (width - 1)
                        ahead = following + share * depth * size
                        if integers:
                            _int16_kernel(source, strip, ahead, depth, starts, targets)
                        elif width == WIDE_STRIP:
                            _wide_kernel(source, strip, ahead, depth, starts, targets)
                        else:
                            _narrow_kernel(source, strip, ahead, depth, starts, targets)
