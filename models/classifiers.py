"""The classifiers of Sun, Wang and Yeh (2017)."""

import math
from collections.abc import Iterable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from clipmill.models.layers import Cell, Scale
from clipmill.models.network import Classifier, Encoded, Shape


class Vote(Classifier):
    """A dense layer classifies each frame, and the clip takes the majority."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.scale = Scale(math.prod(shape.frame_shape), shape.parts)
        self.head = nn.Linear(math.prod(shape.frame_shape), shape.classes)

    def encode(self, frames: Tensor) -> Encoded:
        return Encoded(self.scale(frames))

    def probabilities(self, encoded: Encoded) -> Tensor:
        """Return the share of votes. The mean probability is one more vote, which breaks ties."""
        per_frame = self.class_logits(encoded).softmax(-1)
        votes = functional.one_hot(per_frame.argmax(-1), self.shape.classes).sum(1)
        return (votes + per_frame.mean(1)) / (per_frame.shape[1] + 1)


class TemporalPooling(Classifier):
    """Max-pools 3 frames by 2 by 2 cells, then two dense layers. The last window may be short."""

    WINDOW = 3

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        size = self._pool(torch.zeros(1, shape.frames, *shape.frame_shape)).numel()
        self.scale = Scale(size, shape.parts)
        self.dense = nn.Linear(size, shape.width)
        self.head = nn.Linear(shape.width, shape.classes)

    def _pool(self, frames: Tensor) -> Tensor:
        windows = torch.stack([part.amax(1) for part in frames.float().split(self.WINDOW, 1)], 1)
        cells = functional.max_pool2d(windows.flatten(0, 1).permute(0, 3, 1, 2), 2)
        return cells.permute(0, 2, 3, 1).reshape(len(frames), 1, -1, frames.shape[-1])

    def calibrate(self, batches: Iterable[Tensor]) -> None:
        super().calibrate(map(self._pool, batches))

    def encode(self, frames: Tensor) -> Encoded:
        return Encoded(self.dense(self.dropout(self.scale(self._pool(frames)))).relu())


class Lstm(Classifier):
    """Two stacked LSTMs classify at each step, and the clip takes the mean probability."""

    # At this model's low learning rate, hundreds of sigmoids would barely move from their random
    # start. So with several labels a clip, the head starts at zero and its output is magnified.
    LABEL_GAIN = 30

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        size = math.prod(shape.frame_shape)
        self.scale = Scale(size, shape.parts)
        self.products = nn.ModuleList(nn.Linear(n, 4 * shape.width) for n in (size, shape.width))
        self.cells = nn.ModuleList(Cell(0, shape.width) for _ in range(2))
        self.head = nn.Linear(shape.width, shape.classes)
        if shape.multi_label:
            for values in self.head.parameters():
                nn.init.zeros_(values)

    def encode(self, frames: Tensor) -> Encoded:
        steps = self.scale(frames)
        for projection, cell in zip(self.products, self.cells, strict=True):
            assert isinstance(cell, Cell)
            states = cell.read(projection(self.dropout(steps)).unbind(1))
            steps = torch.stack([hidden for hidden, _ in states], dim=1)
            steps = functional.layer_norm(steps, [self.shape.width])
        return Encoded(steps)

    def label_logits(self, encoded: Encoded) -> Tensor:
        return self.LABEL_GAIN * self.class_logits(encoded) + self.prior_logits


class Convolution(nn.Conv3d):
    """A 3x3x3 convolution that keeps the size of its input."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels, 3, padding=1, bias=False)

    def forward(self, input: Tensor) -> Tensor:
        if input.shape[2] != 2:
            return super().forward(input)
        # With two frames, torch 2.14's own padding gives a wrong bfloat16 gradient on a CPU.
        padded = functional.pad(input, (0, 0, 0, 0, 1, 1))
        return functional.conv3d(padded, self.weight, padding=(0, 1, 1))


class C3d(Classifier):
    """Convolutions over time and space, on the frames themselves."""

    CHANNELS = (3, 64, 128, 256, 256, 512, 512)

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.blocks = nn.ModuleList(
            nn.Sequential(Convolution(in_channels, out_channels), nn.BatchNorm3d(out_channels))
            for in_channels, out_channels in pairwise(self.CHANNELS)
        )
        self.dense = nn.Linear(self.CHANNELS[-1], shape.width)
        self.head = nn.Linear(shape.width, shape.classes)

    def encode(self, frames: Tensor) -> Encoded:
        values = frames.permute(0, 4, 1, 2, 3) / 127.5 - 1  # [clips, channels, time, height, width]
        for depth, block in enumerate(self.blocks):
            window = (min(2, values.shape[2]) if depth else 1, 2, 2)
            values = functional.max_pool3d(block(values), window, ceil_mode=True).relu()
        return Encoded(self.dense(values.mean((2, 3, 4))).relu()[:, None])
