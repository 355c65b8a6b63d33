"""What the training loop and the decoder may ask of any model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from clipmill.models.layers import Dropout, Part, Scale, State
from clipmill.models.words import PAD, SPECIAL, START


@dataclass(frozen=True)
class Shape:
    """All that is needed to build a network before its weights are loaded."""

    frames: int
    frame_shape: Sequence[int]
    width: int
    dropout: float
    classes: int = 0
    words: int = 0  # besides the special ones
    word_width: int = 0
    parts: Sequence[Part] = ()  # of a frame's last dimension, one from each backbone
    clips: int = 0  # in the training split
    members: int = 1
    hints: bool = False  # whether a backbone can tell which words match a clip


class Encoded(NamedTuple):
    """A batch of clips, read once for their class and for all their captions."""

    steps: Tensor  # [clips, steps, width]
    state: State = ()  # where the decoder starts
    context: Sequence[Tensor] = ()  # what the decoder sees of each clip at each position
    hints: Tensor | None = None  # [clips, vocabulary], added to the logits when decoding


class Network(nn.Module, ABC):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.dropout = Dropout(shape.dropout)

    def calibrate(self, batches: Iterable[Tensor]) -> None:
        """Take whatever statistics are needed from the training clips."""
        for module in self.children():
            if isinstance(module, Scale):
                module.fit(batches)

    @abstractmethod
    def encode(self, frames: Tensor) -> Encoded:
        """Read [clips, frames, *frame_shape]."""


class Classifier(Network):
    head: nn.Module

    def solve(self, batches: Iterable[tuple[Tensor, Tensor, Tensor]]) -> None:
        """Set what needs no gradients, from the training clips, their classes and weights."""

    def class_logits(self, encoded: Encoded) -> Tensor:
        """Return [clips, steps, classes]. Every step learns to name the clip's class."""
        logits: Tensor = self.head(self.dropout(encoded.steps))
        return logits.float()

    def probabilities(self, encoded: Encoded) -> Tensor:
        """Return [clips, classes]."""
        return self.class_logits(encoded).softmax(-1).mean(1)


class Captioner(Network):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        size = len(SPECIAL) + shape.words
        self.embedding = nn.Embedding(size, shape.word_width, padding_idx=PAD)
        self.output = nn.Linear(shape.width, size)

    @torch.no_grad()
    def use_vectors(self, vectors: Tensor) -> None:
        """Start the embedding from [words, word_width]. Special words keep their random ones."""
        self.embedding.weight[len(SPECIAL) :].copy_(vectors / vectors.square().mean().sqrt())

    @torch.no_grad()
    def use_frequencies(self, counts: Tensor) -> None:
        """Start from how often each word occurs, which would otherwise take an epoch to learn."""
        self.output.bias.copy_(((counts + 1) / (counts + 1).sum()).log())

    @abstractmethod
    def step(self, context: Tensor, words: Tensor, state: State) -> tuple[Tensor, State]:
        """Read one word for each row; return what predicts the next word, and the new state."""

    def next_words(
        self, encoded: Encoded, position: int, clips: Tensor, words: Tensor, state: State
    ) -> tuple[Tensor, State]:
        """Take a step while decoding, and return [rows, vocabulary] of logits."""
        hidden, state = self.step(encoded.context[position][clips], words, state)
        logits = self.output(hidden)
        return logits if encoded.hints is None else logits.add_(encoded.hints[clips]), state

    def word_states(
        self, encoded: Encoded, clips: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Read each caption up to each of its words.

        `targets` is [captions, length], longest first, and `clips` says whose each caption is.
        Returns [words, width] for `output`, and the [words] to predict, position by position.
        Captions drop out as they end, so nothing is spent on padding.
        """
        live = (targets != PAD).sum(0).tolist()
        state = tuple(part[clips] for part in encoded.state)
        words = torch.full_like(clips, START)
        hidden, expected = [], []
        for position, rows in enumerate(filter(None, live)):
            context = encoded.context[position].index_select(0, clips[:rows])
            output, state = self.step(context, words[:rows], tuple(part[:rows] for part in state))
            words = targets[:rows, position]
            hidden.append(output)
            expected.append(words)
        return self.dropout(torch.cat(hidden)), torch.cat(expected)
