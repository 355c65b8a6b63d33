from unittest import mock

import pytest
import torch
from torch.backends import cuda, cudnn, mkldnn

from clipmill.engine.errors import InputError
from clipmill.models.float32 import full_float32
from clipmill.tasks.features import device
from clipmill.tasks.features.device import choose_device


@pytest.fixture
def install(monkeypatch):
    """Pretend to have GPUs of these compute capabilities, and a torch built for 7.5 to 9.0."""

    def pretend(*capabilities, compiles=False):
        def first_kernel(*_, **__):
            if not compiles:
                raise RuntimeError("CUDA error: no kernel image is available for execution")
            return torch.tensor(1)

        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_90"])
        monkeypatch.setattr(torch, "ones", first_kernel)

    return pretend


@pytest.mark.parametrize(
    ("capabilities", "compiles", "chosen"),
    [
        ([(8, 9)], False, "cuda"),
        ([(6, 1), (9, 0)], False, "cuda:1"),
        ([(12, 0)], True, "cuda"),
        ([(12, 0)], False, "cpu"),
        ([(7, 0)], False, "cpu"),
    ],
)
def test_auto_takes_only_a_gpu_with_kernels(install, capabilities, compiles, chosen):
    install(*capabilities, compiles=compiles)
    with mock.patch.object(device, "_warn_once") as warn:
        assert choose_device("auto") == torch.device(chosen)
    assert warn.called == (chosen == "cpu")


def test_a_named_gpu_without_kernels_is_refused(install):
    install((6, 1))
    with pytest.raises(InputError, match=r"no kernels for GPU 0, of compute capability 6\.1"):
        choose_device("cuda")


@pytest.mark.parametrize(
    "allow",
    [
        lambda: None,
        lambda: torch.set_float32_matmul_precision("medium"),
        lambda: setattr(cuda.matmul, "fp32_precision", "tf32"),
        lambda: setattr(cudnn.conv, "fp32_precision", "ieee"),
    ],
)
def test_float32_is_full_until_the_last_holder_leaves_and_then_as_it_was(allow):
    def precisions():
        return [op.fp32_precision for op in (cuda.matmul, cudnn.conv, cudnn.rnn, mkldnn.matmul)]

    allow()
    try:
        before, first, second = precisions(), full_float32(), full_float32()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert precisions() == ["ieee"] * 4
        assert precisions() == before
    finally:
        torch.set_float32_matmul_precision("highest")
        cudnn.allow_tf32 = True
