"""CLIP's text encoder, read from the same weights file as its image backbone.

It gives the vectors of OpenCLIP's `encode_text`. But attention is causal, so it computes no
padding, and texts that begin alike share the rows of their common beginning.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from clipmill.models.backbones.cores import on_each_core
from clipmill.models.packed import Layer

CLIP_TOKENS, HEAD_WIDTH = 49408, 64
CLIP_LOGIT_SCALE = 100  # CLIP was trained to give its logits as cosines times this.
TEXTS_PER_CORE = 24
MAX_CHARACTERS = 2000  # More than CLIP's 75 tokens can hold. Tokenising the rest would be slow.


def has_text_encoder(weights: Mapping[str, Tensor]) -> bool:
    """Return whether these are the OpenCLIP weights of a CLIP vision transformer."""
    tokens = weights.get("token_embedding.weight", ())
    return len(tokens) == CLIP_TOKENS and {"visual.proj", "text_projection"} <= weights.keys()


class TextEncoder:
    """Embeds texts in the joint space of texts and pictures. It runs on the CPU."""

    def __init__(self, weights: Mapping[str, Tensor], backbone: str) -> None:
        self._weights, self._quick_gelu = weights, "quickgelu" in backbone
        self.image_projection = weights["visual.proj"].float()
        """[features, joint], from the backbone's stored features into the joint space."""

    @torch.no_grad()
    def __call__(self, texts: Sequence[str]) -> Tensor:
        """Return [texts, joint] of unit vectors. CLIP reads the first 75 tokens of a text."""
        from open_clip import tokenize

        blocks = self._blocks
        tokens = tokenize([text[:MAX_CHARACTERS] for text in texts])
        in_order, places = tokens.unique(dim=0, return_inverse=True)
        vectors = on_each_core(lambda part: self._embed(part, blocks), in_order, TEXTS_PER_CORE)
        return functional.normalize(vectors)[places]

    @cached_property
    def _blocks(self) -> list[_Block]:
        blocks: list[_Block] = []
        while f"{(prefix := f'transformer.resblocks.{len(blocks)}.')}ln_1.weight" in self._weights:
            own = {
                name.removeprefix(prefix): values.float()
                for name, values in self._weights.items()
                if name.startswith(prefix)
            }
            blocks.append(_Block(own, self._quick_gelu))
        return blocks

    def _embed(self, tokens: Tensor, blocks: Sequence[_Block]) -> Tensor:
        rows: dict[tuple[int, ...], int] = {}  # A row stands for the last token of a prefix.
        paths = []
        for text in tokens.tolist():
            length = text.index(max(text)) + 1  # The token that ends a text has the highest number.
            paths.append([rows.setdefault(tuple(text[: n + 1]), len(rows)) for n in range(length)])
        visible = torch.zeros(len(rows), len(rows), dtype=torch.bool)
        for path in map(torch.tensor, paths):
            visible[path[:, None], path] = True
        visible.tril_()  # A prefix has a lower number than those that continue it.

        weights = self._weights
        steps = weights["token_embedding.weight"][[prefix[-1] for prefix in rows]].float()
        steps += weights["positional_embedding"][[len(prefix) - 1 for prefix in rows]]
        for block in blocks:
            steps = block(steps, visible)
        ends = _normalised(steps[[path[-1] for path in paths]], weights, "ln_final")
        return ends @ weights["text_projection"].float()


class _Block:
    """A transformer layer with normalisation before attention and before the MLP."""

    def __init__(self, weights: Mapping[str, Tensor], quick_gelu: bool) -> None:
        from clipmill.models.gemm import gemm_linear

        self._norms = {name: values for name, values in weights.items() if name.startswith("ln_")}
        self._quick_gelu = quick_gelu
        self._linears: list[Layer] = [
            gemm_linear(weights[f"{name}weight"], weights[f"{name}bias"])
            for name in ("attn.in_proj_", "attn.out_proj.", "mlp.c_fc.", "mlp.c_proj.")
        ]

    def __call__(self, steps: Tensor, visible: Tensor) -> Tensor:
        into_heads, out_of_heads, widen, narrow = self._linears
        heads = into_heads(_normalised(steps, self._norms, "ln_1"))
        queries, keys, values = heads.view(1, len(steps), 3, -1, HEAD_WIDTH).permute(2, 0, 3, 1, 4)
        attended = functional.scaled_dot_product_attention(queries, keys, values, visible)
        steps = steps + out_of_heads(attended[0].transpose(0, 1).flatten(1))
        wide = widen(_normalised(steps, self._norms, "ln_2"))
        wide = wide * (1.702 * wide).sigmoid() if self._quick_gelu else functional.gelu(wide)
        return steps + narrow(wide)


def _normalised(steps: Tensor, weights: Mapping[str, Tensor], name: str) -> Tensor:
    scale, shift = weights[f"{name}.weight"].float(), weights[f"{name}.bias"].float()
    return functional.layer_norm(steps, scale.shape, scale, shift)
