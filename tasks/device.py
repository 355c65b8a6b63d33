"""Turning the `device` setting into a torch device."""

import re
from typing import TYPE_CHECKING

from clipmill.tasks.errors import InputError

if TYPE_CHECKING:
    import torch

DEVICES = r"(?i)^(auto|cpu|cuda(:\d+)?)$"


def choose_device(setting: str) -> torch.device:
    import torch

    if not re.fullmatch(DEVICES, setting := setting.lower()):
        raise InputError(f'Setting device: {setting!r} is not "auto", "cpu", "cuda" or "cuda:1".')
    if setting == "auto":
        setting = "cuda" if torch.cuda.is_available() else "cpu"
    device = torch.device(setting)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"Setting device: there is no {setting}; torch sees {torch.cuda.device_count()} GPUs. "
            'Use "auto" or "cpu".'
        )
    return device
