"""Building each backbone's extractor, once in a process."""

import pickle
import threading
from functools import lru_cache
from pathlib import Path
from pkgutil import resolve_name

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from clipmill.engine.errors import InputError
from clipmill.engine.progress import log
from clipmill.models.backbones.base import Options, WeightsError
from clipmill.models.backbones.catalogue import backbone_spec
from clipmill.models.float32 import full_float32
from clipmill.models.hardware import has_fast_bytes
from clipmill.storage.fingerprints import signature
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.features.extractor import Extractor
from clipmill.tasks.features.sources import SETTING, Source

_loading = threading.Lock()


def load_extractor(source: Source, device: str, batch_size: int) -> Extractor:
    with _loading:
        path = source.file()
        return _load(source, path, signature(path), choose_device(device), batch_size)


@lru_cache(maxsize=6)
@full_float32()
def _load(
    source: Source, path: Path, _version: str, device: torch.device, batch_size: int
) -> Extractor:
    if source.precision == "int8" and not (device.type == "cpu" and has_fast_bytes()):
        log.warning('features.precision "int8" is computed as "auto": it needs a CPU with VNNI.')
    try:
        options = Options(source.name, read_weights(path), source.precision, source.size, device)
        network = resolve_name(backbone_spec(source.name).network)(options)
    except WeightsError as error:
        raise InputError(
            f"{SETTING}: {path} does not hold the weights of {source.name}: {error}."
        ) from error
    return Extractor(network, device, batch_size)


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        weights = torch.load(path, map_location="cpu", weights_only=True)
    except (SafetensorError, pickle.UnpicklingError, EOFError, KeyError, RuntimeError) as error:
        raise WeightsError("it is no .safetensors or .pth file of tensors") from error
    if not isinstance(weights, dict):
        raise WeightsError("its tensors have no names")
    return dict(weights.get("state_dict", weights))  # as timm's training script saves them
