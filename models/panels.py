"""Matrix products in float32 or int16 on one core, compiled by numba, in the manner of GotoBLAS.

The weights are cut once into panels, each as wide as a few vector registers. Every output is summed
in the order of its inputs, so a row's result never depends on the other rows. With MKL it does, and
MKL also packs the weights again at each call and leaves AVX-512 unused on AMD processors.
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

from clipmill.models.packed import Product, packed_linear

Floats = NDArray[np.float32]
NARROW, WIDE = 16, 64  # These are a panel's widths for AVX2 or NEON, and for AVX-512.
ROWS = 6  # The sums of so many rows and one panel fill the registers.
HEIGHT, DEPTH = 34 * ROWS, 256  # A block of so many rows and inputs stays in a core's cache.
LINE = 16  # A cache line holds so many values.
STRIDE = DEPTH + LINE  # Rows that lie a power of two apart would evict each other from the cache.
UNROLLED = 4
LARGEST = 4095  # An int16 row holds nothing larger.


def panel_products(weight: Tensor, bias: Tensor | None = None) -> Product:
    """Return what turns [rows, groups, inputs] into [rows, groups, outputs].

    `weight` is [groups, outputs, inputs], and `bias` is [outputs].
    """
    assert _fits(weight)
    width = WIDE if torch.backends.cpu.get_cpu_capability() == "AVX512" else NARROW
    offsets = torch.zeros(weight.shape[:2]) + (0 if bias is None else bias.detach())
    multiply = _prepared(weight.detach(), offsets, width, integers=False)
    return lambda rows: multiply(rows.float())


def integer_products(weight: Tensor) -> Product:
    """The same for int16 rows within ±LARGEST, which AVX2 multiplies two for the price of one.

    Each output's weights are rounded as finely as they can be without a sum overflowing 32 bits.
    """
    assert _fits(weight) and weight.shape[2] <= 2 * DEPTH
    sizes, room = weight.abs(), 2**31 / LARGEST - weight.shape[2]
    scales = torch.maximum(sizes.sum(2) / room, sizes.amax(2) / (2**15 - 1)).clamp(min=1e-30)
    steps = (weight / scales[..., None]).round().to(torch.int16)
    # A pair of integers travels in the place of one float.
    multiply = _prepared(steps.view(torch.float32), scales, NARROW, integers=True)
    return lambda rows: multiply(rows.view(torch.float32))


def _prepared(weight: Tensor, constants: Tensor, width: int, *, integers: bool) -> Product:
    panels = weight.unflatten(1, (-1, width)).transpose(2, 3).contiguous().numpy()
    groups, outputs, inputs = weight.shape

    def product(rows: Tensor) -> Tensor:
        assert rows.shape[1:] == (groups, inputs)
        products = torch.empty(len(rows), groups, outputs, dtype=torch.float32)
        _multiply(rows.contiguous().numpy(), panels, constants.numpy(), integers, products.numpy())
        return products

    return product


def panel_linear(weight: Tensor, bias: Tensor | None) -> Product:
    """Return a dense layer for one core. It is oneDNN's if the weights make no whole panels."""
    if not _fits(weight):
        return packed_linear(weight, bias)
    product = panel_products(weight[None], bias)
    return lambda rows: product(rows.reshape(-1, 1, rows.shape[-1])).view(*rows.shape[:-1], -1)


def _fits(weight: Tensor) -> bool:
    outputs, inputs = weight.shape[-2:]
    return weight.dtype == torch.float32 and not outputs % WIDE and not inputs % UNROLLED


