"""VGG16, arranged for extracting pool5 and fc7 quickly."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models import vgg16

from clipmill.models.cores import on_each_core
from clipmill.models.packed import pack

SIZE = 224
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
DENSE_ROWS = 32  # see `forward`
TIMM_NAMES = {"pre_logits.fc1": "classifier.0", "pre_logits.fc2": "classifier.3"}


class Vgg16(nn.Module):
    mean: Tensor
    deviation: Tensor

    def __init__(
        self, weights: Mapping[str, Tensor], dtype: torch.dtype, device: torch.device
    ) -> None:
        """Take weights under torchvision's names or timm's."""
        super().__init__()
        with torch.device("meta"):
            network = vgg16(init_weights=False)
        del network.classifier[5:]
        named = {_torchvision_name(name): tensor for name, tensor in weights.items()}
        wanted = network.state_dict().items()
        state = {name: named[name].reshape(blank.shape) for name, blank in wanted}
        network.load_state_dict(state, assign=True)
        # In 16 bits, the first convolution would lose the detail of a low-contrast picture.
        self.stem = network.features[:2].float()
        self.convolutions = network.features[2:].to(dtype)
        self.dense = network.classifier.to(dtype)
        self.dtype = dtype
        self.register_buffer("mean", 255 * torch.tensor(MEAN).view(3, 1, 1))
        self.register_buffer("deviation", 255 * torch.tensor(DEVIATION).view(3, 1, 1))
        self.to(device).to(memory_format=torch.channels_last).eval().requires_grad_(False)
        if device.type == "cpu" and dtype == torch.bfloat16:
            self.stem, self.convolutions = pack(self.stem, SIZE), pack(self.convolutions, SIZE)

    def forward(self, pixels: Tensor) -> dict[str, Tensor]:
        """Turn uint8 [frames, height, width, 3] into float16 activations for each frame."""
        frames = len(pixels)
        parts = [pixels] if pixels.is_cuda else pixels.split(1)  # one frame stays in a core's cache
        pool5 = torch.cat(on_each_core(self._convolve, parts))  # [frames, 512, 7, 7]
        # Few rows take another kernel, which rounds differently. Padding keeps a frame's
        # features the same whatever it is extracted with.
        rows = functional.pad(pool5.flatten(1), (0, 0, 0, -frames % DENSE_ROWS))
        fc7 = self.dense(rows)[:frames]
        return {"pool5": pool5.permute(0, 2, 3, 1).half(), "fc7": fc7.half()}

    def _convolve(self, pixels: Tensor) -> Tensor:
        images = pixels.permute(0, 3, 1, 2).float()  # already channels-last in memory
        if images.shape[2:] != (SIZE, SIZE):
            images = functional.interpolate(images, (SIZE, SIZE), mode="bilinear", antialias=True)
        stem = self.stem((images - self.mean) / self.deviation)
        pool5: Tensor = self.convolutions(stem.to(self.dtype))
        return pool5


def _torchvision_name(name: str) -> str:
    layer, _, kind = name.rpartition(".")
    return f"{TIMM_NAMES.get(layer, layer)}.{kind}"
