"""Eager float32 VGG16 as torchvision defines it: the reference for clipmill's features."""

import numpy as np
import torch
from safetensors.torch import load_file
from torchvision.models import vgg16
from torchvision.transforms.functional import normalize

from clipmill.tasks.features.weights import VGG16

DENSE = {
    "classifier.0": "pre_logits.fc1",
    "classifier.3": "pre_logits.fc2",
    "classifier.6": "head.fc",
}


class PlainVgg:
    def __init__(self, device: torch.device | str = "cpu") -> None:
        weights, state = load_file(VGG16.fetch()), {}
        with torch.device("meta"):
            network = vgg16(init_weights=False).eval()
        for name, blank in network.state_dict().items():
            layer, kind = name.rsplit(".", 1)
            state[name] = weights[f"{DENSE.get(layer, layer)}.{kind}"].reshape(blank.shape).clone()
        network.load_state_dict(state, assign=True)
        self._network, self._device = network.to(device), device

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray, batch_size: int = 16) -> dict[str, torch.Tensor]:
        images = torch.tensor(frames).to(self._device).permute(0, 3, 1, 2).contiguous() / 255
        images = normalize(images, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        pool5 = torch.cat([self._network.features(batch) for batch in images.split(batch_size)])
        fc7 = self._network.classifier[:5](pool5.flatten(1))
        return {"pool5": pool5.permute(0, 2, 3, 1).cpu(), "fc7": fc7.cpu()}
