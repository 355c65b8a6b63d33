"""The built-in backbones, with the layers that each stores. Importing this does not load torch."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


@dataclass(frozen=True)
class BackboneSpec:
    network: type | str  # a `Backbone`; as "module:Class", `plan` need not import torch
    layers: dict[str, tuple[int, ...]]  # each one's shape for a frame; the last is the embedding
    hub: tuple[str, str, str] | None = None  # the repository, name and SHA-256 of its weights
    sparse: bool = False  # whether its activations are never negative and mostly zero
    precisions: tuple[str, ...] = ("auto", "float32")
    seconds: float = 0.02  # a guess at one frame on two cores, for a first plan
    revision: str = "main"  # the commit of the `hub` repository that holds its weights

    def network_class(self) -> Any:
        return resolve_name(self.network) if isinstance(self.network, str) else self.network


BACKBONES = {
    "vgg16": BackboneSpec(
        "clipmill.models.backbones.vgg:Vgg16",
        {"pool5": (7, 7, 512), "fc7": (4096,)},
        (
            "timm/vgg16.tv_in1k",
            "model.safetensors",
            "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        ),
        sparse=True,
        precisions=("auto", "float32", "int8"),
        revision="b8d8aa2dd860af9233c8c67385a8097fd6c35d3f",
    ),
}
_TIMM_SECONDS = {"large": 0.2, "huge": 0.4, "giant": 0.7}  # by a word in the name


def timm_spec(name: str) -> BackboneSpec:
    """A name that no plug-in has registered is timm's, and stores one layer under that name."""
    seconds = max(_TIMM_SECONDS.get(word, BackboneSpec.seconds) for word in name.split("_"))
    return BackboneSpec("clipmill.models.backbones.zoo:Timm", {name: (-1,)}, seconds=seconds)
