"""A trained model: one network or several of a kind, and what turns their outputs into answers."""

from collections.abc import Iterator

import torch
from torch import Tensor, nn
from torch.nn import functional

from clipmill.models.catalogue import ModelSpec
from clipmill.models.decoding import decode
from clipmill.models.logit_bias import ClipLogitBias
from clipmill.models.mbr import MbrSelector, sample
from clipmill.models.network import Captioner, Classifier, Network, Shape
from clipmill.models.words import MAX_LENGTH


class Ensemble(nn.Module):
    """Its members start from different weights, and each learns by itself from the same batches.

    Where damaged weights or inputs would make an answer meaningless, it raises FloatingPointError.
    """

    def __init__(self, spec: ModelSpec, shape: Shape) -> None:
        super().__init__()
        self.members = nn.ModuleList(spec.network_class()(shape) for _ in range(shape.members))
        # Saved weights use these two names.
        self.consensus = MbrSelector() if spec.captions else None
        self.hints = ClipLogitBias(shape) if shape.hints else None

    def __iter__(self) -> Iterator[Network]:
        return (member for member in self.members if isinstance(member, Network))

    def classify(self, frames: Tensor) -> Tensor:
        """Return [clips, classes] of probabilities. With one label a clip, they add up to 1."""
        each = [
            m.label_logits(m.encode(frames)).sigmoid().mean(1)
            if m.shape.multi_label
            else m.probabilities(m.encode(frames))
            for m in self
            if isinstance(m, Classifier)
        ]
        probabilities = torch.stack(each).mean(0)
        if not probabilities.isfinite().all():
            raise FloatingPointError
        return probabilities

    def caption(
        self, frames: Tensor, beam: int, samples: int, hinted: bool = True
    ) -> list[list[int]]:
        """Return each clip's word numbers. Every member draws `samples` for the consensus."""
        bias = self.hints(frames) if self.hints and hinted else None
        read = [
            (m, m.encode(frames)._replace(logit_bias=bias))
            for m in self
            if isinstance(m, Captioner)
        ]
        likeliest = decode(*read[0], beam)
        if not (samples and self.consensus):
            return likeliest.tolist()
        likeliest = functional.pad(likeliest, (0, MAX_LENGTH - likeliest.shape[1]))
        drawn = torch.cat([sample(*pair, samples, seed) for seed, pair in enumerate(read)], dim=1)
        clips = zip(likeliest.cpu().numpy(), drawn.cpu().numpy(), strict=True)
        return [self.consensus.choose(*clip).tolist() for clip in clips]
