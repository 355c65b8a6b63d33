"""Giving each core its own pictures, which beats having all cores share each layer of one."""

import ctypes
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache

import torch
from torch import Tensor


def on_each_core(work: Callable[[Tensor], Tensor], frames: Tensor, at_once: int) -> Tensor:
    """Return `work` of the frames, which it gets at most so many at once."""
    cores = torch.get_num_threads()
    if cores == 1 or len(frames) == 1:
        return torch.cat([work(part) for part in frames.split(at_once)])
    rounds = -(-len(frames) // (cores * at_once))
    parts = frames.tensor_split(min(rounds * cores, len(frames)))
    context, infer = copy_context(), torch.inference_mode()(work)
    return torch.cat(list(_pool(cores).map(lambda part: context.copy().run(infer, part), parts)))


@cache
def _pool(cores: int) -> ThreadPoolExecutor:
    if sys.platform == "linux":
        # glibc would give each layer's output back to the system, and fault it in again.
        trim_threshold, top_pad, mmap_threshold = -1, -2, -3
        for option, megabytes in (trim_threshold, 256), (top_pad, 64), (mmap_threshold, 32):
            ctypes.CDLL(None).mallopt(option, megabytes * 2**20)
    pool, everyone = ThreadPoolExecutor(cores), threading.Barrier(cores)

    def take_one_core(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would undo the next line
        torch.set_num_threads(1)
        everyone.wait()

    list(pool.map(take_one_core, range(cores)))
    torch.set_num_threads(cores)  # the last number set is also the default of later threads
    return pool
