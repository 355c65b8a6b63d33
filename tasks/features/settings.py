"""The `[features]` settings."""

from typing import Literal

from pydantic import PositiveInt

from clipmill.tasks.section import Section, UserPath


class FeatureSettings(Section):
    backbone: Literal["vgg16"] = "vgg16"
    """The network whose activations are stored."""
    weights: UserPath | None = None
    """A .safetensors or .pth file of its weights. Without it, ImageNet's are fetched (553 MB)."""
    precision: Literal["auto", "float32"] = "auto"
    """Either "auto" (the fastest that keeps a cosine of 0.999 to float32) or "float32"."""
    batch_size: PositiveInt = 128
    """How many frames go through the network together. It halves if a GPU runs out of memory."""
