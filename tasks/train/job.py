"""One training job, from the workspace's tables to a saved model."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file

from clipmill.models.catalogue import MODELS, PIXELS
from clipmill.models.network import Captioner, Shape
from clipmill.models.words import Words
from clipmill.tasks.device import choose_device
from clipmill.tasks.errors import RunError
from clipmill.tasks.features.stage import Features
from clipmill.tasks.frames.stage import Frames
from clipmill.tasks.run import Run
from clipmill.tasks.stage import Job
from clipmill.tasks.train.batches import Batches, spool
from clipmill.tasks.train.examples import Examples
from clipmill.tasks.train.loop import Trainer
from clipmill.tasks.train.model import Card, Model, parts_of, read_inputs
from clipmill.tasks.train.recipe import Recipe


def train_model(
    run: Run, job: Job, name: str, examples: Examples, recipe: Recipe, start: Path | None
) -> None:
    """Train the named model, starting from the weights in `start` if there are any."""
    device = choose_device(run.settings.device)
    splits = [examples.within([split]) for split in ("train", "validate")]
    rows = [row for split in splits for row in split.clip_rows()]
    with run.store.scratch() as scratch:
        inputs = spool(read_inputs(rows, examples.layers), scratch / "inputs")
        torch.manual_seed(recipe.seed)
        model = _untrained(run, name, inputs.shape[1:], examples, recipe)
        training, validation = (
            Batches(split, part, Words(model.card.words), recipe, device)
            for split, part in zip(splits, np.split(inputs, [len(splits[0].clips)]), strict=True)
        )
        if start:
            model.network.load_state_dict(load_file(start), strict=False)  # it has no class head
        elif isinstance(model.network, Captioner):
            model.network.use_frequencies(training.word_counts(model.network.output.out_features))
        model.network.to(device).calibrate(batch.frames for batch in training)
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


def _untrained(
    run: Run, name: str, clip_shape: tuple[int, ...], examples: Examples, recipe: Recipe
) -> Model:
    words, vectors = [], torch.empty(0, 0)
    if MODELS[name].captions:
        vocabulary = run.table("vocabulary", "vocabulary").head(recipe.max_words)
        words, vectors = (
            list(vocabulary["word"]),
            torch.tensor(np.stack(list(vocabulary["vector"]))),
        )
    classes, layers, inputs, parts = examples.classes, examples.layers, Frames().inputs(run), []
    if layers != [PIXELS]:
        inputs |= Features().inputs(run)
        parts = parts_of(examples.clip_rows()[0], layers)
    sizes = len(classes), *vectors.shape
    shape = Shape(clip_shape[0], clip_shape[1:], recipe.width, recipe.dropout, *sizes, parts=parts)
    card = Card(name=name, shape=shape, classes=classes, words=words, inputs=inputs, layers=layers)
    model = Model(card)
    if isinstance(model.network, Captioner) and recipe.embedding != "learned":
        model.network.use_vectors(vectors)
        model.network.embedding.requires_grad_(recipe.embedding == "tuned")
    return model
