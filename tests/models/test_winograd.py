import pytest
import torch
from torch import nn
from torch.nn import functional

from clipmill.models.backbones.winograd import Winograd
from clipmill.models.hardware import fast_dtype, has_fast_bytes

FAST = fast_dtype(torch.device("cpu"), torch.float16)


@pytest.mark.parametrize(("size", "pool"), [(2, 2), (5, 1), (14, 1), (14, 2), (44, 2)])
@pytest.mark.parametrize(
    ("dtype", "quantised", "error"),
    [(torch.float32, False, 1e-5), (FAST, False, 0.02), (FAST, has_fast_bytes(), 0.06)],
)
@torch.no_grad()
def test_winograd_is_a_convolution(size, pool, dtype, quantised, error):
    torch.manual_seed(size)
    layer, images = nn.Conv2d(128, 64, 3, padding=1), torch.randn(3, 128, size, size).relu()
    images[1] = 0
    expected = functional.max_pool2d(layer(images).relu(), pool)
    found = Winograd(layer, pool, dtype, quantised)(images)
    assert found.shape == expected.shape
    assert (found - expected).norm() <= error * expected.norm()
