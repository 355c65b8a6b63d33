"""A classifier that starts from the names of its classes, and needs no labelled clip."""

import re
from collections.abc import Iterable, Sequence
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional

from clipmill.models.clip_text import CLIP_LOGIT_SCALE, TextEncoder
from clipmill.models.matching import mean_vectors
from clipmill.models.modern import Kernel
from clipmill.models.network import Encoded, Shape

PROMPTS = ("{}", "a video of {}.", "a photo of {}.")


class ZeroShot(Kernel):
    """A class scores by CLIP's cosine to its descriptions. Labels fit a kernel to what that misses.

    So a few labels move the answer only near their own clips, and many can overrule the names.
    It is solved in closed form, and has nothing to train.
    """

    RIDGE, NAME_WEIGHT = 1.0, 6.0
    INITIAL_LOGIT_SCALE = CLIP_LOGIT_SCALE / NAME_WEIGHT
    projection: Tensor
    names: Tensor
    biases: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.register_buffer("projection", torch.zeros(shape.frame_shape[-1], shape.joint_width))
        self.register_buffer("names", torch.zeros(shape.classes, shape.joint_width))
        self.register_buffer("biases", torch.zeros(shape.classes))
        self.requires_grad_(False)

    def use_names(self, encoder: TextEncoder, descriptions: Sequence[Sequence[str]]) -> None:
        """Embed one or more descriptions for each class."""
        texts = [
            [p.format(as_words(text)) for text in own for p in PROMPTS] for own in descriptions
        ]
        vectors = encoder([text for own in texts for text in own]).split(list(map(len, texts)))
        self.names.copy_(functional.normalize(torch.stack([own.mean(0) for own in vectors])))
        self.projection.copy_(encoder.image_projection)

    def unsolved(self, clips: int) -> Self:
        network = super().unsolved(clips)
        network.projection, network.names = self.projection, self.names
        return network

    def _name_scores(self, frames: Tensor) -> Tensor:
        clips = mean_vectors(functional.normalize(frames.float() @ self.projection, dim=-1))
        cosines = clips @ self.names.T
        return self.NAME_WEIGHT * (cosines - cosines.mean(1, keepdim=True))

    def solve_labels(self, batches: Iterable[tuple[Tensor, Tensor, Tensor]]) -> None:
        embedded = [(self._unit_vectors(f), self._name_scores(f), *rest) for f, *rest in batches]
        vectors, named, flags, weights = map(torch.cat, zip(*embedded, strict=True))
        self.biases.copy_(_biases(named, flags))
        # No class is favoured for its share of the labels, since some may have only their name.
        usual = flags.float().mean(0) if self.shape.multi_label else 1 / self.shape.classes
        self._regress(vectors, flags.float() - usual - (named - self.biases), weights)

    def encode(self, frames: Tensor) -> Encoded:
        named = self._name_scores(frames) - self.biases
        return Encoded(super().encode(frames).steps + named[:, None])


def _biases(scores: Tensor, flags: Tensor) -> Tensor:
    """Return how much higher than other names each name scores on clips that are not of its class.

    Some names suit a whole collection, and would win on every clip. The estimate is shrunk by the
    share of it that chance would explain.
    """
    others = 1 - flags.float()
    counts = others.sum(0)
    if not counts.all():
        return torch.zeros_like(counts)
    biases = (scores * others).sum(0) / counts
    biases -= biases.mean()
    chance = (scores.var(0) / counts).mean()
    return biases * (1 - chance / biases.square().mean().clamp(min=1e-12)).clamp(min=0)


def as_words(name: str) -> str:
    """Turn `playing_guitar` and `PlayingGuitar` into two words, as CLIP has seen them."""
    return re.sub(r"_+|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
