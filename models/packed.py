"""Convolutions for inference on a CPU, through the oneDNN operators that torch's compiler emits."""

import torch
from torch import Tensor, nn


class PackedConvolution(nn.Module):
    """A convolution with its ReLU. Its weights are put in the kernel's layout only once."""

    def __init__(self, layer: nn.Conv2d, size: int) -> None:
        super().__init__()
        self._geometry = layer.padding, layer.stride, layer.dilation, layer.groups
        self._bias = layer.bias
        self._weight = torch.ops.mkldnn._reorder_convolution_weight(
            layer.weight, *self._geometry, [1, layer.in_channels, size, size]
        )

    def forward(self, images: Tensor) -> Tensor:
        result: Tensor = torch.ops.mkldnn._convolution_pointwise(
            images, self._weight, self._bias, *self._geometry, "relu", [], ""
        )
        return result


def pack(layers: nn.Sequential, size: int) -> nn.Sequential:
    """Pack convolutions with ReLUs, between halving pools, for pictures of this size."""
    packed = nn.Sequential()
    for layer in layers:
        if isinstance(layer, nn.Conv2d):
            packed.append(PackedConvolution(layer, size))
        elif isinstance(layer, nn.MaxPool2d):
            packed.append(layer)
            size //= 2
    return packed
