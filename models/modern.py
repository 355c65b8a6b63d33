"""The models of the `best` preset, which suit the embeddings of backbones such as CLIP."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from clipmill.models.layers import Cell, Dropout, Scale, State
from clipmill.models.network import Captioner, Classifier, Encoded, Shape
from clipmill.models.words import MAX_LENGTH


class Kernel(Classifier):
    """Kernel ridge regression with a Gaussian kernel and up to `width` Nyström landmarks.

    It is solved in closed form. Training only fits `head`, which calibrates the probabilities.
    """

    GAMMA, RIDGE, INITIAL_LOGIT_SCALE = 2.0, 0.5, 5.0
    landmarks: Tensor
    coefficients: Tensor
    shares: Tensor  # The class priors.

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        size, count = shape.frame_shape[-1], min(shape.width, shape.clips)
        self.scale = Scale(size, shape.parts)
        self.register_buffer("landmarks", torch.zeros(count, size, dtype=torch.float16))
        self.register_buffer("coefficients", torch.zeros(count, shape.classes))
        self.register_buffer("shares", torch.zeros(shape.classes))
        self.head = head = nn.Linear(shape.classes, shape.classes, bias=False)
        head.weight.data = self.INITIAL_LOGIT_SCALE * torch.eye(shape.classes)

    def unsolved(self, clips: int) -> Self:
        """Return a network like this one before it has seen labels, for so many training clips."""
        return type(self)(replace(self.shape, clips=clips)).to(self.shares.device)

    def _unit_vectors(self, frames: Tensor) -> Tensor:
        return functional.normalize(self.scale(frames).mean(1))

    def _kernel(self, vectors: Tensor) -> Tensor:
        return (self.GAMMA * (vectors @ self.landmarks.float().T - 1)).exp()

    def solve(self, batches: Iterable[tuple[Tensor, Tensor, Tensor]]) -> None:
        count = self.shape.classes
        self.solve_labels((f, functional.one_hot(c, count), w) for f, c, w in batches)

    def solve_labels(self, batches: Iterable[tuple[Tensor, Tensor, Tensor]]) -> None:
        embedded = [(self._unit_vectors(frames), *labels) for frames, *labels in batches]
        vectors, flags, weights = map(torch.cat, zip(*embedded, strict=True))
        self.shares.copy_(weights @ flags.float() / weights.sum())
        self._regress(vectors, flags.float() - self.shares, weights)

    def _regress(self, vectors: Tensor, targets: Tensor, weights: Tensor) -> None:
        evenly_spaced = torch.linspace(0, len(vectors) - 1, len(self.landmarks)).round().long()
        self.landmarks.copy_(vectors[evenly_spaced])
        left = self.RIDGE * self._kernel(self.landmarks.float()).double()
        left.diagonal().add_(1e-4)  # Two landmarks may be identical.
        right = torch.zeros_like(self.coefficients, dtype=torch.float64)
        for rows in torch.arange(len(vectors)).split(4096):
            kernel = self._kernel(vectors[rows]).double()
            left += kernel.T * weights[rows] @ kernel
            right += kernel.T * weights[rows] @ targets[rows].double()
        self.coefficients.copy_(torch.linalg.solve(left, right))

    def encode(self, frames: Tensor) -> Encoded:
        with torch.autocast(frames.device.type, enabled=False):
            scores = self._kernel(self._unit_vectors(frames)) @ self.coefficients
        # With several labels, `label_logits` adds the priors.
        return Encoded((scores if self.shape.multi_label else scores + self.shares)[:, None])


class Gated(Captioner):
    """One LSTM sees the clip at every word, and a gate adds the clip directly to its output."""

    FRAME_DROPOUT, WORD_DROPOUT = 0.1, 0.1

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        size, width = shape.frame_shape[-1], shape.width
        self.scale = Scale(size, shape.parts)
        self.context = nn.Sequential(
            Dropout(self.FRAME_DROPOUT),
            nn.Linear(size, width),
            nn.LayerNorm(width, elementwise_affine=False),
            self.dropout,
            nn.Linear(width, 5 * width),
        )
        self.word_dropout = Dropout(self.WORD_DROPOUT)
        self.decoder = Cell(shape.word_width, width)
        self.gate = nn.Linear(width, width)

    def encode(self, frames: Tensor) -> Encoded:
        steps = self.scale(frames)
        if self.training:  # Augment the data with a random weighted mean of the frames.
            weights = torch.empty_like(steps[..., :1]).exponential_()
            steps = steps * weights / weights.mean(1, keepdim=True)
        context = self.context(steps.mean(1))
        state = (context.new_zeros(len(context), self.shape.width),) * 2
        return Encoded(context[:, None], state, [context] * MAX_LENGTH)

    def step(self, context: Tensor, words: Tensor, state: State) -> tuple[Tensor, State]:
        for_cell, for_words = context.split(4 * self.shape.width, dim=1)
        state = self.decoder(for_cell, self.word_dropout(self.embedding(words)), *state)
        return state[0] + self.gate(state[0]).sigmoid() * for_words, state
