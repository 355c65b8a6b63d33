"""Temperature scaling, so that answers given with a probability of 90% are right 90% of the time.

It works on a model's final probabilities, so it suits ensembles, votes and plug-ins alike.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

MIN_CLIPS = 10  # Fewer validation clips say less about the probabilities than training has.
MAX_VALUES = 2_000_000  # Two numbers need no more to be fitted. Clips beyond that are skipped.
SMALLEST, LARGEST = float(np.finfo(np.float32).tiny), float(np.nextafter(np.float32(1), 0))

Probabilities = NDArray[np.float32]  # [clips, classes]


class Calibration(NamedTuple):
    temperature: float  # Logits are divided by it, so one above 1 makes a model less sure.
    bias: float = 0  # With several labels a clip, it is then added to every logit.

    def apply(self, probabilities: Probabilities, multi_label: bool) -> Probabilities:
        logits = _logits(probabilities, multi_label) / self.temperature + self.bias
        scaled = (logits.sigmoid() if multi_label else logits.softmax(1)).float().numpy()
        # Rounding can make close probabilities equal, and the first of them would then win.
        winners = np.arange(len(scaled)), probabilities.argmax(1)
        highest = scaled[winners].clip(min=SMALLEST)
        scaled = np.minimum(scaled, np.nextafter(highest, 0)[:, None])
        scaled[winners] = highest
        return np.asarray(scaled)


@torch.enable_grad()
def fit_calibration(
    truth: NDArray[np.bool_], probabilities: Probabilities, multi_label: bool
) -> Calibration | None:
    """Return the likeliest calibration given these validation clips, if they can tell."""
    every = math.ceil(truth.size / MAX_VALUES)
    if len(truth) < MIN_CLIPS or truth[::every].all() or not truth[::every].any():
        return None
    logits = _logits(probabilities[::every], multi_label)
    targets = _soft_targets(truth[::every], multi_label)
    loss_of = (
        functional.binary_cross_entropy_with_logits if multi_label else functional.cross_entropy
    )
    fitted = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    optimiser = torch.optim.LBFGS([fitted], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        log_temperature, bias = fitted
        total = loss_of(logits / log_temperature.exp() + bias, targets, reduction="sum")
        # A standard normal prior keeps both near "no change" while there are few clips.
        mean = (total + fitted.square().sum() / 2) / len(logits)
        mean.backward()
        return mean

    optimiser.step(loss)
    log_temperature, bias = fitted.tolist()
    return Calibration(math.exp(log_temperature), bias if multi_label else 0)


def _logits(probabilities: Probabilities, multi_label: bool) -> Tensor:
    bounded = torch.from_numpy(probabilities).double().clamp(SMALLEST, LARGEST)
    return bounded.logit() if multi_label else bounded.log()


def _soft_targets(truth: NDArray[np.bool_], multi_label: bool) -> Tensor:
    """Allow for one more mistake, as Platt does. A flawless split would else mean certainty."""
    positives, negatives = truth.sum(), (~truth).sum()
    doubt = 1 / (positives + 2)
    negative = 1 / (negatives + 2) if multi_label else doubt / (truth.shape[1] - 1)
    return torch.from_numpy(np.where(truth, 1 - doubt, negative))
