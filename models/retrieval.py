"""A model that learns from captions which clips a text should find."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from clipmill.models.clip_text import CLIP_LOGIT_SCALE
from clipmill.models.layers import Scale
from clipmill.models.matching import mean_vectors
from clipmill.models.network import Encoded, Network, Shape


class Retrieval(Network):
    """CLIP's frozen vectors of frames and of texts, each plus a learned linear correction.

    The corrections start at zero, so training starts from the search that needs none.
    """

    projection: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        size, joint = shape.frame_shape[-1], shape.joint_width
        self.register_buffer("projection", torch.zeros(size, joint))
        self.scale = Scale(size, shape.parts)
        self.frame_correction = nn.Linear(size, joint)
        self.text_correction = nn.Linear(joint, joint)
        for weight in self.parameters():
            nn.init.zeros_(weight)

    def encode(self, frames: Tensor) -> Encoded:
        """The steps are unit vectors, to be compared with those of `queries`."""
        pretrained = functional.normalize(frames.float() @ self.projection, dim=-1)
        correction = self.frame_correction(self.dropout(self.scale(frames) / Scale.NORM))
        return Encoded(functional.normalize(pretrained + correction, dim=-1))

    def queries(self, texts: Tensor) -> Tensor:
        """Correct [texts, joint] from CLIP's text encoder."""
        return functional.normalize(texts + self.text_correction(self.dropout(texts)))

    def summed_loss(self, encoded: Encoded, owners: Tensor, texts: Tensor) -> Tensor:
        """Each caption must pick its own clip from the batch, and the clip must pick it back."""
        logits = CLIP_LOGIT_SCALE * (self.queries(texts) @ mean_vectors(encoded.steps).T).float()
        own = functional.one_hot(owners, logits.shape[1]).bool()
        # A clip's other captions are no wrong answers. Its wrong ones count as one for each clip.
        wrong = (logits - own.sum(0)[owners, None].log()).masked_fill(own, -1e4).logsumexp(0)
        picks_caption = functional.softplus(wrong - logits).masked_fill(~own, 0).sum()
        return (functional.cross_entropy(logits, owners, reduction="sum") + picks_caption) / 2
