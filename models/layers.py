"""Layers that the models share, written to be fast on a CPU."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

State = tuple[Tensor, ...]  # each [rows, ...]


class Dropout(nn.Dropout):
    """Dropout from one random byte per value. On a CPU, torch's takes longer than the layers."""

    def forward(self, input: Tensor) -> Tensor:
        if input.is_cuda or not self.training:
            return super().forward(input)
        dropped = min(round(256 * self.p), 255)
        draws = torch.empty(-(-input.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.uint8)[: input.numel()].view(input.shape).ge_(dropped)
        return input * kept.to(input.dtype).mul_(256 / (256 - dropped))


class Part(NamedTuple):
    """The slice of a feature vector that comes from one backbone."""

    width: int
    sparse: bool  # Whether its values are non-negative with a few very large ones, as after a ReLU.


class Scale(nn.Module):
    """L2-normalises each backbone's features, and subtracts the training mean.

    Sparse features are replaced by their square roots first.
    """

    NORM = 8.0
    SPATIAL_DETAIL = 0.25  # A grid cell keeps this share of its difference from the grid's mean.
    mean: Tensor

    def __init__(self, size: int, parts: Sequence[Part]) -> None:
        super().__init__()
        self._parts = parts
        self.register_buffer("mean", torch.zeros(size))

    def _normalise(self, values: Tensor) -> Tensor:
        cells = values.reshape(*values.shape[:2], -1, values.shape[-1]).to(torch.float32, copy=True)
        if cells.shape[2] > 1:
            # Shrinking the cells towards their mean loses no information, and makes a model learn
            # what is in the picture before it learns where it is.
            cells.lerp_(cells.mean(2, keepdim=True), 1 - self.SPATIAL_DETAIL)
        norm, widths = self.NORM / len(self._parts) ** 0.5, [p.width for p in self._parts]
        for part, features in zip(self._parts, cells.split(widths, -1), strict=True):
            if part.sparse:
                features.mul_(norm**2 / features.sum((2, 3), keepdim=True).clamp(min=1e-6)).sqrt_()
            else:
                features.mul_(norm / features.norm(dim=(2, 3), keepdim=True).clamp(min=1e-6))
        return cells.flatten(2)

    def fit(self, batches: Iterable[Tensor]) -> None:
        total, clips = torch.zeros_like(self.mean), 0
        for values in batches:
            total += self._normalise(values).mean(1).sum(0)
            clips += len(values)
        self.mean.copy_(total / clips)

    def forward(self, values: Tensor) -> Tensor:
        """Turn [clips, steps, ...] into [clips, steps, size]."""
        return self._normalise(values).sub_(self.mean)


class Cell(nn.Module):
    """An LSTM cell with two inputs, of which `context` is already projected to the four gates.

    `context` describes the clip. Its projection is shared by all of the clip's captions, and can be
    computed for all steps at once.
    """

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.inputs, self.width = inputs, width
        self.gates = nn.Linear(inputs + width, 4 * width, bias=False)
        if inputs:
            nn.init.normal_(self.gates.weight[:, :inputs], std=inputs**-0.5)

    def forward(self, context: Tensor, inputs: Tensor, hidden: Tensor, memory: Tensor) -> State:
        joined = torch.cat([inputs.to(context.dtype), hidden], dim=1)
        input_gate, forget_gate, output_gate, new = (context + self.gates(joined)).chunk(4, dim=1)
        # A forget-gate bias of 1 makes an untrained cell keep its memory.
        memory = (forget_gate + 1).sigmoid() * memory + input_gate.sigmoid() * new.tanh()
        return output_gate.sigmoid() * memory.tanh(), memory

    def read(self, contexts: Sequence[Tensor]) -> list[State]:
        """Run over a sequence with zeros as the second input. Return the state after each step."""
        first = contexts[0]
        zeros = first.new_zeros(len(first), self.inputs)
        states: list[State] = [(first.new_zeros(len(first), self.width),) * 2]
        for context in contexts:
            states.append(self(context, zeros, *states[-1]))
        return states[1:]


class SummedCrossEntropy(torch.autograd.Function):
    """Cross-entropy in the logits' own dtype. torch's makes four float32 copies of the logits."""

    @staticmethod
    def forward(ctx: Any, logits: Tensor, targets: Tensor) -> Tensor:
        with torch.autocast(logits.device.type, enabled=False):
            probabilities = logits.softmax(-1)
        correct = probabilities.gather(1, targets[:, None]).float()
        ctx.logit_gradient = probabilities.scatter_(
            1, targets[:, None], (correct - 1).to(probabilities.dtype)
        )
        return -correct.clamp(min=torch.finfo(correct.dtype).tiny).log().sum()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return ctx.logit_gradient.mul_(gradient), None
