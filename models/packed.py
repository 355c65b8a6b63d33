"""Products on a CPU through oneDNN, with weights that are put in its kernels' layout only once.

These operators are the ones that torch's compiler emits, and they are private. So each is first
tried on a small example, and public operators take its place unless it gives their result.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

Product = Callable[[Tensor], Tensor]
ROWS = 256  # the layout suits about this many rows at a time, and works for any number
ZERO = 128  # This byte stands for zero.


def packed_linear(weight: Tensor, bias: Tensor | None) -> Product:
    dtype = weight.dtype
    bias = None if bias is None else bias.detach().to(dtype, copy=True)  # so that its file closes
    multiply = _linear(weight.detach(), bias, _agrees(_linear_example, dtype))
    return lambda rows: multiply(rows.to(dtype))


def packed_convolution(weight: Tensor, bias: Tensor | None, size: int, groups: int = 1) -> Product:
    """Return a convolution that keeps its input's size. One with a bias ends in a ReLU."""
    bias = None if bias is None else bias.clone()
    return _convolution(weight, bias, size, groups, _agrees(_convolution_example, weight.dtype))


def packed_bytes(weight: Tensor, groups: int, dtype: torch.dtype) -> Product:
    """Return a 1x1 convolution from bytes to `dtype`. Each row of weights has its own scale."""
    return _bytes(weight, groups, dtype, _agrees(_bytes_example, dtype))


def pack_linears(
    network: nn.Module, pack: Callable[[Tensor, Tensor | None], Product] = packed_linear
) -> None:
    """Speed up the dense layers of a network on a CPU, which can then no longer be trained."""
    for layer in network.modules():
        if type(layer) is nn.Linear and layer.weight.is_cpu:
            layer.forward = pack(layer.weight, layer.bias)  # type: ignore[method-assign, assignment]


def _linear(weight: Tensor, bias: Tensor | None, private: bool) -> Product:
    if not private:
        return lambda rows: functional.linear(rows, weight, bias)
    weight = torch.ops.mkldnn._reorder_linear_weight(weight, ROWS)
    multiply = torch.ops.mkldnn._linear_pointwise
    return lambda rows: multiply(rows, weight, bias, "none", [], "")


def _convolution(
    weight: Tensor, bias: Tensor | None, size: int, groups: int, private: bool
) -> Product:
    if not private:
        finish = nn.Identity() if bias is None else nn.ReLU(inplace=True)
        return lambda images: finish(functional.conv2d(images, weight, bias, 1, "same", 1, groups))
    geometry = [weight.shape[-1] // 2] * 2, [1, 1], [1, 1], groups
    shape = [1, weight.shape[1] * groups, size, size]
    weight = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, shape)
    activation = "none" if bias is None else "relu"
    convolve = torch.ops.mkldnn._convolution_pointwise
    return lambda images: convolve(images, weight, bias, *geometry, activation, [], "")


def _bytes(weight: Tensor, groups: int, dtype: torch.dtype, private: bool) -> Product:
    scales = weight.abs().amax(1, keepdim=True).clamp(min=1e-30) / 127
    steps = (weight / scales).round()
    if not private:
        convolve = _convolution(steps * scales, None, ROWS, groups, private)
        return lambda images: convolve(images.float() - ZERO).to(dtype)
    steps, scales = steps.to(torch.int8), scales.flatten()
    zeros, geometry = torch.zeros(len(scales), dtype=torch.int64), ([1, 1], [0, 0], [1, 1], groups)
    shape = [1, weight.shape[1] * groups, ROWS, 1]
    steps = torch.ops.onednn.qconv_prepack(steps, scales, 1.0, ZERO, *geometry, shape)
    return lambda images: torch.ops.onednn.qconv_pointwise(
        images, 1.0, ZERO, steps, scales, zeros, None, *geometry, 1.0, 0, dtype, "none", [], ""
    )


@cache
@torch.no_grad()
def _agrees(example: Callable[[torch.dtype, bool], Tensor], dtype: torch.dtype) -> bool:
    """Tell whether the private operators give what the public ones give, but for rounding."""
    expected = example(dtype, False)
    try:
        found = example(dtype, True)
        error = (found.float() - expected.float()).norm() / expected.float().norm()
    except Exception:  # Another build of torch may lack them, or refuse these arguments in any way.
        return False
    alike = (found.shape, found.dtype) == (expected.shape, expected.dtype)
    return alike and bool(error < max(2 * torch.finfo(dtype).eps, 1e-4))


def _drawn(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Return values from -1 to 1, without touching torch's random state."""
    chance = torch.Generator().manual_seed(sum(shape))
    return torch.empty(shape).uniform_(-1, 1, generator=chance).to(dtype)


def _linear_example(dtype: torch.dtype, private: bool) -> Tensor:
    multiply = _linear(_drawn(48, 64, dtype=dtype), _drawn(48, dtype=dtype), private)
    return multiply(_drawn(2, 5, 64, dtype=dtype))


def _convolution_example(dtype: torch.dtype, private: bool) -> Tensor:
    first = _convolution(_drawn(128, 3, 3, 3, dtype=dtype), _drawn(128, dtype=dtype), 6, 1, private)
    grouped = _convolution(_drawn(128, 64, 1, 1, dtype=dtype), None, 6, 2, private)
    return grouped(first(_drawn(1, 6, 6, 3, dtype=dtype).permute(0, 3, 1, 2)))


def _bytes_example(dtype: torch.dtype, private: bool) -> Tensor:
    images = (ZERO + 127 * _drawn(1, 6, 1, 128)).byte().permute(0, 3, 1, 2)
    return _bytes(_drawn(128, 64, 1, 1), 2, dtype, private)(images)
