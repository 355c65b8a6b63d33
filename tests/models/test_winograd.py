import pytest
import torch
from torch import nn
from torch.nn import functional

from clipmill.models.backbones.winograd import Winograd
from clipmill.models.gemm import INT16_LIMIT, int16_matmul
from clipmill.models.hardware import fast_dtype, has_vnni

FAST = fast_dtype(torch.device("cpu"), torch.float16)


@pytest.mark.parametrize(("size", "pool"), [(2, 2), (5, 1), (14, 1), (14, 2), (44, 2)])
@pytest.mark.parametrize(
    ("dtype", "compute_dtype", "error"),
    [
        (torch.float32, torch.float32, 1e-5),
        (torch.float32, torch.int16, 0.002),
        (FAST, FAST, 0.02),
        (FAST, torch.uint8 if has_vnni() else FAST, 0.06),
    ],
)
@torch.no_grad()
def test_winograd_is_a_convolution(size, pool, dtype, compute_dtype, error):
    torch.manual_seed(size)
    layer, images = nn.Conv2d(128, 64, 3, padding=1), torch.randn(3, 128, size, size).relu()
    images[1] = 0
    expected = functional.max_pool2d(layer(images).relu(), pool)
    found = Winograd(layer, pool, dtype, compute_dtype)(images)
    assert found.shape == expected.shape
    assert (found - expected).norm() <= error * expected.norm()


@pytest.mark.parametrize("inputs", [64, 512])
def test_int16_matmul_does_not_overflow_on_the_worst_rows(inputs):
    torch.manual_seed(inputs)
    weight = torch.randn(2, 64, inputs)
    rows = (
        INT16_LIMIT * weight.sign().transpose(0, 1)[:13].contiguous()
    )  # Each maximises one output.
    expected = torch.einsum("rgi,goi->rgo", rows, weight)
    found = int16_matmul(weight)(rows.to(torch.int16))
    assert (found - expected).abs().max() <= 1e-3 * expected.max()
