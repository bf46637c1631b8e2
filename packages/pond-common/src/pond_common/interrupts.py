"""Python drops what is raised in a finalizer, of which every import runs one. So it can lose a Ctrl-C."""

import os
import sys

_SIGINT = 2  # `signal` is too slow to load for a hook


def repeat_if_lost(lost: "sys.UnraisableHookArgs", number: int = _SIGINT) -> None:
    """Serves as `sys.unraisablehook`. An interruption is sent again, as the signal `number`."""
    if isinstance(lost.exc_value, KeyboardInterrupt):
        import threading

        timer = threading.Timer(0.05, os.kill, [os.getpid(), number])
        timer.daemon = True
        timer.start()
    else:
        sys.__unraisablehook__(lost)
