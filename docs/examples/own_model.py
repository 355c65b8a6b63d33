"""A plug-in with the model `strongest`, which keeps each feature's strongest value over a clip."""

from torch import Tensor, nn

from clipmill.models.catalogue import EMBEDDING, ModelSpec
from clipmill.models.layers import Scale
from clipmill.models.network import Classifier, Encoded, Shape


class Strongest(Classifier):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape)
        self.scale = Scale(shape.frame_shape[-1], shape.parts)
        self.head = nn.Linear(shape.frame_shape[-1], shape.classes)

    def encode(self, frames: Tensor) -> Encoded:
        return Encoded(self.scale(frames).amax(1, keepdim=True))


def register(registry):
    spec = ModelSpec(Strongest, (EMBEDDING,), classifies=True, defaults={"learning_rate": 0.01})
    registry.add("strongest", spec)
