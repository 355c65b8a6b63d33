"""One training job, from the workspace's tables to a saved model."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from clipmill.engine.errors import RunError
from clipmill.engine.run import Run
from clipmill.engine.stage import Job
from clipmill.models.words import Words
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.train.batches import Batches, spool
from clipmill.tasks.train.examples import Examples
from clipmill.tasks.train.loop import Trainer
from clipmill.tasks.train.model import read_inputs
from clipmill.tasks.train.recipe import Recipe
from clipmill.tasks.train.start import card_for, untrained


def train_model(
    run: Run, job: Job, name: str, examples: Examples, recipe: Recipe, start: Path | None
) -> None:
    """Train the named model, starting from the weights in `start` if there are any."""
    device = choose_device(run.settings.device)
    splits = [examples.within([split]) for split in ("train", "validate")]
    rows = [row for split in splits for row in split.clip_rows()]
    with run.store.scratch() as scratch:
        inputs = spool(read_inputs(rows, examples.layers), scratch / "inputs")
        card = card_for(run, name, inputs.shape[1:], splits[0], recipe)
        training, validation = (
            Batches(split, part, Words(card.words), recipe, device)
            for split, part in zip(splits, np.split(inputs, [len(splits[0].clips)]), strict=True)
        )
        model = untrained(run, card, recipe, training, start)
        trainer = Trainer(model.network, recipe, job.resume_file)
        losses = trainer.fit(f"train {job.name}", training, validation)
    if not math.isfinite(losses[trainer.best_epoch - 1][0]):
        raise RunError(f"Training {job.name} diverged. Lower train.learning_rate.")
    model.save(job.folder)
    history = pd.DataFrame(losses, columns=["train_loss", "validate_loss"])
    history.insert(0, "epoch", history.index + 1)
    history.insert(0, "model", job.name)
    history["kept"] = history["epoch"] == trainer.best_epoch
    history.to_parquet(job.folder / "history.parquet", index=False)
