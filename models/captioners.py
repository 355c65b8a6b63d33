"""The captioners of Sun, Wang and Yeh (2017).

Note: joined inputs. An LSTM whose input joins a clip's vector to a word's computes one product for
each half. The clip's half is the same for all its captions, so `encode` computes it, as `context`.
"""

import math

import torch
from torch import Tensor, nn

from clipmill.models.network import Captioner, Classifier, Encoded, Scale, Shape, State
from clipmill.models.words import MAX_LENGTH


class Cell(nn.Module):
    """An LSTM cell that is handed one half of its input's product; see "joined inputs"."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.gates = nn.Linear(inputs + width, 4 * width, bias=False)

    def forward(self, context: Tensor, inputs: Tensor, hidden: Tensor, memory: Tensor) -> State:
        joined = torch.cat([inputs.to(context.dtype), hidden], dim=1)
        admit, keep, show, new = (context + self.gates(joined)).chunk(4, dim=1)
        # The offset makes an untrained cell remember.
        memory = (keep + 1).sigmoid() * memory + admit.sigmoid() * new.tanh()
        return show.sigmoid() * memory.tanh(), memory


class Reader(Captioner):
    """A captioner that first projects each frame to its own width."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.scale = Scale(math.prod(shape.frame_shape))
        self.projection = nn.Linear(math.prod(shape.frame_shape), shape.width)
        self.context = nn.Linear(shape.width, 4 * shape.width)
        self.decoder = Cell(shape.word_width, shape.width)

    def project(self, frames: Tensor) -> Tensor:
        projected: Tensor = self.dropout(self.projection(self.dropout(self.scale(frames))))
        return projected


class MeanPool(Reader):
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


class S2vt(Reader):
    """The first LSTM reads frames, then padding; the second reads padding, then words."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.encoder = nn.LSTM(shape.width, shape.width, batch_first=True)

    def encode(self, frames: Tensor) -> Encoded:
        clips, count = frames.shape[:2]
        padded = nn.functional.pad(self.project(frames), (0, 0, 0, MAX_LENGTH))
        steps = self.encoder(padded)[0]
        context = self.context(steps).unbind(1)
        padding_word = context[0].new_zeros(clips, self.shape.word_width)
        state: State = (context[0].new_zeros(clips, self.shape.width),) * 2
        for seen in context[:count]:
            state = self.decoder(seen, padding_word, *state)
        return Encoded(steps[:, :count], state, context[count:])

    def step(self, context: Tensor, words: Tensor, state: State) -> tuple[Tensor, State]:
        state = self.decoder(context, self.embedding(words), *state)
        return state[0], state


class Multitask(S2vt, Classifier):
    """S2VT whose encoder also classifies."""

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        if shape.classes:
            self.head = nn.Linear(shape.width, shape.classes)
