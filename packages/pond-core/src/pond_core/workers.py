"""Worker processes, for parsing and for SQL, and the frames of bytes that they and their callers exchange.

They are plain subprocesses: `multiprocessing` would run a caller's script again unless it guards `__main__`.
"""

import gc
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pkgutil import resolve_name
from typing import IO, cast

_START = "import sys; sys.path[:] = sys.argv[2:]; from pond_core.workers import serve; serve(sys.argv[1])"
_SIZE_BYTES = 8


class Channel:
    """One end of the pipes between a worker and its caller. Raises `EOFError` or `OSError` once the other has gone."""

    def __init__(self, incoming: IO[bytes], outgoing: IO[bytes]) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    def send(self, data: bytes | memoryview = b"") -> None:
        self._outgoing.writelines((len(data).to_bytes(_SIZE_BYTES), data))
        self._outgoing.flush()

    def receive(self) -> bytes:
        return self._read(int.from_bytes(self._read(_SIZE_BYTES)))

    def frames(self) -> Iterator[bytes]:
        """Those that come before the next empty one."""
        return iter(self.receive, b"")

    def _read(self, size: int) -> bytes:
        if len(data := self._incoming.read(size)) < size:
            raise EOFError
        return data


class Worker(Channel):
    """A process that calls `main`, given as `module:function`, with its end of the channel.

    It imports from `path` alone, and never from the current folder by default, which may be anybody's checkout.
    """

    def __init__(self, main: str, path: Iterable[str], env: Mapping[str, str] = {}, stderr: int | None = None) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, main, *map(str, path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=stderr,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **env},
        )
        super().__init__(cast(IO[bytes], self.process.stdout), cast(IO[bytes], self.process.stdin))
        if sys.platform == "linux":
            import fcntl

            # Each read must win the interpreter back from other threads, so fewer and larger reads are much quicker.
            with suppress(OSError):
                fcntl.fcntl(self._incoming, fcntl.F_SETPIPE_SZ, 2**20)

    @property
    def alive(self) -> bool:
        return self.process.poll() is None

    def kill(self) -> None:
        """Safe from any thread. The one that is using the worker then closes it."""
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.kill()
        with suppress(OSError), self.process:  # leaving the block closes the pipes
            pass


def serve(main: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and is the caller's to act on
    channel = Channel(sys.stdin.buffer, os.fdopen(os.dup(1), "wb"))
    os.dup2(2, 1)  # what an adapter or a library prints must not end up among the frames
    gc.disable()  # modules hold no garbage, and looking for it slows their loading
    function = resolve_name(main)
    gc.freeze()
    gc.enable()
    with suppress(EOFError, BrokenPipeError):
        function(channel)
    os._exit(0)  # a library's threads may still be at work
