"""Building blocks, each arranged to be quick on a CPU."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

State = tuple[Tensor, ...]  # each [rows, ...]


class Dropout(nn.Dropout):
    """Draws one byte a value. A CPU spends longer on torch's own draws than on the layers."""

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cuda or not self.training:
            return super().forward(input)
        dropped = min(round(256 * self.p), 255)
        draws = torch.empty(-(-input.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.uint8)[: input.numel()].view(input.shape).ge_(dropped)
        return input * kept.to(input.dtype).mul_(256 / (256 - dropped))


class Part(NamedTuple):
    width: int
    sparse: bool  # its values are never negative, and a few are very large


class Scale(nn.Module):
    """Gives each backbone's activations the same length, and centres them."""

    LENGTH = 8.0
    DETAIL = 0.25
    mean: Tensor

    def __init__(self, size: int, parts: Sequence[Part]) -> None:
        super().__init__()
        self._parts = parts
        self.register_buffer("mean", torch.zeros(size))

    def _even(self, values: Tensor) -> Tensor:
        cells = values.reshape(*values.shape[:2], -1, values.shape[-1]).to(torch.float32, copy=True)
        if cells.shape[2] > 1:
            # Drawing a grid's cells towards their mean loses nothing, and makes a model learn
            # what is in the picture before it learns where.
            cells.lerp_(cells.mean(2, keepdim=True), 1 - self.DETAIL)
        length, widths = self.LENGTH / len(self._parts) ** 0.5, [p.width for p in self._parts]
        for part, own in zip(self._parts, cells.split(widths, -1), strict=True):
            if part.sparse:
                own.mul_(length**2 / own.sum((2, 3), keepdim=True).clamp(min=1e-6)).sqrt_()
            else:
                own.mul_(length / own.norm(dim=(2, 3), keepdim=True).clamp(min=1e-6))
        return cells.flatten(2)

    def fit(self, batches: Iterable[Tensor]) -> None:
        total, clips = torch.zeros_like(self.mean), 0
        for values in batches:
            total += self._even(values).mean(1).sum(0)
            clips += len(values)
        self.mean.copy_(total / clips)

    def forward(self, values: Tensor) -> Tensor:
        """Turn [clips, steps, ...] into [clips, steps, size]."""
        return self._even(values).sub_(self.mean)


class Cell(nn.Module):
    """An LSTM cell whose input is in two parts, the first of which comes already multiplied.

    That part, `context`, is the clip's. Its product is the same for all the clip's captions, and
    can be computed for all steps at once.
    """

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.inputs, self.width = inputs, width
        self.gates = nn.Linear(inputs + width, 4 * width, bias=False)
        if inputs:
            nn.init.normal_(self.gates.weight[:, :inputs], std=inputs**-0.5)

    def forward(self, context: Tensor, inputs: Tensor, hidden: Tensor, memory: Tensor) -> State:
        joined = torch.cat([inputs.to(context.dtype), hidden], dim=1)
        admit, keep, show, new = (context + self.gates(joined)).chunk(4, dim=1)
        # The offset makes an untrained cell remember.
        memory = (keep + 1).sigmoid() * memory + admit.sigmoid() * new.tanh()
        return show.sigmoid() * memory.tanh(), memory

    def read(self, contexts: Sequence[Tensor]) -> list[State]:
        """Return the state after each context, with zeros as the other part of the input."""
        first = contexts[0]
        nothing = first.new_zeros(len(first), self.inputs)
        states: list[State] = [(first.new_zeros(len(first), self.width),) * 2]
        for context in contexts:
            states.append(self(context, nothing, *states[-1]))
        return states[1:]


class SummedCrossEntropy(torch.autograd.Function):
    """Stays in the logits' number format, where torch's loss makes four float32 copies of them."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        with torch.autocast(logits.device.type, enabled=False):
            chances = logits.softmax(-1)
        right = chances.gather(1, targets[:, None]).float()
        ctx.errors = chances.scatter_(1, targets[:, None], (right - 1).to(chances.dtype))
        return -right.clamp(min=torch.finfo(right.dtype).tiny).log().sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.errors.mul_(gradient), None
