"""Keeping the allocators from holding on to memory that stages have freed."""

import ctypes
import os
import sys

M_ARENA_MAX = -8


def limit_arenas() -> None:
    """Call this before threads start. glibc gives each a heap, which keeps what it has freed."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, os.process_cpu_count() or 1)


def return_free_memory() -> None:
    if pyarrow := sys.modules.get("pyarrow"):
        pyarrow.default_memory_pool().release_unused()
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):  # only glibc has it
        trim(0)
