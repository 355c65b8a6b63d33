"""Turning the `device` setting into a torch device."""

import re

import torch

from clipmill.tasks.errors import InputError


def choose_device(setting: str) -> torch.device:
    if setting == "auto":
        setting = "cuda" if torch.cuda.is_available() else "cpu"
    if not re.fullmatch(r"cpu|cuda(:\d+)?", setting):
        raise InputError(f'Setting device: {setting!r} is not "auto", "cpu", "cuda" or "cuda:1".')
    device = torch.device(setting)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise InputError(
            f"Setting device: there is no {setting}; torch sees {torch.cuda.device_count()} GPUs. "
            'Use "auto" or "cpu".'
        )
    return device
