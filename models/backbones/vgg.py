"""VGG16, optimised for extracting pool5 and fc7."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from clipmill.models.backbones.base import Backbone, Normalise, Options, WeightsError
from clipmill.models.hardware import fast_dtype, has_vnni, prefers_int16
from clipmill.models.packed import packed_convolution, packed_linear

SIZE = 224
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# These are torchvision's layer numbers. Importing torchvision would add a second to every run.
CONVOLUTIONS = (0, 2, 5, 7, 10, 12, 14, 17, 19, 21, 24, 26, 28)
CHANNELS = (3, 64, 64, 128, 128, 256, 256, 256, 512, 512, 512, 512, 512, 512)
POOLED = (2, 7, 14, 21, 28)
DENSE = {("classifier.0", "pre_logits.fc1"): 7 * 7 * 512, ("classifier.3", "pre_logits.fc2"): 4096}
# Convolutions 2 to 4 take one frame at a time on a CPU, because one frame fills a core's cache.
EARLY_LAYERS = 3
# Convolutions 2 to 9 can use 8-bit integers. Later ones would lose more accuracy and save less.
INT8_LAYERS = 8
DENSE_ROWS = 32  # The dense layers' batch is padded to a multiple of this.


class Vgg16(Backbone):
    """Accepts weights with torchvision's names or timm's."""

    frames_per_core = 8

    def __init__(self, options: Options) -> None:
        super().__init__()
        device, exact = options.device, options.precision == "float32"
        self._dtype = dtype = torch.float32 if exact else fast_dtype(device, torch.float16)
        stem, *rest = (
            _load(nn.Conv2d(*channels, 3, padding=1, device="meta"), options, f"features.{n}")
            for n, channels in zip(CONVOLUTIONS, pairwise(CHANNELS), strict=True)
        )
        pools = [2 if number in POOLED else 1 for number in CONVOLUTIONS[1:]]
        dense = (
            _load(nn.Linear(inputs, 4096, device="meta"), options, *names).to(device, dtype)
            for names, inputs in DENSE.items()
        )
        self.normalise = Normalise((SIZE, SIZE), MEAN, DEVIATION, "bilinear")
        # The stem stays in float32: 16 bits would lose the detail of a low-contrast picture.
        self._on_cpu = device.type == "cpu"
        if self._on_cpu:
            from clipmill.models.backbones.winograd import Winograd

            int8_layers = INT8_LAYERS if options.precision == "int8" and has_vnni() else 0
            other_dtype = torch.int16 if not exact and prefers_int16() else dtype
            self.stem = packed_convolution(stem.weight, stem.bias, SIZE)
            self.dense = [packed_linear(layer.weight, layer.bias) for layer in dense]
            layers: list[nn.Module] = [
                Winograd(layer, pool, dtype, torch.uint8 if number < int8_layers else other_dtype)
                for number, (layer, pool) in enumerate(zip(rest, pools, strict=True))
            ]
        else:
            self.stem, self.dense = nn.Sequential(stem, nn.ReLU(inplace=True)), list(dense)
            layers = [
                nn.Sequential(layer.to(dtype), _pooling(pool), nn.ReLU(inplace=True))
                for layer, pool in zip(rest, pools, strict=True)
            ]
        self.early, self.late = (
            nn.Sequential(*layers[:EARLY_LAYERS]),
            nn.Sequential(*layers[EARLY_LAYERS:]),
        )
        self.to(device).to(memory_format=torch.channels_last)

    def trunk(self, pixels: Tensor) -> Tensor:
        images = self.normalise(pixels)
        if self._on_cpu:
            early = torch.cat([self.early(self.stem(image)) for image in images.split(1)])
        else:
            early = self.early(self.stem(images).to(self._dtype))
        pool5: Tensor = self.late(early)  # [frames, 512, 7, 7]
        return pool5

    def layers(self, trunk: Tensor) -> dict[str, Tensor]:
        # A small batch would use another kernel, which rounds differently. Padding keeps a frame's
        # features the same in any batch.
        rows = functional.pad(trunk.to(self._dtype).flatten(1), (0, 0, 0, -len(trunk) % DENSE_ROWS))
        for layer in self.dense:
            rows = layer(rows).relu_()
        return {"pool5": trunk.permute(0, 2, 3, 1), "fc7": rows[: len(trunk)]}


def _pooling(size: int) -> nn.Module:
    return nn.MaxPool2d(size) if size > 1 else nn.Identity()


def _load[Layer: nn.Module](layer: Layer, options: Options, *names: str) -> Layer:
    """Load a layer's weights from whichever of these names the file uses."""
    for kind, blank in layer.state_dict().items():
        found = [options.weights[key] for n in names if (key := f"{n}.{kind}") in options.weights]
        if not found or found[0].numel() != blank.numel():
            raise WeightsError(f"{names[0]}.{kind} is absent or has another size")
        setattr(layer, kind, nn.Parameter(found[0].reshape(blank.shape).float(), False))
    return layer
