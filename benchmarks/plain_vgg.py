"""Eager float32 VGG16 as torchvision defines it: the baseline, and the reference for features.

`python plain_vgg.py FOLDER OUT BATCH_SIZE DEVICE` extracts features as a simple script would,
and prints the seconds that it took after loading the network.
"""

import sys
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from timing import seconds, videos
from torchvision.models import vgg16
from torchvision.transforms.functional import normalize

from clipmill.engine.hub import HubFile
from clipmill.models.backbones.catalogue import BACKBONES

VGG16 = HubFile(*BACKBONES["vgg16"].hub, "features.weights", BACKBONES["vgg16"].revision)
DENSE = {
    "classifier.0": "pre_logits.fc1",
    "classifier.3": "pre_logits.fc2",
    "classifier.6": "head.fc",
}


class PlainVgg:
    def __init__(self, device: torch.device | str = "cpu", weights: dict | None = None) -> None:
        with torch.device("meta"):
            network = vgg16(init_weights=False).eval()
        network.load_state_dict(weights or _imagenet_weights(network), assign=True)
        self._network, self._device = network.to(device), device

    @torch.inference_mode()
    def __call__(self, frames: np.ndarray, batch_size: int = 16) -> dict[str, torch.Tensor]:
        layers = self.forward(torch.tensor(frames).to(self._device), batch_size)
        return {name: values.cpu() for name, values in layers.items()}

    def forward(self, pixels: torch.Tensor, batch_size: int) -> dict[str, torch.Tensor]:
        """The convolutions take `batch_size` frames at a time. The dense layers take them all."""
        images = pixels.permute(0, 3, 1, 2).contiguous() / 255
        images = normalize(images, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        pool5 = torch.cat([self._network.features(batch) for batch in images.split(batch_size)])
        fc7 = self._network.classifier[:5](pool5.flatten(1))
        return {"pool5": pool5.permute(0, 2, 3, 1), "fc7": fc7}

    def save(self, clips, batch_size: int, folder: Path) -> None:
        clips, number = iter(clips), 0
        while batch := list(islice(clips, -(-batch_size // 15))):
            np.savez(folder / f"{number}.npz", **self(np.concatenate(batch), batch_size))
            number += 1


def _imagenet_weights(network: torch.nn.Module) -> dict:
    from safetensors.torch import load_file

    weights, state = load_file(VGG16.fetch()), {}
    for name, blank in network.state_dict().items():
        layer, kind = name.rsplit(".", 1)
        state[name] = weights[f"{DENSE.get(layer, layer)}.{kind}"].reshape(blank.shape).clone()
    return state


def random_weights() -> dict[str, torch.Tensor]:
    """Return seeded weights that keep activations at a steady size from layer to layer."""
    with torch.device("meta"):
        blanks = vgg16(init_weights=False).state_dict()
    generator, weights = torch.Generator().manual_seed(0), {}
    for name, blank in blanks.items():
        std = 0.05 if name.endswith("bias") else (2 / blank[0].numel()) ** 0.5
        weights[name] = torch.empty(blank.shape).normal_(std=std, generator=generator)
    return weights


def best_batch_size(network: PlainVgg, frames: np.ndarray) -> int:
    sizes = [size for size in (1, 2, 4, 15, 60, 240) if size <= len(frames)]
    return min(sizes, key=lambda size: seconds(lambda: network(frames, size), repeats=2))


if __name__ == "__main__":
    from clipmill.media.sampling import sample

    folder, out, size, device = sys.argv[1:]
    decoded = (sample(p, None, None, count=15, size=224).pixels for p in videos(Path(folder)))
    network = PlainVgg(device)
    print(seconds(lambda: network.save(decoded, int(size), Path(out))))
