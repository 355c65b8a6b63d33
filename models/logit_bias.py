"""A logit bias towards the words that CLIP's text encoder matches with a clip.

A captioner learns rare words poorly from a few thousand clips, but CLIP was trained on far more.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from clipmill.models.clip_text import TextEncoder
from clipmill.models.layers import Scale
from clipmill.models.network import Shape
from clipmill.models.words import SPECIAL

STRENGTH = 0.3  # The change in a rare word's logit for one standard deviation of similarity.
# Words more frequent than COMMON get no bias, and those less frequent than RARE get all of it.
COMMON, RARE = 0.04, 0.0007
PROMPT = "a photo of {}"


def word_directions(encoder: TextEncoder, words: Sequence[str]) -> Tensor:
    """Return [words, width]: each word's text embedding, mapped to the image feature space."""
    return encoder([PROMPT.format(word) for word in words]) @ encoder.image_projection.T


class ClipLogitBias(nn.Module):
    directions: Tensor
    strengths: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.scale = Scale(shape.frame_shape[-1], shape.parts)
        size = shape.words, shape.frame_shape[-1]
        self.register_buffer("directions", torch.zeros(size, dtype=torch.float16))
        self.register_buffer("strengths", torch.zeros(shape.words))

    def fit(self, directions: Tensor, batches: Sequence[Tensor], counts: Tensor) -> None:
        """Scale each word's similarity to unit variance, and weight it by the word's rarity."""
        directions = directions.to(self.strengths.device)
        self.scale.fit(batches)
        similarity = torch.cat([self.scale(frames).mean(1) @ directions.T for frames in batches])
        self.directions.copy_(directions / similarity.std(0, correction=0).clamp(min=1e-3)[:, None])
        frequencies = (counts[len(SPECIAL) :] + 1) / counts.sum()
        rarity = (COMMON / frequencies).log() / torch.tensor(COMMON / RARE).log()
        self.strengths.copy_(STRENGTH * rarity.clamp(0, 1))

    def forward(self, frames: Tensor) -> Tensor:
        """Return [clips, vocabulary], to add to every position's logits."""
        similarity = self.scale(frames).mean(1) @ self.directions.float().T
        bias = (similarity - similarity.mean(1, keepdim=True)) * self.strengths
        return functional.pad(bias, (len(SPECIAL), 0))
