"""What a SQL worker's process may use. DataFusion's own memory pool misses scalar functions such as `repeat()`."""

import os
import sys
import threading
import time
from pathlib import Path

MEMORY_BYTES = 2 * 2**30
OUT_OF_MEMORY = (
    "the query needed more memory than it may use; select fewer or shorter columns, "
    "filter before sorting or joining, or add a LIMIT"
)

_SPARE_ADDRESS_SPACE = 6 * 2**30  # allocators and thread stacks reserve far more than they touch


def confine() -> None:
    """From here on the process can write no file, and an allocation of many gigabytes fails outright."""
    if sys.platform == "win32":
        return
    import resource

    limits = {resource.RLIMIT_CORE: 0, resource.RLIMIT_FSIZE: 0}
    if sys.platform == "linux":
        mapped = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        limits[resource.RLIMIT_AS] = mapped + _SPARE_ADDRESS_SPACE
    for kind, limit in limits.items():
        _, hard = resource.getrlimit(kind)
        resource.setrlimit(kind, (limit if hard == resource.RLIM_INFINITY else min(limit, hard), hard))


def watch_memory(working: threading.Event) -> None:
    """End the process as soon as it has held too much. Runs as a thread, and sleeps while no query runs."""
    while working.wait():
        if peak_bytes() > MEMORY_BYTES:
            os._exit(1)
        time.sleep(0.02)


def peak_bytes() -> int:
    if sys.platform == "win32":
        return 0
    if sys.platform == "linux":  # there, getrusage starts from the peak of the parent process
        return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
