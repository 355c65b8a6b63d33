"""The backbones by name, with the layers that each stores. Importing this does not load torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class BackboneSpec:
    network: str  # "module:Class", a `Backbone`
    layers: dict[str, tuple[int, ...]]  # each one's shape for a frame; the last is the embedding
    hub: tuple[str, str, str] | None = None  # the repository, name and SHA-256 of its weights
    sparse: bool = False  # whether its activations are never negative and mostly zero
    precisions: tuple[str, ...] = ("auto", "float32")
    seconds: float = 0.02  # a guess at one frame on two cores, for a first plan
    revision: str = "main"  # the commit of the `hub` repository that holds its weights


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


def backbone_spec(name: str) -> BackboneSpec:
    """Any other name is timm's, and stores one layer under that name."""
    if name in BACKBONES:
        return BACKBONES[name]
    seconds = max(_TIMM_SECONDS.get(word, BackboneSpec.seconds) for word in name.split("_"))
    return BackboneSpec("clipmill.models.backbones.zoo:Timm", {name: (-1,)}, seconds=seconds)


def layer_shape(layer: str) -> tuple[int, ...]:
    shapes = (spec.layers[layer] for spec in BACKBONES.values() if layer in spec.layers)
    return next(shapes, (-1,))


def is_sparse(layer: str) -> bool:
    return any(spec.sparse and layer in spec.layers for spec in BACKBONES.values())
