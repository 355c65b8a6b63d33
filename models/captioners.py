"""The captioners of Sun, Wang and Yeh (2017)."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from clipmill.models.layers import Cell, Dropout, Scale, State
from clipmill.models.network import Captioner, Classifier, Encoded, Shape
from clipmill.models.words import MAX_LENGTH

FRAME_DROPOUT = 0.7


class ProjectingCaptioner(Captioner):
    """A captioner that first projects each frame to the model's width."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.scale = Scale(math.prod(shape.frame_shape), shape.parts)
        self.frame_dropout = Dropout(FRAME_DROPOUT)
        self.projection = nn.Linear(math.prod(shape.frame_shape), shape.width)
        self.context = nn.Sequential(
            nn.LayerNorm(shape.width), self.dropout, nn.Linear(shape.width, 4 * shape.width)
        )
        self.decoder = Cell(shape.word_width, shape.width)

    def project(self, frames: Tensor) -> Tensor:
        projected = self.projection(self.frame_dropout(self.scale(frames)))
        return functional.layer_norm(projected, [self.shape.width])


class MeanPool(ProjectingCaptioner):
    """Two stacked LSTMs see the mean of the frames at every word."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.second = Cell(shape.width, shape.width)
        self.second_bias = nn.Parameter(torch.zeros(4 * shape.width))

    def encode(self, frames: Tensor) -> Encoded:
        mean = self.project(frames).mean(1)
        state = (torch.zeros_like(mean),) * 4
        return Encoded(mean[:, None], state, [self.context(mean)] * MAX_LENGTH)

    def step(self, context: Tensor, words: Tensor, state: State) -> tuple[Tensor, State]:
        first = self.decoder(context, self.embedding(words), *state[:2])
        second = self.second(self.second_bias.to(context.dtype), first[0], *state[2:])
        return second[0], first + second


class S2vt(ProjectingCaptioner):
    """The first LSTM reads frames, then their mean; the second reads padding, then words."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.encoder = nn.LSTM(shape.width, shape.width, batch_first=True)

    def encode(self, frames: Tensor) -> Encoded:
        count = frames.shape[1]
        projected = self.project(frames)
        # With zeros as the padding frame, the LSTM would forget the clip during a long caption.
        padding = projected.mean(1, keepdim=True).expand(-1, MAX_LENGTH, -1)
        padded = torch.cat([projected, padding], dim=1)
        steps = self._run_encoder(padded) + padded
        context = self.context(steps).unbind(1)
        state = self.decoder.read(context[:count])[-1]  # The padding word is all zeros.
        return Encoded(steps[:, :count], state, context[count:])

    def _run_encoder(self, steps: Tensor) -> Tensor:
        # Autocast runs cuDNN's LSTM in float16 even when asked for bfloat16, and without loss
        # scaling its small gradients would vanish. So a GPU runs it in float32.
        with torch.autocast("cuda", enabled=False):
            outputs: Tensor = self.encoder(steps.float() if steps.is_cuda else steps)[0]
        return outputs

    def step(self, context: Tensor, words: Tensor, state: State) -> tuple[Tensor, State]:
        state = self.decoder(context, self.embedding(words), *state)
        return state[0], state


class Multitask(S2vt, Classifier):
    """S2VT whose encoder also classifies."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        if shape.classes:
            self.head = nn.Linear(shape.width, shape.classes)
