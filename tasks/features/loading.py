"""Building each backbone's extractor, once for each run."""

import pickle
import threading
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from clipmill.engine.errors import InputError
from clipmill.engine.memory import return_free_memory
from clipmill.engine.progress import log
from clipmill.models.backbones.base import Options, WeightsError
from clipmill.models.backbones.catalogue import BackboneSpec
from clipmill.models.float32 import full_float32
from clipmill.models.hardware import has_vnni
from clipmill.storage.fingerprints import signature
from clipmill.tasks.features import loaded
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.features.extractor import Extractor
from clipmill.tasks.features.sources import SETTING, Source

MAX_LOADED = 6
_loading = threading.Lock()


def load_extractor(source: Source, spec: BackboneSpec, device: str, batch_size: int) -> Extractor:
    with _loading:
        path, chosen = source.file(), choose_device(device)
        key = source, spec.network, signature(path), chosen, batch_size
        if (extractor := loaded.extractors.get(key)) is None:
            if len(loaded.extractors) >= MAX_LOADED:  # A Dask worker serves run after run.
                loaded.release()
            extractor = loaded.extractors[key] = _load(source, spec, path, chosen, batch_size)
            return_free_memory()  # of the weights as they were before packing
        return extractor


@full_float32()
def _load(
    source: Source, spec: BackboneSpec, path: Path, device: torch.device, batch_size: int
) -> Extractor:
    if source.precision == "int8" and not (device.type == "cpu" and has_vnni()):
        log.warning('features.precision "int8" is computed as "auto": it needs a CPU with VNNI.')
    try:
        options = Options(source.name, read_weights(path), source.precision, source.size, device)
        network = spec.network_class()(options)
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
