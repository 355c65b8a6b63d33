"""Turning the `device` setting into a torch device."""

import re
from functools import cache
from typing import TYPE_CHECKING

from clipmill.engine.devices import DEVICES
from clipmill.engine.errors import InputError
from clipmill.engine.progress import log

if TYPE_CHECKING:
    import torch

_warn_once = cache(log.warning)


def choose_device(setting: str) -> torch.device:
    """With "auto", return the first GPU that this build of torch can run on, or else the CPU."""
    import torch

    if not re.fullmatch(DEVICES, setting := setting.lower()):
        raise InputError(f'Setting device: {setting!r} is not "auto", "cpu", "cuda" or "cuda:1".')
    if setting == "cpu":
        return torch.device(setting)
    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if setting == "auto":
        for index in filter(_has_kernels, range(count)):
            return torch.device(f"cuda:{index}" if index else "cuda")
        if count:
            _warn_once(f"Using the CPU. {_no_kernels_message(0)}")
        return torch.device("cpu")
    index = torch.device(setting).index or 0
    if index >= count:
        raise InputError(
            f'Setting device: there is no {setting}; torch sees {count} GPUs. Use "auto" or "cpu".'
        )
    if not _has_kernels(index):
        raise InputError(f'Setting device: {_no_kernels_message(index)} Or use "auto" or "cpu".')
    return torch.device(setting)


def _has_kernels(index: int) -> bool:
    """torch reports a GPU as available even if this build has no kernels for it."""
    import torch

    # Kernels also run on later GPUs of the same generation. This check uses no GPU memory.
    major, minor = torch.cuda.get_device_capability(index)
    if {f"sm_{major}{earlier}" for earlier in range(minor + 1)} & {*torch.cuda.get_arch_list()}:
        return True
    # The driver may still compile them from PTX, and AMD's GPUs have other names.
    try:
        return bool(torch.ones(1, device=torch.device("cuda", index)).item())
    except RuntimeError:
        return False


def _no_kernels_message(index: int) -> str:
    import torch

    major, minor = torch.cuda.get_device_capability(index)
    return (
        f"torch {torch.__version__} has no kernels for GPU {index}, of compute capability "
        f"{major}.{minor}. Install a build of torch that has them."
    )
