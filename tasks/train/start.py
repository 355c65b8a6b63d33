"""A model as training finds it: its sizes, its first weights and what it takes from the data."""

import numpy as np
import pandas as pd
import torch
from safetensors.torch import load_file
from torch import Tensor

from clipmill.models.catalogue import PIXELS
from clipmill.models.clip_text import TextEncoder, has_text_encoder
from clipmill.models.float32 import full_float32
from clipmill.models.layers import Part
from clipmill.models.logit_bias import word_directions
from clipmill.models.network import Captioner, Classifier, Network, Shape
from clipmill.models.retrieval import Retrieval
from clipmill.models.words import PAD, SPECIAL
from clipmill.models.zero_shot import ZeroShot
from clipmill.tasks.features.loading import read_weights
from clipmill.tasks.train.batches import Batches
from clipmill.tasks.train.inputs import Inputs
from clipmill.tasks.train.model import Card, Model, parts_of


def card_for(
    inputs: Inputs, clip_shape: tuple[int, ...], training_clips: int, encoder: TextEncoder | None
) -> Card:
    recipe, layers, vocabulary = inputs.recipe, inputs.features.names, _vocabulary(inputs)
    words = list(vocabulary["word"])
    if encoder:  # There may be no clip to look at.
        parts = [Part(clip_shape[-1], sparse=False)]
    else:
        parts = [] if layers == [PIXELS] else parts_of(inputs.features)
    shape = Shape(
        frames=clip_shape[0],
        frame_shape=clip_shape[1:],
        width=recipe.width,
        dropout=recipe.dropout,
        classes=len(inputs.classes),
        words=len(words),
        word_width=len(vocabulary["vector"].iloc[0]) if words else 0,
        parts=parts,
        clips=training_clips,
        members=recipe.members,
        hints=bool(words and _text_encoders(inputs)),
        multi_label=inputs.label_sets is not None,
        joint_width=encoder.image_projection.shape[1] if encoder else 0,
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
def untrained(inputs: Inputs, card: Card, training: Batches, encoder: TextEncoder | None) -> Model:
    torch.manual_seed(inputs.recipe.seed)
    model = Model(card, inputs.spec)
    network = model.network.to(training.device)
    for member in network:
        if isinstance(member, Captioner):
            _start_captioner(member, inputs, _word_counts(card, training))
        if isinstance(member, ZeroShot) and encoder and inputs.descriptions:
            member.use_names(encoder, inputs.descriptions)
        if isinstance(member, Retrieval) and encoder:
            member.projection.copy_(encoder.image_projection)
    if inputs.pretraining:  # which has no class head
        network.load_state_dict(load_file(inputs.pretraining.path), strict=False)
    for member in network:
        fit_closed_form(member, training)
    if network.consensus:
        network.consensus.fit(*training.captions())
    if network.hints:
        means = [batch.frames.float().mean(1, keepdim=True) for batch in training]
        network.hints.fit(_directions(inputs, card), means, _word_counts(card, training))
    return model


def fit_closed_form(member: Network, training: Batches) -> None:
    """Fit all that takes no gradient steps."""
    if not training:
        return
    member.calibrate(batch.frames for batch in training)
    labelled = ((batch.frames, batch.classes, batch.weights) for batch in training)
    if isinstance(member, Classifier) and member.shape.multi_label:
        member.prior_logits.copy_(training.label_shares().logit())
        member.solve_labels(labelled)
    elif isinstance(member, Classifier):
        member.solve(labelled)


def _start_captioner(member: Captioner, inputs: Inputs, word_counts: Tensor) -> None:
    member.use_frequencies(word_counts)
    if inputs.recipe.embedding != "learned":
        member.use_vectors(torch.tensor(np.stack(list(_vocabulary(inputs)["vector"]))))
        member.embedding.requires_grad_(inputs.recipe.embedding == "tuned")


def _word_counts(card: Card, training: Batches) -> Tensor:
    captions, size = training.captions()[0], len(SPECIAL) + len(card.words)
    return torch.from_numpy(np.bincount(captions[captions != PAD], minlength=size))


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
