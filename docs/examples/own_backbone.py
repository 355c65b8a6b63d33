"""A plug-in with the backbone `palette`.

It stores a frame's colours on a 4x4 grid, and those colours mixed by the matrix in its weights.
"""

from torch import Tensor
from torch.nn import functional

from clipmill.models.backbones.base import Backbone, Options, WeightsError
from clipmill.models.backbones.catalogue import BackboneSpec


class Palette(Backbone):
    def __init__(self, options: Options) -> None:
        super().__init__()
        if "mix" not in options.weights:
            raise WeightsError("mix is absent")
        self._mix = options.weights["mix"].to(options.device)

    def trunk(self, pixels: Tensor) -> Tensor:
        return functional.adaptive_avg_pool2d(pixels.permute(0, 3, 1, 2) / 255, 4)

    def layers(self, trunk: Tensor) -> dict[str, Tensor]:
        return {"grid": trunk.permute(0, 2, 3, 1), "palette": trunk.flatten(1) @ self._mix}


def register(registry):
    # The spec names no file on the hub, so users name the weights in features.weights.
    registry.add("palette", BackboneSpec(Palette, {"grid": (4, 4, 3), "palette": (16,)}))