def _microkernel(width: int, *, integers: bool = False) -> Any:
    """Return the innermost loop, written in LLVM's vector instructions.

    It multiplies ROWS rows of `depth` values in a `block` by a `panel`, adds the sums at `starts`
    and writes them to `targets`. Meanwhile it prefetches what lies `ahead`. All but `depth` are
    addresses. With `integers`, the sums begin at zero and are scaled by what is at `starts`.
    """
    single, number = ir.FloatType(), ir.IntType(32)
    vector, parts = ir.VectorType(single, LINE), range(0, width, LINE)
    whole = ir.VectorType(number, LINE)
    # LLVM would regroup the integer sums of an unrolled loop, and run out of registers.
    unrolled = 1 if integers else UNROLLED

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        block, panel, ahead, depth = arguments[:4]
        starts, targets = (cgutils.unpack_tuple(builder, rows) for rows in arguments[4:])
        zero = depth.type(0)

        def at(address: Any, index: Any, offset: int, kind: Any = vector) -> Any:
            first = builder.inttoptr(address, single.as_pointer())
            value = builder.gep(first, [builder.add(index, depth.type(offset))])
            return builder.bitcast(value, kind.as_pointer())

        def load(address: Any, index: Any) -> list[Any]:
            return [builder.load(at(address, index, part), align=4) for part in parts]

        def call(name: str, result: Any, *values: Any) -> Any:
            kind = ir.FunctionType(result, [value.type for value in values])
            return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)

        def add_input(index: Any) -> None:
            weights = load(panel, builder.mul(index, depth.type(width)))
            for row, totals in enumerate(sums):
                value = builder.load(at(block, index, row * STRIDE, single))
                value = builder.insert_element(vector(None), value, zero)
                value = builder.shuffle_vector(value, value, ir.VectorType(number, LINE)(None))
                for weight, total in zip(weights, totals, strict=True):
                    builder.store(multiply_add(value, weight, builder.load(total)), total)

        def multiply_add(value: Any, weight: Any, total: Any) -> Any:
            if integers:
                return builder.add(total, _paired_products(builder, value, weight))
            return call(f"llvm.fmuladd.v{LINE}f32", vector, value, weight, total)

        firsts = [[whole(None) for _ in parts] if integers else load(s, zero) for s in starts]
        sums = [[cgutils.alloca_once_value(builder, v) for v in row] for row in firsts]
        with cgutils.for_range_slice(builder, zero, depth, depth.type(unrolled)) as (first, _):
            line = at(ahead, builder.mul(first, depth.type(LINE // UNROLLED)), 0, ir.IntType(8))
            data_into_second_level = number(0), number(2), number(1)
            call("llvm.prefetch.p0", ir.VoidType(), line, *data_into_second_level)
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
        context: Any, block: Any, panel: Any, ahead: Any, depth: Any, starts: Any, targets: Any
    ) -> Any:
        return types.void(*[types.intp] * 4, *[types.UniTuple(types.intp, ROWS)] * 2), generate

    return intrinsic(typed)


def _paired_products(builder: Any, one: Any, other: Any) -> Any:
    """Multiply two vectors of int16 and add each pair of products. LLVM makes this VPMADDWD."""
    halves, wide = (ir.VectorType(ir.IntType(bits), 2 * LINE) for bits in (16, 32))
    products = builder.mul(*(builder.sext(builder.bitcast(v, halves), wide) for v in (one, other)))
    places = (ir.VectorType(ir.IntType(32), LINE)(list(range(n, 2 * LINE, 2))) for n in (0, 1))
    return builder.add(*(builder.shuffle_vector(products, products, each) for each in places))


_narrow, _wide = _microkernel(NARROW), _microkernel(WIDE)
_paired = _microkernel(NARROW, integers=True)
inlined = njit(inline="always")
compiled = njit(nogil=True, cache=True, error_model="numpy")


@inlined
def _rows(address: Any, stride: int, spare: Any, count: int) -> tuple[int, ...]:
    """Return the addresses of ROWS rows. Those beyond the first `count` are all at `spare`."""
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
    rows: Floats, panels: Floats, constants: Floats, integers: bool, products: Floats
) -> None:
    """Fill `products`. `panels` is [groups, panels, inputs, width], and all are contiguous.

    `constants` has each output's bias or, with `integers`, its scale.
    """
    groups, across, inputs, width = panels.shape
    size, stride = rows.itemsize, products.strides[0]
    block = np.zeros((HEIGHT + 1, STRIDE), np.float32)
    for group in range(groups):
        for top in range(0, len(rows), HEIGHT):
            height = min(HEIGHT, len(rows) - top)
            for first in range(0, inputs, DEPTH):
                depth = min(DEPTH, inputs - first)
                for row in range(height):
                    for column in range(depth):
                        block[row, column] = rows[top + row, group, np.uint64(first + column)]
                for number in range(across):
                    place = group * across + number
                    panel = np.intp(panels.ctypes.data) + (place * inputs + first) * width * size
                    following = panel + inputs * width * size
                    offsets = np.intp(constants.ctypes.data) + place * width * size
                    corner = np.intp(products.ctypes.data) + top * stride + place * width * size
                    for row in range(0, height, ROWS):
                        source = np.intp(block.ctypes.data) + row * STRIDE * size
                        spare = np.intp(block.ctypes.data) + HEIGHT * STRIDE * size
                        targets = _rows(corner + row * stride, stride, spare, height - row)
                        starts = targets if first else _rows(offsets, 0, offsets, ROWS)
                        # Each call prefetches another share of the following panel.
                        share = row // ROWS * (LINE // UNROLLED) & (width - 1)
                        ahead = following + share * depth * size
                        if integers:
                            _paired(source, panel, ahead, depth, starts, targets)
                        elif width == WIDE:
                            _wide(source, panel, ahead, depth, starts, targets)
                        else:
                            _narrow(source, panel, ahead, depth, starts, targets)
