"""Products on a CPU through oneDNN, with weights that are put in its kernels' layout only once.

These operators are the ones that torch's compiler emits. In float32 they are also twice as fast on
an AMD processor as torch's usual matrix product.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

Product = Callable[[Tensor], Tensor]
ROWS = 256  # the layout suits about this many rows at a time, and works for any number


def packed_linear(weight: Tensor, bias: Tensor | None) -> Product:
    dtype, weight = weight.dtype, torch.ops.mkldnn._reorder_linear_weight(weight.detach(), ROWS)
    bias = None if bias is None else bias.to(dtype, copy=True)  # so that its file can be closed
    multiply = torch.ops.mkldnn._linear_pointwise
    return lambda rows: multiply(rows.to(dtype), weight, bias, "none", [], "")


def packed_convolution(weight: Tensor, bias: Tensor | None, size: int, groups: int = 1) -> Product:
    """Return a convolution that keeps its input's size. One with a bias ends in a ReLU."""
    geometry = [weight.shape[-1] // 2] * 2, [1, 1], [1, 1], groups
    shape = [1, weight.shape[1] * groups, size, size]
    weight = torch.ops.mkldnn._reorder_convolution_weight(weight, *geometry, shape)
    activation, bias = ("none", None) if bias is None else ("relu", bias.clone())
    convolve = torch.ops.mkldnn._convolution_pointwise
    return lambda images: convolve(images, weight, bias, *geometry, activation, [], "")


def packed_bytes(weight: Tensor, groups: int, zero: int, dtype: torch.dtype) -> Product:
    """Return a 1x1 convolution from bytes to `dtype`. Each row of weights has its own scale."""
    scales = weight.abs().amax(1, keepdim=True).clamp(min=1e-30) / 127
    steps, scales = (weight / scales).round().to(torch.int8), scales.flatten()
    zeros, geometry = torch.zeros(len(scales), dtype=torch.int64), ([1, 1], [0, 0], [1, 1], groups)
    shape = [1, weight.shape[1] * groups, ROWS, 1]
    steps = torch.ops.onednn.qconv_prepack(steps, scales, 1.0, zero, *geometry, shape)
    return lambda images: torch.ops.onednn.qconv_pointwise(
        images, 1.0, zero, steps, scales, zeros, None, *geometry, 1.0, 0, dtype, "none", [], ""
    )


def pack_linears(network: nn.Module) -> None:
    """Speed up the dense layers of a network on a CPU, which can then no longer be trained."""
    for layer in network.modules():
        if (
            type(layer) is nn.Linear
            and layer.weight.is_cpu
            and torch.backends.mkldnn.is_available()
        ):
            layer.forward = packed_linear(layer.weight, layer.bias)  # type: ignore[method-assign, assignment]
