"""The entry point. Hooks, and commands that a running server can answer, never get past the standard library."""

import gc
import os
import sys

from pond_common import console
from pond_common.interrupts import repeat_if_lost


def main() -> None:
    console.prepare()
    sys.unraisablehook = repeat_if_lost
    arguments = sys.argv[1:]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's threads would only spin while it loads
    if {"serve", "mcp", "ui"}.isdisjoint(arguments):
        gc.set_threshold(100_000)  # imports and syncs make many objects, and next to no garbage in cycles
    try:
        status = _dispatch(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("pond: interrupted", file=sys.stderr)
        status = 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would fail once more
        status = 141
    gc.freeze()  # or the interpreter would spend its last moments looking for garbage
    sys.exit(status)


def _is_for_the_picker(arguments: list[str]) -> bool:
    """A person at a terminal named no command, and at most which archive."""
    words = [piece for word in arguments for piece in (word.split("=", 1) if word.startswith("--") else [word])]
    is_bare = len(words) % 2 == 0 and {"--storage-path", "--config-file"}.issuperset(words[::2])
    return is_bare and os.isatty(0) and sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def _dispatch(arguments: list[str]) -> int:
    if arguments[:1] == ["hook"] and {"--help", "-h"}.isdisjoint(arguments):
        from pond_cli import hook

        return hook.answer(arguments[1:])

    from pond_cli import relay

    if _is_for_the_picker(arguments):
        arguments = ["pick", *arguments]
    if (status := relay.forward(arguments)) is not None:
        return status

    from pond_cli.app import App
    from pond_cli.root import run

    return run(arguments, App.for_this_process())
