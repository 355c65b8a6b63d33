"""A context in which float32 operations use full precision, and cuDNN is deterministic.

By default cuDNN rounds operands to TF32, which has a 10-bit mantissa. A program that imports
clipmill may also have allowed TF32 for matrix multiplication, or bfloat16 on a CPU.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import torch
from torch.backends import cuda, cudnn, mkldnn

# torch's flags are global to the process, so the last thread to leave restores them.
_lock, _holders, _restoring = threading.Lock(), list[None](), ExitStack()


@contextmanager
def full_float32() -> Iterator[None]:
    with _lock:
        if not _holders:
            _switch_off_rounding(_restoring)
            _restoring.callback(setattr, cudnn, "deterministic", cudnn.deterministic)
            cudnn.deterministic = True
        _holders.append(None)
    try:
        yield
    finally:
        with _lock:
            _holders.pop()
            if not _holders:
                _restoring.close()


def _switch_off_rounding(restoring: ExitStack) -> None:
    """Set both torch's old and new precision flags, because it raises an error if they disagree."""
    gpu: Any = cudnn
    cpu: Any = mkldnn
    operations = cuda.matmul, gpu.conv, gpu.rnn, cpu.matmul, cpu.conv, cpu.rnn
    for operation in operations:
        restoring.callback(setattr, operation, "fp32_precision", operation.fp32_precision)
    with suppress(RuntimeError):
        restoring.callback(torch.set_float32_matmul_precision, torch.get_float32_matmul_precision())
        torch.set_float32_matmul_precision("highest")
    with suppress(RuntimeError):
        restoring.callback(setattr, cudnn, "allow_tf32", cudnn.allow_tf32)
        cudnn.allow_tf32 = False
    for operation in operations:
        operation.fp32_precision = "ieee"
