"""The training loop that all models share."""

import json
import math
import time
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional

from clipmill.engine import progress
from clipmill.models.ensemble import Ensemble
from clipmill.models.float32 import full_float32
from clipmill.models.hardware import fast_dtype
from clipmill.models.layers import SummedCrossEntropy
from clipmill.models.network import Captioner, Classifier, Encoded, Network
from clipmill.models.retrieval import Retrieval
from clipmill.storage.atomic import replacing
from clipmill.storage.fingerprints import digest
from clipmill.tasks.train.batches import Batch, Batches
from clipmill.tasks.train.model import snapshot
from clipmill.tasks.train.recipe import Recipe

SAVE_SECONDS = 20  # The least time between checkpoints, so that short epochs are not slowed.
WARM_UP = 0.05  # The share of all steps over which the learning rate rises.
LABEL_SMOOTHING = 0.1
MAX_GRADIENT_NORM = 5.0
# With few clips, the lowest validation loss comes before a captioner has learned any word order.
# So epochs that end before this many steps cannot be the best one.
MIN_CAPTIONER_STEPS = 60


def losses(networks: Iterable[Network], batch: Batch) -> Tensor:
    """Return [[class loss, clips], [text loss, words or captions]], summed over the networks."""
    return torch.stack([_losses(network, batch) for network in networks]).sum(0)


def _losses(network: Network, batch: Batch) -> Tensor:
    dtype = fast_dtype(batch.frames.device, torch.bfloat16)
    sums = torch.zeros(2, 2, device=batch.frames.device)
    with torch.autocast(batch.frames.device.type, dtype, enabled=dtype != torch.float32):
        encoded = network.encode(batch.frames)
        if isinstance(network, Classifier) and network.shape.classes:
            per_step = _class_losses(network, encoded, batch.classes)
            sums[0, 0], sums[0, 1] = (
                (per_step.mean(1) * batch.weights).sum(),
                (batch.weights > 0).sum(),
            )
        if isinstance(network, Captioner) and len(batch.targets):
            states, words = network.word_states(encoded, batch.owners, batch.targets)
            sums[1, 0] = SummedCrossEntropy.apply(network.output(states), words)
            sums[1, 1] = len(words)
        if isinstance(network, Retrieval):
            sums[1, 0] = network.summed_loss(encoded, batch.owners, batch.targets)
            sums[1, 1] = len(batch.owners)
    return sums


def _class_losses(network: Classifier, encoded: Encoded, classes: Tensor) -> Tensor:
    """Return [clips, steps]."""
    if network.shape.multi_label:
        logits = network.label_logits(encoded)
        flags = classes[:, None].expand_as(logits).float()
        return functional.binary_cross_entropy_with_logits(logits, flags, reduction="none").sum(2)
    logits = network.class_logits(encoded).transpose(1, 2)  # [clips, classes, steps]
    classes = classes[:, None].expand(-1, logits.shape[2])
    return functional.cross_entropy(
        logits, classes, reduction="none", label_smoothing=LABEL_SMOOTHING
    )


def mean_loss(sums: Tensor) -> Tensor:
    return (sums[:, 0] / sums[:, 1].detach().clamp(min=1)).sum()


class Trainer:
    """Trains a network, and leaves it with the weights of its best validation loss.

    The learning rate depends only on the step, and the random seed only on the epoch. So a run that
    resumes from a checkpoint continues exactly as if it had never stopped.
    """

    def __init__(self, network: Ensemble, recipe: Recipe, resume_file: Path) -> None:
        self._network, self._recipe, self._resume_file = network, recipe, resume_file
        self._parameters = [weight for weight in network.parameters() if weight.requires_grad]
        self._optimiser = torch.optim.AdamW(
            self._parameters, recipe.learning_rate, weight_decay=recipe.weight_decay, fused=True
        )
        self._history: list[tuple[float, float]] = []  # Training and validation loss by epoch.
        self._best: dict[str, Tensor] = {}
        self._earliest = 1  # The first epoch that can be the best one.

    @full_float32()
    def fit(self, title: str, training: Batches, validation: Batches) -> list[tuple[float, float]]:
        if self._resume_file.exists():
            self._restore()
            progress.log.info("%s: resuming after epoch %d", title, len(self._history))
        recipe, history, saved = self._recipe, self._history, time.monotonic()
        steps = len(training)
        if isinstance(self._network.members[0], Captioner):
            self._earliest = math.ceil(MIN_CAPTIONER_STEPS / steps)
        with progress.bar(title, recipe.epochs * steps, "steps", len(history) * steps) as bar:
            while len(history) < min(recipe.epochs, self.best_epoch + recipe.patience):
                torch.manual_seed(int(digest(recipe.seed, len(history))[:15], 16))
                loss = self._train(training, bar)
                history.append((loss, self._validate(validation) if validation else math.nan))
                bar.note = f"epoch {len(history)} loss {history[-1][bool(validation)]:.3f}"
                if self.best_epoch == len(history):
                    self._best = snapshot(self._network)
                if time.monotonic() - saved >= SAVE_SECONDS:
                    self._save()
                    saved = time.monotonic()
        self._network.load_state_dict(self._best)
        return history

    @property
    def best_epoch(self) -> int:
        """The epoch to keep, counted from 1. Without validation clips it is the last one."""
        epochs = list(enumerate(self._history, 1))[self._earliest - 1 :]
        scored = [(loss, n) for n, (_, loss) in epochs if not math.isnan(loss)]
        return min(scored)[1] if scored else len(self._history)

    def _train(self, batches: Batches, bar: progress.Bar) -> float:
        self._network.train()
        total = torch.zeros(2, 2, device=self._parameters[0].device)
        for step, batch in enumerate(batches.shuffled(), len(self._history) * len(batches)):
            share = (step + 0.5) / (self._recipe.epochs * len(batches))
            factor = min(share / WARM_UP, (1 + math.cos(math.pi * share)) / 2)
            self._optimiser.param_groups[0]["lr"] = factor * self._recipe.learning_rate
            sums = losses(self._network, batch)
            if sums.requires_grad:
                self._optimiser.zero_grad()
                mean_loss(sums).backward()
                torch.nn.utils.clip_grad_norm_(self._parameters, MAX_GRADIENT_NORM)
                self._optimiser.step()
            total += sums.detach()
            bar.advance()
        return mean_loss(total).item()

    @torch.no_grad()
    def _validate(self, batches: Iterable[Batch]) -> float:
        self._network.eval()
        return mean_loss(torch.stack([losses(self._network, b) for b in batches]).sum(0)).item()

    def _save(self) -> None:
        groups = {"now": snapshot(self._network), "best": self._best}
        groups |= {str(i): state for i, state in self._optimiser.state_dict()["state"].items()}
        tensors = {
            f"{group}/{name}": value.contiguous()
            for group, values in groups.items()
            for name, value in values.items()
        }
        with replacing(self._resume_file) as temporary:
            save_file(tensors, temporary, {"history": json.dumps(self._history)})

    def _restore(self) -> None:
        groups: dict[str, dict[str, Tensor]] = {}
        with safe_open(self._resume_file, "pt") as file:
            self._history += map(tuple, json.loads(file.metadata()["history"]))
            for key in file.keys():  # noqa: SIM118
                group, name = key.split("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
        self._network.load_state_dict(groups.pop("now"))
        self._best = groups.pop("best")
        state = {int(index): values for index, values in groups.items()}
        self._optimiser.load_state_dict(self._optimiser.state_dict() | {"state": state})
