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
    # With one label a clip, the same is then done to the log-odds of the likeliest class. A
    # temperature alone cannot undo the lead that a vote gives to its winner.
    winner_temperature: float = 1
    winner_bias: float = 0

    def apply(self, probabilities: Probabilities, multi_label: bool) -> Probabilities:
        winners = np.arange(len(probabilities)), probabilities.argmax(1)
        logits = _logits(probabilities, multi_label) / self.temperature + self.bias
        if not multi_label:
            lead = logits[winners]
            logits[winners] = -math.inf
            rest = logits.logsumexp(1)
            lead = (lead - rest) / self.winner_temperature + self.winner_bias + rest
            logits[winners] = lead.maximum(logits.amax(1))
        scaled = (logits.sigmoid() if multi_label else logits.softmax(1)).float().numpy()
        # Probabilities may now be equal, and the first of them would then win.
        highest = scaled[winners].clip(min=SMALLEST)
        scaled = np.minimum(scaled, np.nextafter(highest, 0)[:, None])
        scaled[winners] = highest
        return np.asarray(scaled)


def fit_calibration(
    truth: NDArray[np.bool_], probabilities: Probabilities, multi_label: bool
) -> Calibration | None:
    """Return the likeliest calibration given these validation clips, if they can tell."""
    fitted = _fit(truth, probabilities, multi_label)
    if fitted is None or multi_label:
        return fitted
    winners = np.arange(len(truth))[:, None], probabilities.argmax(1)[:, None]
    stated = fitted.apply(probabilities, multi_label)[winners]
    winner = _fit(truth[winners], stated, multi_label=True) or Calibration(1)
    return fitted._replace(winner_temperature=winner.temperature, winner_bias=winner.bias)


@torch.enable_grad()
def _fit(
    truth: NDArray[np.bool_], probabilities: Probabilities, multi_label: bool
) -> Calibration | None:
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
