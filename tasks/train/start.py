"""A model as training finds it: its sizes, its first weights and what it takes from the data."""

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from torch import Tensor

from clipmill.models.catalogue import PIXELS
from clipmill.models.clip_text import TextEncoder, has_text_encoder
from clipmill.models.float32 import full_float32
from clipmill.models.logit_bias import word_directions
from clipmill.models.network import Captioner, Classifier, Shape
from clipmill.models.words import PAD, SPECIAL
from clipmill.tasks.features.loading import read_weights
from clipmill.tasks.train.batches import Batches
from clipmill.tasks.train.inputs import Inputs
from clipmill.tasks.train.model import Card, Model, parts_of


def card_for(inputs: Inputs, clip_shape: tuple[int, ...], training_clips: int) -> Card:
    recipe, layers, vocabulary = inputs.recipe, inputs.features.names, _vocabulary(inputs)
    words = list(vocabulary["word"])
    shape = Shape(
        frames=clip_shape[0],
        frame_shape=clip_shape[1:],
        width=recipe.width,
        dropout=recipe.dropout,
        classes=len(inputs.classes),
        words=len(words),
        word_width=len(vocabulary["vector"].iloc[0]) if words else 0,
        parts=[] if layers == [PIXELS] else parts_of(inputs.features),
        clips=training_clips,
        members=recipe.members,
        hints=bool(words and _text_encoders(inputs)),
        multi_label=inputs.label_sets is not None,
    )
    return Card(
        name=inputs.model,
        shape=shape,
        classes=inputs.classes,
        words=words,
        inputs=inputs.extraction,
        layers=layers,
        clip_seconds=inputs.clip_seconds,
    )


def _vocabulary(inputs: Inputs) -> pd.DataFrame:
    if inputs.vocabulary is None:
        return pd.DataFrame(columns=["word", "vector"])
    return inputs.vocabulary.read_table().head(inputs.recipe.max_words)


@full_float32()
def untrained(inputs: Inputs, card: Card, training: Batches) -> Model:
    recipe = inputs.recipe
    torch.manual_seed(recipe.seed)
    model = Model(card, inputs.spec)
    network, (captions, owners) = model.network.to(training.device), training.captions()
    counts = np.bincount(captions[captions != PAD], minlength=len(SPECIAL) + len(card.words))
    for member in network:
        if isinstance(member, Captioner):
            member.use_frequencies(torch.from_numpy(counts))
            if recipe.embedding != "learned":
                vectors = _vocabulary(inputs)["vector"]
                member.use_vectors(torch.tensor(np.stack(list(vectors))))
                member.embedding.requires_grad_(recipe.embedding == "tuned")
    if inputs.pretraining:  # which has no class head
        network.load_state_dict(load_file(inputs.pretraining.path), strict=False)
    for member in network:
        member.calibrate(batch.frames for batch in training)
        labelled = ((batch.frames, batch.classes, batch.weights) for batch in training)
        if isinstance(member, Classifier) and card.shape.multi_label:
            member.prior_logits.copy_(training.label_shares().logit())
            member.solve_labels(labelled)
        elif isinstance(member, Classifier):
            member.solve(labelled)
    if network.consensus:
        network.consensus.fit(captions, owners)
    if network.hints:
        means = [batch.frames.float().mean(1, keepdim=True) for batch in training]
        network.hints.fit(_directions(inputs, card), means, torch.from_numpy(counts))
    return model


def _text_encoders(inputs: Inputs) -> dict[str, TextEncoder]:
    """Return by layer those of the backbones that come with one."""
    named = [source for source in inputs.backbones if source.name in inputs.features.names]
    weights = {source.name: read_weights(source.file()) for source in named}
    return {name: TextEncoder(own, name) for name, own in weights.items() if has_text_encoder(own)}


def _directions(inputs: Inputs, card: Card) -> Tensor:
    encoders = _text_encoders(inputs)
    each = [
        word_directions(encoders[layer], card.words)
        if layer in encoders
        else torch.zeros(len(card.words), part.width)
        for layer, part in zip(card.layers, card.shape.parts, strict=True)
    ]
    return torch.cat(each, dim=1)
