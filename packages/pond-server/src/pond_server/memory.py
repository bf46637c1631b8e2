"""Keeping a long-lived process small."""

import os

from pond_core.store.memory import glibc

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def limit_heaps() -> None:
    """For the whole process, before its threads start and Arrow loads."""
    if library := glibc():
        # Each thread would get a heap of its own, and the two thresholds would rise with the largest block yet freed.
        library.mallopt(_M_ARENA_MAX, 2)
        library.mallopt(_M_MMAP_THRESHOLD, 4 << 20)
        library.mallopt(_M_TRIM_THRESHOLD, 16 << 20)
        os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
