"""The interface that every backbone implements."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional


class Options(NamedTuple):
    name: str
    weights: Mapping[str, Tensor]
    precision: str
    size: int | None  # An input size that overrides the backbone's default.
    device: torch.device


class WeightsError(Exception):
    """The weights belong to a different network."""


class Backbone(nn.Module, ABC):
    """A feature network. Its constructor takes `Options` and puts the weights on the device.

    A frame's features must not depend on the other frames in the batch.
    """

    frames_per_core = 4
    """The batch size of one CPU core. A larger one reuses weights more, but overflows the cache."""

    @abstractmethod
    def trunk(self, pixels: Tensor) -> Tensor:
        """Process uint8 [frames, height, width, 3]. On a CPU, each core calls this separately."""

    @abstractmethod
    def layers(self, trunk: Tensor) -> dict[str, Tensor]:
        """Turn the trunk's output for a whole batch into the layers that are stored."""


class Normalise(nn.Module):
    """Resizes uint8 frames without cropping and standardises them. The result is channels-last."""

    mean: Tensor
    deviation: Tensor

    def __init__(
        self, size: Sequence[int], mean: Sequence[float], deviation: Sequence[float], mode: str
    ) -> None:
        super().__init__()
        self._size, self._mode = tuple(size), mode
        self.register_buffer("mean", 255 * torch.tensor(mean).view(-1, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(deviation).view(-1, 1, 1))

    def forward(self, pixels: Tensor) -> Tensor:
        images = pixels.permute(0, 3, 1, 2).float()
        if images.shape[2:] != self._size:
            images = functional.interpolate(images, self._size, mode=self._mode, antialias=True)
            images = images.clamp_(0, 255)
        return (images - self.mean) / self.deviation
