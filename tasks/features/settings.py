"""The `[features]` settings."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from clipmill.engine.registry import Registered, load_registry
from clipmill.engine.section import Name, Section, Unkeyed, UserPath, listed
from clipmill.models.backbones.catalogue import BackboneSpec, timm_spec
from clipmill.models.catalogue import EMBEDDING, PIXELS
from clipmill.tasks.features.arrays import Layer

BATCH_SIZE = 128
CLIP_ADVICE = (
    'Set features.backbone = "vit_base_patch32_clip_quickgelu_224.openai" in clipmill.toml, or add '
    "that name to the list, and run again."
)


class FeatureSettings(Section):
    section = "features"

    backbone: Annotated[list[Name], BeforeValidator(listed), Field(min_length=1)] = ["vgg16"]  # noqa: RUF012
    """The network whose activations are stored: "vgg16", any timm name, or a list of them."""
    weights: Annotated[list[UserPath], BeforeValidator(listed)] = []  # noqa: RUF012
    """A .safetensors or .pth file for each of the first backbones. The others' are downloaded."""
    size: int | None = Field(None, ge=32, le=1024)
    """The input size of timm backbones, in pixels, in place of their own."""
    precision: Literal["auto", "float32", "int8"] = "auto"
    """"auto" (the fastest with a cosine of 0.999 to float32), "float32" or, for vgg16, "int8"."""
    batch_size: Unkeyed[PositiveInt] = BATCH_SIZE
    """How many frames go through the network together. It halves if a GPU runs out of memory."""

    _registered: dict[str, Registered[BackboneSpec]]

    def model_post_init(self, context: Any) -> None:
        self._registered = (context["registry"] if context else load_registry()).all(BackboneSpec)

    @field_validator("backbone")
    @classmethod
    def _bare_names(cls, names: list[str]) -> list[str]:
        bare = [name.strip().removeprefix("hf-hub:").removeprefix("timm/") for name in names]
        if len(set(bare)) < len(bare):
            raise ValueError("a backbone is named twice")
        return bare

    @model_validator(mode="after")
    def _fits_the_backbones(self) -> Self:
        if len(self.weights) > len(self.backbone):
            raise ValueError("features.weights names more files than there are backbones")
        for name in self.backbone:
            if self.precision not in self.spec(name).precisions:
                raise ValueError(f'{name} has no features.precision "{self.precision}"; use "auto"')
        names = [layer.name for name in self.backbone for layer in self.layers_of(name)]
        if twice := [n for n in names if [*names, EMBEDDING, PIXELS, "clip_id"].count(n) > 1]:
            raise ValueError(f"the layer name {twice[0]!r} is taken; rename it in its plug-in")
        return self

    @property
    def registered(self) -> dict[str, Registered[BackboneSpec]]:
        """The backbones that are not timm's, by name."""
        return self._registered

    @property
    def clip_backbone(self) -> str | None:
        """The first backbone whose name says that its weights come with CLIP's text encoder."""
        clips = (name for name in self.backbone if name.startswith("vit_") and "_clip_" in name)
        return next((name for name in clips if "_ft_" not in name), None)  # ft is fine-tuned

    def spec(self, backbone: str) -> BackboneSpec:
        return backbone_spec(backbone, self._registered)

    def layers_of(self, backbone: str) -> list[Layer]:
        spec = self.spec(backbone)
        return [Layer(name, backbone, shape, spec.sparse) for name, shape in spec.layers.items()]

    def layers(self, backbones: Sequence[str] = ()) -> dict[str, list[Layer]]:
        """Return the stored layers behind each name that can be read."""
        each = [self.layers_of(name) for name in backbones or self.backbone]
        own = {layer.name: [layer] for layers in each for layer in layers}
        return own | {EMBEDDING: [layers[-1] for layers in each]}


def backbone_spec(name: str, registered: Mapping[str, Registered[BackboneSpec]]) -> BackboneSpec:
    return registered[name].spec if name in registered else timm_spec(name)
