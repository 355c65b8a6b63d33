from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.nn import functional

from clipmill.models import gemm, packed
from clipmill.models.backbones.winograd import Winograd
from clipmill.models.hardware import fast_dtype, has_vnni

OPERATORS = [
    ("mkldnn", "_reorder_linear_weight"),
    ("mkldnn", "_linear_pointwise"),
    ("mkldnn", "_reorder_convolution_weight"),
    ("mkldnn", "_convolution_pointwise"),
    ("onednn", "qconv_prepack"),
    ("onednn", "qconv_pointwise"),
]


@pytest.fixture(autouse=True)
def forget_operator_checks():
    packed._private_operators_work.cache_clear()
    with torch.no_grad():
        yield
    packed._private_operators_work.cache_clear()


def assert_near(found, expected, error):
    assert found.shape == expected.shape
    assert (found - expected).norm() <= error * expected.norm()


@pytest.mark.parametrize(("library", "name"), OPERATORS)
@pytest.mark.parametrize("fault", ["missing", "signature", "result"])
def test_public_operators_replace_a_private_one(monkeypatch, library, name, fault):
    operators = {n: getattr(getattr(torch.ops, library), n) for of, n in OPERATORS if of == library}
    real = operators.pop(name)
    if fault == "signature":
        operators[name] = lambda *arguments: real(*arguments[:1], 1, 2, 3)
    elif fault == "result":
        operators[name] = lambda first, *rest: real(first.flip(1), *rest)
    monkeypatch.setattr(torch.ops, library, SimpleNamespace(**operators))

    torch.manual_seed(0)
    dense, layer, images = nn.Linear(8, 5), nn.Conv2d(64, 64, 3, padding=1), torch.rand(2, 64, 8, 8)
    assert_near(packed.packed_linear(dense.weight, dense.bias)(images), dense(images), 1e-5)
    expected = layer(images).relu()
    assert_near(packed.packed_convolution(layer.weight, layer.bias, 8)(images), expected, 1e-5)
    assert_near(Winograd(layer, 1, torch.bfloat16, torch.bfloat16)(images), expected, 0.02)
    assert_near(Winograd(layer, 1, torch.float32, torch.uint8)(images), expected, 0.06)


@pytest.mark.skipif(
    torch.cpu.get_capabilities()["architecture"] != "x86_64", reason="These operators are for x86."
)
def test_this_torch_has_the_private_operators():
    """A failure means that extraction is still right, but slower."""
    state = torch.get_rng_state()
    for dtype in torch.float32, fast_dtype(torch.device("cpu"), torch.float16):
        assert packed._private_operators_work(packed._linear_example, dtype)
        assert packed._private_operators_work(packed._convolution_example, dtype)
        assert packed._private_operators_work(packed._int8_example, dtype) or not has_vnni()
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("instructions", ["AVX2", "AVX512"])
@pytest.mark.parametrize(("inputs", "outputs"), [(4, 64), (256, 128), (600, 192)])
def test_gemm_gives_a_row_the_same_product_among_any_others(
    monkeypatch, instructions, inputs, outputs
):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: instructions)
    weight, bias = torch.randn(3, outputs, inputs), torch.randn(outputs)
    rows, multiply = torch.randn(gemm.BLOCK_ROWS + 7, 3, inputs), gemm.float32_matmul(weight, bias)
    together = multiply(rows)
    assert_near(together, torch.einsum("rgi,goi->rgo", rows, weight) + bias, 1e-6)
    for count in range(2 * gemm.KERNEL_ROWS):
        assert torch.equal(multiply(rows[5 : 5 + count]), together[5 : 5 + count])


@pytest.mark.parametrize(("inputs", "outputs"), [(8, 64), (7, 64), (8, 10)])
@pytest.mark.parametrize("biased", [True, False])
def test_a_dense_layer_of_any_size_is_right(inputs, outputs, biased):
    layer, rows = nn.Linear(inputs, outputs, biased), torch.randn(2, inputs, 5).mT
    expected = functional.linear(rows, layer.weight, layer.bias)
    assert_near(gemm.gemm_linear(layer.weight, layer.bias)(rows), expected, 1e-6)
