"""One training job, from the workspace's tables to a saved model."""

import math
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from clipmill.engine.errors import RunError
from clipmill.engine.stage import Job
from clipmill.models.catalogue import CLIP
from clipmill.models.float32 import full_float32
from clipmill.models.words import Words
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.features.text import load_text_encoder
from clipmill.tasks.train.batches import Batches, spool
from clipmill.tasks.train.calibration import fit_calibration
from clipmill.tasks.train.inputs import Inputs
from clipmill.tasks.train.learning_curve import learning_curve
from clipmill.tasks.train.loop import Trainer
from clipmill.tasks.train.model import Model, random_state_lock, read_inputs
from clipmill.tasks.train.recipe import Recipe
from clipmill.tasks.train.start import card_for, untrained
from clipmill.tasks.train.tally import tally
from clipmill.tasks.train.thresholds import choose_thresholds


def train_model(inputs: Inputs, job: Job) -> None:
    device, examples, recipe = choose_device(job.context.device), inputs.examples(), inputs.recipe
    splits = [examples.within([split]) for split in ("train", "validate")]
    clip_ids = [clip_id for split in splits for clip_id in split.clip_ids]
    encoder = load_text_encoder(inputs.backbones[0]) if CLIP in inputs.spec.reads else None
    with random_state_lock, job.context.store.scratch() as scratch:
        if encoder and not clip_ids:  # It has only the names of its classes.
            size = 0, inputs.extraction["frames.count"], len(encoder.image_projection)
            arrays = np.empty(size, np.float16)
        else:
            arrays = spool(read_inputs(inputs.features, clip_ids), scratch / "inputs")
        card = card_for(inputs, arrays.shape[1:], len(splits[0].clips), encoder)
        training, validation = (
            Batches(split, part, encoder or Words(card.words), recipe, device)
            for split, part in zip(splits, np.split(arrays, [len(splits[0].clips)]), strict=True)
        )
        model = untrained(inputs, card, training, encoder)
        history = _train(model, recipe, job, training, validation)
        if card.classes:
            _fit_to_validation(model, validation, np.array(inputs.recordings, np.intp))
        curve = learning_curve(model, training, validation)
    model.save(job.folder)
    curve.to_parquet(job.folder / "learning_curve.parquet", index=False)
    history.to_parquet(job.folder / "history.parquet", index=False)


def _train(
    model: Model, recipe: Recipe, job: Job, training: Batches, validation: Batches
) -> pd.DataFrame:
    """Return the model's rows of `history`. One that is solved in closed form has none."""
    losses, best_epoch = [], 0
    if recipe.epochs:
        trainer = Trainer(model.network, recipe, job.resume_file)
        losses = trainer.fit(f"train {job.name}", training, validation)
        best_epoch = trainer.best_epoch
        if not math.isfinite(losses[best_epoch - 1][0]):
            raise _diverged(job.name)
    history = pd.DataFrame(losses, columns=["train_loss", "validate_loss"], dtype=float)
    history.insert(0, "epoch", history.index + 1)
    history.insert(0, "model", job.name)
    return history.assign(kept=history["epoch"] == best_epoch)


def _fit_to_validation(model: Model, validation: Batches, recordings: NDArray[np.intp]) -> None:
    """Fill in the card's calibration, and then all that rests on calibrated probabilities."""
    card = model.card
    truth, probabilities, labelled = _classify(model, validation)
    truth, probabilities = truth[labelled], probabilities[labelled]
    card.calibration = fit_calibration(truth, probabilities, card.shape.multi_label)
    probabilities = card.calibrated(probabilities)
    if card.shape.multi_label:
        card.thresholds = choose_thresholds(truth, probabilities)
    card.tally = tally(card, truth, probabilities, recordings[labelled])


@torch.inference_mode()
@full_float32()
def _classify(model: Model, clips: Batches) -> tuple[NDArray[Any], ...]:
    """Return the truth and the probabilities as [clips, classes], and which clips have a label."""
    network, classes = model.network.eval(), len(model.card.classes)
    if not clips:
        return np.zeros((0, classes), bool), np.zeros((0, classes), np.float32), np.zeros(0, bool)
    try:
        answers = [(b.classes, network.classify(b.frames), b.weights > 0) for b in clips]
    except FloatingPointError:
        raise _diverged(model.card.name) from None
    truth, *rest = (torch.cat(part).cpu().numpy() for part in zip(*answers, strict=True))
    return truth if model.card.shape.multi_label else truth[:, None] == range(classes), *rest


def _diverged(model: str) -> RunError:
    return RunError(f"Training {model} diverged. Lower train.learning_rate.")
