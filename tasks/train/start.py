"""A model as training finds it: its sizes, its first weights and what it takes from the data."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from clipmill.engine.run import Run
from clipmill.models.catalogue import MODELS, PIXELS
from clipmill.models.float32 import full_float32
from clipmill.models.hints import has_text_encoder, word_directions
from clipmill.models.network import Captioner, Classifier, Shape
from clipmill.models.words import PAD, SPECIAL
from clipmill.tasks.features.loading import read_weights
from clipmill.tasks.features.sources import sources
from clipmill.tasks.features.stage import Features
from clipmill.tasks.frames.stage import Frames
from clipmill.tasks.train.batches import Batches
from clipmill.tasks.train.examples import Examples
from clipmill.tasks.train.model import Card, Model, parts_of
from clipmill.tasks.train.recipe import Recipe


def card_for(
    run: Run, name: str, clip_shape: tuple[int, ...], training: Examples, recipe: Recipe
) -> Card:
    words, word_width = [], 0
    if MODELS[name].captions:
        vocabulary = run.table("vocabulary", "vocabulary").head(recipe.max_words)
        words, word_width = list(vocabulary["word"]), len(vocabulary["vector"].iloc[0])
    layers, inputs, parts = training.layers, Frames().inputs(run), []
    if layers != [PIXELS]:
        inputs |= Features().inputs(run)
        parts = parts_of(training.clip_rows()[0], layers)
    shape = Shape(
        frames=clip_shape[0],
        frame_shape=clip_shape[1:],
        width=recipe.width,
        dropout=recipe.dropout,
        classes=len(training.classes),
        words=len(words),
        word_width=word_width,
        parts=parts,
        clips=len(training.clips),
        members=recipe.members,
        hints=bool(words and _text_encoders(run, layers)),
    )
    return Card(
        name=name, shape=shape, classes=training.classes, words=words, inputs=inputs, layers=layers
    )


@full_float32()
def untrained(run: Run, card: Card, recipe: Recipe, training: Batches, start: Path | None) -> Model:
    """`start` is a file of pre-trained weights."""
    torch.manual_seed(recipe.seed)
    model = Model(card)
    network, (captions, owners) = model.network.to(training.device), training.captions()
    counts = np.bincount(captions[captions != PAD], minlength=len(SPECIAL) + len(card.words))
    for member in network:
        if isinstance(member, Captioner):
            member.use_frequencies(torch.from_numpy(counts))
            if recipe.embedding != "learned":
                vectors = run.table("vocabulary", "vocabulary")["vector"][: len(card.words)]
                member.use_vectors(torch.tensor(np.stack(list(vectors))))
                member.embedding.requires_grad_(recipe.embedding == "tuned")
    if start:
        network.load_state_dict(load_file(start), strict=False)  # it has no class head
    for member in network:
        member.calibrate(batch.frames for batch in training)
        if isinstance(member, Classifier):
            member.solve((batch.frames, batch.classes, batch.weights) for batch in training)
    if network.consensus:
        network.consensus.fit(captions, owners)
    if network.hints:
        means = [batch.frames.float().mean(1, keepdim=True) for batch in training]
        network.hints.fit(_directions(run, card), means, torch.from_numpy(counts))
    return model


def _text_encoders(run: Run, layers: list[str]) -> dict[str, dict[str, Tensor]]:
    """Return by layer the weights of the backbones that come with one."""
    found = sources(run.settings.features, run.store)
    weights = {
        source.name: read_weights(source.file()) for source in found if source.name in layers
    }
    return {layer: own for layer, own in weights.items() if has_text_encoder(own)}


def _directions(run: Run, card: Card) -> Tensor:
    encoders = _text_encoders(run, card.layers)
    each = [
        word_directions(encoders[layer], layer, card.words)
        if layer in encoders
        else torch.zeros(len(card.words), part.width)
        for layer, part in zip(card.layers, card.shape.parts, strict=True)
    ]
    return torch.cat(each, dim=1)
