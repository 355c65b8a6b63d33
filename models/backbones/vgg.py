"""VGG16, arranged for extracting pool5 and fc7 quickly."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from clipmill.models.backbones.base import Backbone, Normalise, Options, WeightsError
from clipmill.models.hardware import fast_dtype, has_fast_bytes, prefers_short_integers
from clipmill.models.packed import packed_convolution, packed_linear

SIZE = 224
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# The layers as torchvision numbers them. Importing it for that would take a second of every run.
CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
CHANNELS = (3, 64, 64, 128, 128, 256, 256, 256, 512, 512, 512, 512, 512, 512)
POOLED = (2, 7, 14, 21, 28)
DENSE = {("classifier.0", "pre_logits.fc1"): 7 * 7 * 512, ("classifier.3", "pre_logits.fc2"): 4096}
LARGE = 3  # after the stem, so many layers have pictures that fill a core's cache one at a time
QUANTISED = 8  # after the stem, so many may take bytes; the rest lose the most and cost the least
DENSE_ROWS = 32  # see `layers`


class Vgg16(Backbone):
    """Takes weights under torchvision's names or timm's."""

    core_frames = 8

    def __init__(self, options: Options) -> None:
        super().__init__()
        device, exact = options.device, options.precision == "float32"
        self._dtype = dtype = torch.float32 if exact else fast_dtype(device, torch.float16)
        stem, *rest = (
            _filled(nn.Conv2d(*channels, 3, padding=1, device="meta"), options, f"features.{n}")
            for n, channels in zip(CONVOLUTIONS, pairwise(CHANNELS), strict=True)
        )
        pools = [2 if number in POOLED else 1 for number in CONVOLUTIONS[1:]]
        dense = (
            _filled(nn.Linear(inputs, 4096, device="meta"), options, *names).to(device, dtype)
            for names, inputs in DENSE.items()
        )
        self.normalise = Normalise((SIZE, SIZE), MEAN, DEVIATION, "bilinear")
        # The stem stays in float32: 16 bits would lose the detail of a low-contrast picture.
        self._by_tiles = device.type == "cpu"
        if self._by_tiles:
            from clipmill.models.backbones.winograd import Winograd

            quantised = QUANTISED if options.precision == "int8" and has_fast_bytes() else 0
            factors = torch.int16 if not exact and prefers_short_integers() else dtype
            self.stem = packed_convolution(stem.weight, stem.bias, SIZE)
            self.dense = [packed_linear(layer.weight, layer.bias) for layer in dense]
            layers: list[nn.Module] = [
                Winograd(layer, pool, dtype, torch.uint8 if number < quantised else factors)
                for number, (layer, pool) in enumerate(zip(rest, pools, strict=True))
            ]
        else:
            self.stem, self.dense = nn.Sequential(stem, nn.ReLU(inplace=True)), list(dense)
            layers = [
                nn.Sequential(layer.to(dtype), _pooling(pool), nn.ReLU(inplace=True))
                for layer, pool in zip(rest, pools, strict=True)
            ]
        self.early, self.late = nn.Sequential(*layers[:LARGE]), nn.Sequential(*layers[LARGE:])
        self.to(device).to(memory_format=torch.channels_last)

    def trunk(self, pixels: Tensor) -> Tensor:
        images = self.normalise(pixels)
        if self._by_tiles:
            early = torch.cat([self.early(self.stem(image)) for image in images.split(1)])
        else:
            early = self.early(self.stem(images).to(self._dtype))
        pool5: Tensor = self.late(early)  # [frames, 512, 7, 7]
        return pool5

    def layers(self, trunk: Tensor) -> dict[str, Tensor]:
        # Few rows take another kernel, which rounds differently. Padding keeps a frame's
        # features the same whatever it is extracted with.
        rows = functional.pad(trunk.to(self._dtype).flatten(1), (0, 0, 0, -len(trunk) % DENSE_ROWS))
        for layer in self.dense:
            rows = layer(rows).relu_()
        return {"pool5": trunk.permute(0, 2, 3, 1), "fc7": rows[: len(trunk)]}


def _pooling(size: int) -> nn.Module:
    return nn.MaxPool2d(size) if size > 1 else nn.Identity()


def _filled[Layer: nn.Module](layer: Layer, options: Options, *names: str) -> Layer:
    """Give a layer the weights that stand under one of these names."""
    for kind, blank in layer.state_dict().items():
        found = [options.weights[key] for n in names if (key := f"{n}.{kind}") in options.weights]
        if not found or found[0].numel() != blank.numel():
            raise WeightsError(f"{names[0]}.{kind} is absent or has another size")
        setattr(layer, kind, nn.Parameter(found[0].reshape(blank.shape).float(), False))
    return layer
