"""Data parallelism over CPU cores, which is faster than splitting each layer between them."""

import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache

import torch
from torch import Tensor


def on_each_core(work: Callable[[Tensor], Tensor], frames: Tensor, chunk_size: int) -> Tensor:
    """Apply `work` to chunks of at most `chunk_size` frames in parallel, and join the results."""
    cores = torch.get_num_threads()
    if cores == 1 or len(frames) == 1:
        return torch.cat([work(part) for part in frames.split(chunk_size)])
    rounds = -(-len(frames) // (cores * chunk_size))
    parts = frames.tensor_split(min(rounds * cores, len(frames)))
    context, infer = copy_context(), torch.inference_mode()(work)
    return torch.cat(list(_pool(cores).map(lambda part: context.copy().run(infer, part), parts)))


@cache
def _pool(cores: int) -> ThreadPoolExecutor:
    if sys.platform == "linux":
        # By default glibc returns each layer's output to the system, causing page faults later.
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in (trim_threshold, 128), (top_pad, 64), (mmap_threshold, 32):
            ctypes.CDLL(None).mallopt(option, megabytes * 2**20)
    pool, barrier = ThreadPoolExecutor(cores), threading.Barrier(cores)

    def use_one_thread(_: int) -> None:
        torch.get_num_threads()  # A thread's first call resets its count, so make it now.
        torch.set_num_threads(1)
        barrier.wait()

    list(pool.map(use_one_thread, range(cores)))
    torch.set_num_threads(cores)  # The last count that was set is the default for new threads.
    return pool
