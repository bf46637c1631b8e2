"""Giving freed memory back. Left alone, the allocators keep the peak of every large write for good."""

import ctypes
import platform
import sys
from functools import cache


def release_memory() -> None:
    if arrow := sys.modules.get("pyarrow"):
        arrow.default_memory_pool().release_unused()
    if library := glibc():
        library.malloc_trim(0)


@cache
def glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
