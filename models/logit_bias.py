"""A logit bias towards the words that CLIP's text encoder matches with a clip.

A captioner learns rare words poorly from a few thousand clips, but CLIP was trained on far more.
"""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from clipmill.models.layers import Scale
from clipmill.models.network import Shape
from clipmill.models.packed import pack_linears
from clipmill.models.words import SPECIAL

STRENGTH = 0.3  # The change in a rare word's logit for one standard deviation of similarity.
# Words more frequent than COMMON get no bias, and those less frequent than RARE get all of it.
COMMON, RARE = 0.04, 0.0007
PROMPT, CLIP_TOKENS = "a photo of {}", 49408


def has_text_encoder(weights: Mapping[str, Tensor]) -> bool:
    """Return whether these are the OpenCLIP weights of a CLIP vision transformer."""
    tokens = weights.get("token_embedding.weight", ())
    return len(tokens) == CLIP_TOKENS and {"visual.proj", "text_projection"} <= weights.keys()


@torch.no_grad()
def word_directions(weights: Mapping[str, Tensor], name: str, words: Sequence[str]) -> Tensor:
    """Return [words, width]: each word's text embedding, mapped to the image feature space."""
    from open_clip import tokenize
    from open_clip.transformer import QuickGELU, TextTransformer

    (width, joint), layers = weights["text_projection"].shape, 0
    while f"transformer.resblocks.{layers}.ln_1.weight" in weights:
        layers += 1
    encoder = TextTransformer(
        width=width,
        heads=width // 64,
        layers=layers,
        output_dim=joint,
        act_layer=QuickGELU if "quickgelu" in name else nn.GELU,
    )
    encoder.load_state_dict({key: weights[key] for key in encoder.state_dict()})
    pack_linears(encoder.eval())
    found = []
    for tokens in tokenize([PROMPT.format(word) for word in words]).split(256):
        ends = tokens.argmax(1)
        length = int(ends.max()) + 1  # Attention is causal, so the padding can be dropped.
        steps = encoder.token_embedding(tokens[:, :length]) + encoder.positional_embedding[:length]
        steps = encoder.transformer(steps, attn_mask=encoder.attn_mask[:length, :length])
        found.append(encoder.ln_final(steps[torch.arange(len(ends)), ends]))
    texts = functional.normalize(torch.cat(found) @ encoder.text_projection)
    return texts @ weights["visual.proj"].float().T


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
