"""The vector space in which a workspace's frames are compared with queries."""

from collections.abc import Sequence
from functools import cached_property

import torch
from torch import Tensor, nn
from torch.nn import functional

from clipmill.models.clip_text import TextEncoder
from clipmill.models.matching import query_bank
from clipmill.models.retrieval import Retrieval
from clipmill.storage.fingerprints import digest

PICTURE_WIDTH = 512


class PictureSpace:
    """Any backbone's features, made short by a random projection, which keeps their cosines."""

    key = digest(PICTURE_WIDTH)
    """What the vectors depend on besides the features."""

    def __init__(self, feature_width: int) -> None:
        self._projection = nn.init.orthogonal_(
            torch.empty(feature_width, min(feature_width, PICTURE_WIDTH)),
            generator=torch.Generator().manual_seed(0),
        )

    def frames(self, features: Tensor) -> Tensor:
        """Turn [clips, frames, features] into [clips, frames, width] of unit vectors."""
        return functional.normalize(features.float() @ self._projection, dim=-1)


class ClipSpace:
    """CLIP's joint space of pictures and texts, as it was pre-trained."""

    def __init__(self, encoder: TextEncoder) -> None:
        self._encoder, self.key = encoder, digest(query_bank())

    def frames(self, features: Tensor) -> Tensor:
        return functional.normalize(features.float() @ self._encoder.image_projection, dim=-1)

    def queries(self, texts: Sequence[str]) -> Tensor:
        return self._encoder(texts)

    @cached_property
    def bank(self) -> Tensor:
        """The queries against which each clip's hubness is measured."""
        return self.queries(query_bank())


class TrainedSpace(ClipSpace):
    """CLIP's space as a retrieval model has corrected it."""

    def __init__(self, encoder: TextEncoder, network: Retrieval, weights_digest: str) -> None:
        super().__init__(encoder)
        self._network, self.key = network, digest(self.key, weights_digest)

    def frames(self, features: Tensor) -> Tensor:
        return self._network.encode(features).steps

    def queries(self, texts: Sequence[str]) -> Tensor:
        return self._network.queries(super().queries(texts))


type Space = PictureSpace | ClipSpace
