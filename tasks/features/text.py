"""The text encoder that comes with a CLIP backbone."""

from collections.abc import Sequence
from itertools import batched

import torch
from torch import Tensor

from clipmill.engine import progress
from clipmill.engine.errors import InputError
from clipmill.models.clip_text import TextEncoder, has_text_encoder
from clipmill.tasks.features.loading import read_weights
from clipmill.tasks.features.sources import SETTING, Source

BATCH_TEXTS = 768


def load_text_encoder(source: Source) -> TextEncoder:
    weights = read_weights(source.file())
    if not has_text_encoder(weights):
        raise InputError(
            f"The weights of {source.name} hold no text encoder. Name an OpenCLIP file that has "
            f"both of CLIP's encoders in {SETTING}, or choose another features.backbone."
        )
    return TextEncoder(weights, source.name)


def embed_texts(encoder: TextEncoder, texts: Sequence[str]) -> Tensor:
    """Embed many texts with a progress bar, in sorted order so that they share their beginnings."""
    vectors = torch.empty(len(texts), encoder.image_projection.shape[1])
    order = progress.track(sorted(range(len(texts)), key=texts.__getitem__), "embed", "captions")
    for rows in map(list, batched(order, BATCH_TEXTS, strict=False)):
        vectors[rows] = encoder([texts[row] for row in rows])
    return vectors
