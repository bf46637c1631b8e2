"""Keeping a long-lived process small. Left alone, the allocators keep the peak of every sync for good."""

import ctypes
import gc
import os
import platform
import sys
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def limit_heaps() -> None:
    """For the whole process, before its threads start and Arrow loads."""
    if glibc := _glibc():
        # Each thread would get a heap of its own, and the two thresholds would rise with the largest block yet freed.
        glibc.mallopt(_M_ARENA_MAX, 2)
        glibc.mallopt(_M_MMAP_THRESHOLD, 4 << 20)
        glibc.mallopt(_M_TRIM_THRESHOLD, 16 << 20)
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def release_memory() -> None:
    """Give the system back what has been freed."""
    gc.collect()
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if glibc := _glibc():
        glibc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
