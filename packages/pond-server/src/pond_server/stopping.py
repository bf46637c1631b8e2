"""Signals as a request to stop, which is neither lost nor cut short by a second one."""

import math
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pond_common.interrupts import repeat_if_lost

# A closed terminal sends two signals, and the last commit may hold the only copy of some lines.
_UNDISTURBED_SECONDS = 15.0


class _Terminated(KeyboardInterrupt):
    """No `SystemExit`, which would be taken for that of a plugin, and survived."""


@contextmanager
def until_told_to_stop() -> Iterator[None]:
    """Ctrl-C interrupts the block. So do SIGTERM and a closed terminal, after which the process exits with 0."""
    asked_at = -math.inf

    def stop(number: int, _frame: object) -> None:
        nonlocal asked_at
        if time.monotonic() - asked_at > _UNDISTURBED_SECONDS:
            asked_at = time.monotonic()
            raise KeyboardInterrupt if number == signal.SIGINT else _Terminated

    def stop_again(lost: "sys.UnraisableHookArgs") -> None:
        nonlocal asked_at
        if isinstance(lost.exc_value, KeyboardInterrupt):
            asked_at = -math.inf
        repeat_if_lost(lost, signal.SIGTERM if isinstance(lost.exc_value, _Terminated) else signal.SIGINT)

    signal.signal(signal.SIGTERM, stop)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, stop)
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) is signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))  # which uvicorn heeds too
    sys.unraisablehook = stop_again
    try:
        yield
    except _Terminated:
        sys.exit(0)
