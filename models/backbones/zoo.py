"""Any timm network as a backbone. Its features are the pooled output before the classifier."""

import sys
from collections.abc import Callable
from typing import Any

import timm
import torch
from timm.layers.mlp import Mlp
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional

from clipmill.models.backbones.base import Backbone, Normalise, Options, WeightsError
from clipmill.models.hardware import fast_dtype
from clipmill.models.packed import pack_linears

# Synthetic pictures must reach this cosine to float32, so that the worst real one reaches 0.999.
MIN_COSINE = 0.9997


class Timm(Backbone):
    def __init__(self, options: Options) -> None:
        super().__init__()
        self._name, self._dtype = options.name, torch.float32
        self.model = _load(options).eval().requires_grad_(False)
        config = self.model.pretrained_cfg
        size = (options.size,) * 2 if options.size else config["input_size"][1:]
        mode = "bilinear" if config["interpolation"] == "bilinear" else "bicubic"
        self.normalise = Normalise(size, config["mean"], config["std"], mode)
        self.to(options.device)
        if options.precision == "auto":
            self._try_half_precision(fast_dtype(options.device, torch.float16), options.device)
        if options.device.type == "cpu" and self._dtype == torch.float32:
            from clipmill.models.gemm import gemm_linear

            pack_linears(self.model, gemm_linear)
            _skip_unread_tokens(self.model)
        else:
            pack_linears(self.model)

    def trunk(self, pixels: Tensor) -> Tensor:
        images = self.normalise(pixels)
        with torch.autocast(images.device.type, self._dtype, self._dtype != torch.float32):
            pooled: Tensor = self.model(images)
        return pooled.float().flatten(1)

    def layers(self, trunk: Tensor) -> dict[str, Tensor]:
        return {self._name: trunk}

    @torch.no_grad()
    def _try_half_precision(self, dtype: torch.dtype, device: torch.device) -> None:
        """Switch to a 16-bit `dtype`, unless that changes this network's features too much."""
        if dtype == torch.float32:
            return
        pictures = _test_pictures().to(device)
        expected = self.trunk(pictures)
        first, *rest = (m for m in self.model.modules() if isinstance(m, nn.Conv2d | nn.Linear))
        first.forward = _in_float32(first.forward)  # type: ignore[method-assign, assignment]
        # Subclasses keep float32 weights, since they may transform them, as StdConv2d does.
        exact = {m.weight: m.weight.data for m in rest if type(m) in (nn.Conv2d, nn.Linear)}

        def set_dtype(dtype: torch.dtype) -> None:
            self._dtype = dtype
            for weight, values in exact.items():
                weight.data = values.to(dtype)

        set_dtype(dtype)
        attention = [m for m in self.model.modules() if getattr(m, "fused_attn", False)]
        # On a CPU, unfused attention is twice as fast but a little less exact, so try it first.
        for fused in (False, True) if attention and device.type == "cpu" else (True,):
            for layer in attention:
                layer.fused_attn = fused
            if torch.cosine_similarity(self.trunk(pictures), expected).min() >= MIN_COSINE:
                return
        set_dtype(torch.float32)


def _load(options: Options) -> Any:
    """Build the network and check its weights. timm's loader would leave missing layers random."""
    resizable = options.size and timm.models.get_pretrained_cfg(options.name).fixed_input_size  # type: ignore[union-attr]
    model: Any = timm.create_model(
        options.name, num_classes=0, img_size=options.size if resizable else None
    )
    rename = getattr(sys.modules[type(model).__module__], "checkpoint_filter_fn", None)
    try:
        weights = rename(dict(options.weights), model) if rename else options.weights
        missing, unused = model.load_state_dict(weights, strict=False)
    except (RuntimeError, KeyError) as error:
        raise WeightsError("a layer has another size") from error
    if missing:
        raise WeightsError(f"{missing[0]} is absent")
    # A deeper network of the same family has all these layers, and further numbered ones.
    sequences = [f"{n}." for n, m in model.named_modules() if isinstance(m, nn.Sequential)]
    heads = ("head", "classifier", "fc")
    if extra := [k for k in unused if k.startswith(tuple(sequences)) and not k.startswith(heads)]:
        raise WeightsError(f"it has no {extra[0]}")
    return model


def _skip_unread_tokens(model: Any) -> None:
    """If only the class token is used, run the last MLP on it alone. That saves 5% of the work."""
    if type(model) is VisionTransformer and model.global_pool == "token":
        last = model.blocks[-1]
        if type(last) is Block and type(last.mlp) is Mlp:
            last.mlp.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])


def _in_float32(forward: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """Exempt the first layer from autocast, which would lose detail in low-contrast pictures."""

    def exact(images: Tensor) -> Tensor:
        with torch.autocast(images.device.type, enabled=False):
            return forward(images)

    return exact


def _test_pictures() -> Tensor:
    """Return four pictures of blobs at all scales, from high to very low contrast."""
    generator = torch.Generator().manual_seed(0)
    noises = (torch.randn(4, 3, side, side, generator=generator) for side in (2, 5, 13, 37, 101))
    blobs = torch.stack([functional.interpolate(n, 224, mode="bicubic") for n in noises]).mean(0)
    brightness, contrast = torch.tensor([[128, 200, 110, 12], [160, 60, 15, 6]]).view(2, 4, 1, 1, 1)
    return torch.clamp(brightness + contrast * blobs, 0, 255).byte().permute(0, 2, 3, 1)
