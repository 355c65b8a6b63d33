"""The `[features]` settings."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, PositiveInt, field_validator, model_validator

from clipmill.engine.section import Name, Section, UserPath, listed
from clipmill.models.backbones.catalogue import backbone_spec
from clipmill.models.catalogue import EMBEDDING


class FeatureSettings(Section):
    backbone: Annotated[list[Name], BeforeValidator(listed), Field(min_length=1)] = ["vgg16"]  # noqa: RUF012
    """The network whose activations are stored: "vgg16", any timm name, or a list of them."""
    weights: Annotated[list[UserPath], BeforeValidator(listed)] = []  # noqa: RUF012
    """A .safetensors or .pth file for each of the first backbones. The others' are downloaded."""
    size: int | None = Field(None, ge=32, le=1024)
    """The input size of timm backbones, in pixels, in place of their own."""
    precision: Literal["auto", "float32", "int8"] = "auto"
    """"auto" (the fastest with a cosine of 0.999 to float32), "float32" or, for vgg16, "int8"."""
    batch_size: PositiveInt = 128
    """How many frames go through the network together. It halves if a GPU runs out of memory."""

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
            if self.precision not in backbone_spec(name).precisions:
                raise ValueError(f'{name} has no features.precision "{self.precision}"; use "auto"')
        return self

    def layers(self) -> dict[str, list[str]]:
        """Return the stored layers behind each name that can be read."""
        each = [list(backbone_spec(name).layers) for name in self.backbone]
        own = {layer: [layer] for layers in each for layer in layers}
        return own | {EMBEDDING: [layers[-1] for layers in each]}
