"""A GPU for machines without one.

Its tensors are computed on the CPU, but tell Python that they are on cuda:0, so the code takes the
branches that it takes on a GPU. It raises where a GPU would, and records uses of TF32.
"""

import threading
from collections import Counter
from contextlib import contextmanager
from unittest import mock

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map_only

GPU = torch.device("cuda", 0)
GPU_ATTRIBUTES = {Tensor.device: GPU, Tensor.is_cuda: True, Tensor.is_cpu: False}
GETTER_RESULTS = {attribute.__get__: answer for attribute, answer in GPU_ATTRIBUTES.items()}
# These functions accept tensors from different devices.
CROSS_DEVICE = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}
TF32_FLAGS = {
    "conv2d": torch.backends.cudnn.conv,
    "conv3d": torch.backends.cudnn.conv,
    "lstm": torch.backends.cudnn.rnn,
    "linear": torch.backends.cuda.matmul,
    "matmul": torch.backends.cuda.matmul,
}


def on_gpu(tensor):
    """The flag is set on the storage, so that views and parameters share it."""
    return not tensor.is_mkldnn and hasattr(tensor.untyped_storage(), "on_gpu")


def _tensors(values):
    return [value for value in tree_leaves(values) if isinstance(value, Tensor)]


def _mark_on_gpu(result):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_gpu = True
    return result


class FakeGpu(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.calls = Counter()
        """How often each function ran on the GPU."""
        self.in_tf32 = set()
        """The functions that a GPU would have computed in TF32."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if function in GETTER_RESULTS and on_gpu(args[0]):
            return GETTER_RESULTS[function]
        if name in ("to", "cpu", "cuda"):
            return self._move(name, *args, **kwargs)
        if name == "_parse_to":
            return function(*args, **kwargs)
        kwargs.pop("pin_memory", None)
        if (device := kwargs.get("device")) is not None:
            if torch.device(device).type != "cuda":
                return function(*args, **kwargs)
            return _mark_on_gpu(function(*args, **kwargs | {"device": "cpu"}).clone())
        if not any(map(on_gpu, _tensors((args, kwargs)))):
            return function(*args, **kwargs)
        self._check(name, args, kwargs)
        self.calls[name] += 1
        if name in TF32_FLAGS:
            return _mark_on_gpu(self._multiply(function, args, kwargs))
        result = function(*args, **kwargs)
        return result if name in CROSS_DEVICE else _mark_on_gpu(result)

    def _check(self, name, args, kwargs):
        if name in ("numpy", "__array__"):
            raise TypeError("Cannot convert a tensor on the GPU to numpy.")
        operands = _tensors((args, kwargs))
        if name in ("__getitem__", "__setitem__") and on_gpu(args[0]):
            operands = _tensors(args[2:])  # Indices may come from the CPU.
        if name not in CROSS_DEVICE and any(t.dim() and not on_gpu(t) for t in operands):
            raise RuntimeError(f"{name} got tensors on two devices.")

    def _multiply(self, function, args, kwargs):
        """Round as autocast does, but compute in float32, because a CPU may be slow in 16 bits."""
        name = function.__name__
        if torch.is_autocast_enabled("cuda"):
            if name == "lstm":
                raise RuntimeError("Under autocast, cuDNN runs an LSTM in float16.")
            args = tree_map_only(Tensor, lambda t: t.to(torch.get_autocast_dtype("cuda")), args)
        (dtype,) = {tensor.dtype for tensor in _tensors(args)}
        if dtype == torch.float32 and TF32_FLAGS[name].fp32_precision == "tf32":
            self.in_tf32.add(name)
        if dtype.itemsize > 2:
            return function(*args, **kwargs)
        return function(*tree_map_only(Tensor, Tensor.float, args), **kwargs).to(dtype)

    def _move(self, name, tensor, *args, copy=False, **kwargs):
        if args and isinstance(args[0], Tensor):
            args = (GPU if on_gpu(args[0]) else "cpu", args[0].dtype, *args[1:])
        device, dtype, _, layout = torch._C._nn._parse_to(
            *(args if name == "to" else [name]), **kwargs
        )
        to_gpu = device.type == "cuda" if device else on_gpu(tensor)
        moved = tensor.to(
            dtype or tensor.dtype,
            copy=copy or to_gpu != on_gpu(tensor),
            memory_format=layout or torch.preserve_format,
        )
        return _mark_on_gpu(moved) if to_gpu else moved


@contextmanager
def fake_gpu():
    """Give this thread, and those that start meanwhile, a GPU that `device = "auto"` finds."""
    gpu, run = FakeGpu(), threading.Thread.run

    def run_with_gpu(thread):
        with gpu:  # A torch function mode applies only to the thread that enters it.
            run(thread)

    threads = mock.patch.object(threading.Thread, "run", run_with_gpu)
    cuda = mock.patch.multiple(
        torch.cuda,
        is_available=lambda: True,
        is_bf16_supported=lambda **_: True,
        device_count=lambda: 1,
        get_arch_list=lambda: ["sm_90"],
        get_device_capability=lambda _=None: (9, 0),
        Event=mock.Mock(),
        current_stream=mock.Mock(),
    )
    no_cudnn = mock.patch.object(torch.backends.cudnn.m, "is_acceptable", lambda _: False)
    no_graphs = mock.patch.object(torch.accelerator, "current_accelerator", lambda **_: None)
    with cuda, no_cudnn, no_graphs, threads, gpu:
        yield gpu
