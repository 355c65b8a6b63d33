"""Linear layers and convolutions for a CPU, with weights prepacked into oneDNN's memory layout.

They call the private operators that torch's compiler emits. Each is first checked against the
public operator on a small example. If it fails or disagrees, the public operator is used.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional

Layer = Callable[[Tensor], Tensor]
TYPICAL_ROWS = 256  # The layout is tuned for about this many rows, and works for any number.
ZERO_POINT = 128  # The uint8 value that stands for zero.


def packed_linear(weight: Tensor, bias: Tensor | None) -> Layer:
    dtype = weight.dtype
    # Without a copy, the bias would keep the whole weights file mapped in memory.
    bias = None if bias is None else bias.detach().to(dtype, copy=True)
    multiply = _linear(weight.detach(), bias, _private_operators_work(_linear_example, dtype))
    return lambda rows: multiply(rows.to(dtype))


def packed_convolution(weight: Tensor, bias: Tensor | None, size: int, groups: int = 1) -> Layer:
    """Return a convolution that keeps its input's size. If it has a bias, a ReLU follows."""
    bias = None if bias is None else bias.clone()
    return _convolution(
        weight, bias, size, groups, _private_operators_work(_convolution_example, weight.dtype)
    )


def packed_int8_convolution(weight: Tensor, groups: int, dtype: torch.dtype) -> Layer:
    """Return a 1x1 convolution from uint8 to `dtype`, with int8 weights scaled per channel."""
    return _int8_convolution(weight, groups, dtype, _private_operators_work(_int8_example, dtype))


def pack_linears(
    network: nn.Module, pack: Callable[[Tensor, Tensor | None], Layer] = packed_linear
) -> None:
    """Prepack a network's linear layers on a CPU. It cannot be trained afterwards."""
    for layer in network.modules():
        if type(layer) is nn.Linear and layer.weight.is_cpu:
            layer.forward = pack(layer.weight, layer.bias)  # type: ignore[method-assign, assignment]


def _linear(weight: Tensor, bias: Tensor | None, private: bool) -> Layer:
    if not private:
        return lambda rows: functional.linear(rows, weight, bias)
    weight = torch.ops.mkldnn._reorder_linear_weight(weight, TYPICAL_ROWS)
    multiply = torch.ops.mkldnn._linear_pointwise
    return lambda rows: multiply(rows, weight, bias, "none", [], "")


def _convolution(
    weight: Tensor, bias: Tensor | None, size: int, groups: int, private: bool
) -> Layer:
    if not private:
        finish = nn.Identity() if bias is None else nn.ReLU(inplace=True)
        return lambda images: finish(functional.conv2d(images, weight, bias, 1, "same", 1, groups))
    geometry = [weight.shape[-1] // 2] * 2, [1, 1], [1, 1], groups
    shape = [1, weight.shape[1] * groups, size, size]
    weight = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, shape)
    activation = "none" if bias is None else "relu"
    convolve = torch.ops.mkldnn._convolution_pointwise
    return lambda images: convolve(images, weight, bias, *geometry, activation, [], "")


def _int8_convolution(weight: Tensor, groups: int, dtype: torch.dtype, private: bool) -> Layer:
    scales = weight.abs().amax(1, keepdim=True).clamp(min=1e-30) / 127
    quantised = (weight / scales).round()
    if not private:
        convolve = _convolution(quantised * scales, None, TYPICAL_ROWS, groups, private)
        return lambda images: convolve(images.float() - ZERO_POINT).to(dtype)
    quantised, scales = quantised.to(torch.int8), scales.flatten()
    zeros, geometry = torch.zeros(len(scales), dtype=torch.int64), ([1, 1], [0, 0], [1, 1], groups)
    shape = [1, weight.shape[1] * groups, TYPICAL_ROWS, 1]
    quantised = torch.ops.onednn.qconv_prepack(quantised, scales, 1.0, ZERO_POINT, *geometry, shape)
    return lambda images: torch.ops.onednn.qconv_pointwise(
        images,
        1.0,
        ZERO_POINT,
        quantised,
        scales,
        zeros,
        None,
        *geometry,
        1.0,
        0,
        dtype,
        "none",
        [],
        "",
    )


@cache
@torch.no_grad()
def _private_operators_work(
    example: Callable[[torch.dtype, bool], Tensor], dtype: torch.dtype
) -> bool:
    """Return whether the private operators match the public ones to within rounding."""
    expected = example(dtype, False)
    try:
        found = example(dtype, True)
        error = (found.float() - expected.float()).norm() / expected.float().norm()
    except Exception:  # Another build of torch may lack them, or refuse these arguments in any way.
        return False
    same_type = (found.shape, found.dtype) == (expected.shape, expected.dtype)
    return same_type and bool(error < max(2 * torch.finfo(dtype).eps, 1e-4))


def _uniform(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Return values from -1 to 1, without touching torch's random state."""
    generator = torch.Generator().manual_seed(sum(shape))
    return torch.empty(shape).uniform_(-1, 1, generator=generator).to(dtype)


def _linear_example(dtype: torch.dtype, private: bool) -> Tensor:
    multiply = _linear(_uniform(48, 64, dtype=dtype), _uniform(48, dtype=dtype), private)
    return multiply(_uniform(2, 5, 64, dtype=dtype))


def _convolution_example(dtype: torch.dtype, private: bool) -> Tensor:
    first = _convolution(
        _uniform(128, 3, 3, 3, dtype=dtype), _uniform(128, dtype=dtype), 6, 1, private
    )
    grouped = _convolution(_uniform(128, 64, 1, 1, dtype=dtype), None, 6, 2, private)
    return grouped(first(_uniform(1, 6, 6, 3, dtype=dtype).permute(0, 3, 1, 2)))


def _int8_example(dtype: torch.dtype, private: bool) -> Tensor:
    images = (ZERO_POINT + 127 * _uniform(1, 6, 1, 128)).byte().permute(0, 3, 1, 2)
    return _int8_convolution(_uniform(128, 64, 1, 1), 2, dtype, private)(images)
