"""Giving each core its own pictures, which beats having all cores share each layer of one."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache

import torch
from torch import Tensor


def on_each_core(work: Callable[[Tensor], Tensor], parts: Sequence[Tensor]) -> list[Tensor]:
    """Return `work` of each part, without gradients."""
    cores = torch.get_num_threads()
    if not 1 < cores <= len(parts):
        return [work(part) for part in parts]
    context, infer = copy_context(), torch.inference_mode()(work)
    return list(_pool(cores).map(lambda part: context.copy().run(infer, part), parts))


@cache
def _pool(cores: int) -> ThreadPoolExecutor:
    pool, everyone = ThreadPoolExecutor(cores), threading.Barrier(cores)

    def take_one_core(_: int) -> None:
        torch.get_num_threads()  # a thread's first call would undo the next line
        torch.set_num_threads(1)
        everyone.wait()

    list(pool.map(take_one_core, range(cores)))
    torch.set_num_threads(cores)  # the last number set is also the default of later threads
    return pool
