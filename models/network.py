"""The interfaces through which the training loop and the decoder use a model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from clipmill.models.layers import Dropout, Part, Scale, State
from clipmill.models.words import PAD, SPECIAL, START


@dataclass(frozen=True)
class Shape:
    """Everything that is needed to build a network before its weights are loaded."""

    frames: int
    frame_shape: Sequence[int]
    width: int
    dropout: float
    classes: int = 0
    words: int = 0  # The vocabulary size, without the special tokens.
    word_width: int = 0
    parts: Sequence[Part] = ()  # How a frame's last dimension divides among the backbones.
    clips: int = 0  # The number of training clips.
    members: int = 1  # The number of networks in the ensemble.
    hints: bool = False  # Whether the model has a logit bias from CLIP's text encoder.
    multi_label: bool = False  # Whether a clip can be in several classes.
    joint_width: int = 0  # The size of CLIP's space of pictures and texts, if the model uses it.


class Encoded(NamedTuple):
    """A batch of clips, encoded once for the classifier and for all of their captions."""

    steps: Tensor  # [clips, steps, width]
    state: State = ()  # The decoder's initial state.
    context: Sequence[Tensor] = ()  # The decoder's input from each clip, for each word position.
    logit_bias: Tensor | None = None  # [clips, vocabulary], added to the logits when decoding


class Network(nn.Module, ABC):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        self.dropout = Dropout(shape.dropout)

    def calibrate(self, batches: Iterable[Tensor]) -> None:
        """Fit the input normalisation to the training clips."""
        for module in self.children():
            if isinstance(module, Scale):
                module.fit(batches)

    @abstractmethod
    def encode(self, frames: Tensor) -> Encoded:
        """Encode [clips, frames, *frame_shape]."""


class Classifier(Network):
    """A subclass need only handle one class a clip. The `label` methods extend it to several."""

    head: nn.Module
    prior_logits: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        if shape.multi_label:
            self.register_buffer("prior_logits", torch.zeros(shape.classes))

    def solve(self, batches: Iterable[tuple[Tensor, Tensor, Tensor]]) -> None:
        """Fit any closed-form parameters to batches of frames, classes and sample weights."""

    def class_logits(self, encoded: Encoded) -> Tensor:
        """Return [clips, steps, classes]. Each step is trained to predict the clip's class."""
        logits: Tensor = self.head(self.dropout(encoded.steps))
        return logits.float()

    def probabilities(self, encoded: Encoded) -> Tensor:
        """Return [clips, classes]."""
        return self.class_logits(encoded).softmax(-1).mean(1)

    def solve_labels(self, batches: Iterable[tuple[Tensor, Tensor, Tensor]]) -> None:
        """Like `solve`, for [clips, classes] of flags. It repeats each clip for each label."""

        def repeated() -> Iterator[tuple[Tensor, Tensor, Tensor]]:
            for frames, labels, weights in batches:
                clips, classes = labels.nonzero().T
                if len(clips):
                    yield frames[clips], classes, weights[clips]

        self.solve(repeated())

    def label_logits(self, encoded: Encoded) -> Tensor:
        """Return [clips, steps, classes], each for its own sigmoid.

        They start at each class's prior. Otherwise a short training would be spent on learning
        that nearly every answer is no.
        """
        return self.class_logits(encoded) + self.prior_logits


class Captioner(Network):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        size = len(SPECIAL) + shape.words
        self.embedding = nn.Embedding(size, shape.word_width, padding_idx=PAD)
        self.output = nn.Linear(shape.width, size)

    @torch.no_grad()
    def use_vectors(self, vectors: Tensor) -> None:
        """Initialise the embedding from [words, word_width]. Special tokens stay random."""
        self.embedding.weight[len(SPECIAL) :].copy_(vectors / vectors.square().mean().sqrt())

    @torch.no_grad()
    def use_frequencies(self, counts: Tensor) -> None:
        """Initialise the output bias to log word frequencies, which saves about an epoch."""
        self.output.bias.copy_(((counts + 1) / (counts + 1).sum()).log())

    @abstractmethod
    def step(self, context: Tensor, words: Tensor, state: State) -> tuple[Tensor, State]:
        """Feed one word to each row. Return the input for `output`, and the new state."""

    def next_words(
        self, encoded: Encoded, position: int, clips: Tensor, words: Tensor, state: State
    ) -> tuple[Tensor, State]:
        """Take a step while decoding, and return [rows, vocabulary] of logits."""
        hidden, state = self.step(encoded.context[position][clips], words, state)
        logits = self.output(hidden)
        if encoded.logit_bias is not None:
            logits.add_(encoded.logit_bias[clips])
        return logits, state

    def word_states(
        self, encoded: Encoded, clips: Tensor, targets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Run the decoder over the captions with teacher forcing.

        `targets` is [captions, length], longest first, and `clips` holds each caption's clip.
        Returns [words, width] for `output`, and the [words] to predict, position by position.
        Captions drop out as they end, so nothing is spent on padding.
        """
        active = (targets != PAD).sum(0).tolist()
        state = tuple(part[clips] for part in encoded.state)
        words = torch.full_like(clips, START)
        hidden, expected = [], []
        for position, rows in enumerate(filter(None, active)):
            context = _select_rows(encoded.context[position], clips[:rows])
            output, state = self.step(context, words[:rows], tuple(part[:rows] for part in state))
            words = targets[:rows, position]
            hidden.append(output)
            expected.append(words)
        return self.dropout(torch.cat(hidden)), torch.cat(expected)


def _select_rows(values: Tensor, rows: Tensor) -> Tensor:
    """On a GPU, the gradient of `index_select` is summed in a different order on every run."""
    return values[rows] if values.is_cuda else values.index_select(0, rows)
