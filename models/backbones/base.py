"""What the extractor may ask of any backbone."""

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
    size: int | None  # the input's, in place of the backbone's own
    device: torch.device


class WeightsError(Exception):
    """The weights are those of another network."""


class Backbone(nn.Module, ABC):
    """Is built from `Options`, ready on its device. No frame may affect another's features."""

    core_frames = 4
    """How many frames a core takes at once. More repay reading the weights; fewer stay in cache."""

    @abstractmethod
    def trunk(self, pixels: Tensor) -> Tensor:
        """Read uint8 [frames, height, width, 3]. On a CPU, each core brings a few frames."""

    @abstractmethod
    def layers(self, trunk: Tensor) -> dict[str, Tensor]:
        """Turn the trunk's output for a whole batch into the layers that are stored."""


class Normalise(nn.Module):
    """Turns bytes into a network's input: resized whole, and channels-last in memory."""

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
