"""One training job, from the workspace's tables to a saved model."""

import math

import numpy as np
import pandas as pd
import torch

from clipmill.engine.errors import RunError
from clipmill.engine.stage import Job
from clipmill.models.float32 import full_float32
from clipmill.models.words import Words
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.train.batches import Batches, spool
from clipmill.tasks.train.inputs import Inputs
from clipmill.tasks.train.loop import Trainer
from clipmill.tasks.train.model import Model, random_state_lock, read_inputs
from clipmill.tasks.train.start import card_for, untrained
from clipmill.tasks.train.thresholds import DEFAULT_THRESHOLD, choose_thresholds


def train_model(inputs: Inputs, job: Job) -> None:
    device, examples, recipe = choose_device(job.context.device), inputs.examples(), inputs.recipe
    splits = [examples.within([split]) for split in ("train", "validate")]
    clip_ids = [clip_id for split in splits for clip_id in split.clip_ids]
    with random_state_lock, job.context.store.scratch() as scratch:
        arrays = spool(read_inputs(inputs.features, clip_ids), scratch / "inputs")
        card = card_for(inputs, arrays.shape[1:], len(splits[0].clips))
        training, validation = (
            Batches(split, part, Words(card.words), recipe, device)
            for split, part in zip(splits, np.split(arrays, [len(splits[0].clips)]), strict=True)
        )
        model = untrained(inputs, card, training)
        trainer = Trainer(model.network, recipe, job.resume_file)
        losses = trainer.fit(f"train {job.name}", training, validation)
        if not math.isfinite(losses[trainer.best_epoch - 1][0]):
            raise RunError(f"Training {job.name} diverged. Lower train.learning_rate.")
        if card.shape.multi_label:
            card.thresholds = _thresholds(model, validation)
    model.save(job.folder)
    history = pd.DataFrame(losses, columns=["train_loss", "validate_loss"])
    history.insert(0, "epoch", history.index + 1)
    history.insert(0, "model", job.name)
    history["kept"] = history["epoch"] == trainer.best_epoch
    history.to_parquet(job.folder / "history.parquet", index=False)


@torch.inference_mode()
@full_float32()
def _thresholds(model: Model, validation: Batches) -> list[float]:
    if not validation:
        return [DEFAULT_THRESHOLD] * len(model.card.classes)
    network = model.network.eval()
    answers = [(b.classes, network.classify(b.frames), b.weights > 0) for b in validation]
    truth, probabilities, labelled = (
        torch.cat(p).cpu().numpy() for p in zip(*answers, strict=True)
    )
    return choose_thresholds(truth[labelled], probabilities[labelled])
