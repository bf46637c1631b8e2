"""Giving freed memory back. Left alone, the allocators keep the peak of every large write for good."""

import ctypes
import os
import platform
import sys
from functools import cache

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def limit_heaps() -> None:
    """Keep a long-lived process small. Call it once, before threads start and Arrow loads."""
    if library := glibc():
        # Each thread would get a heap of its own, and the two thresholds would rise with the largest block yet freed.
        library.mallopt(_M_ARENA_MAX, 2)
        library.mallopt(_M_MMAP_THRESHOLD, 4 << 20)
        library.mallopt(_M_TRIM_THRESHOLD, 16 << 20)
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def release_memory() -> None:
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if library := glibc():
        library.malloc_trim(0)


@cache
def glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
