"""The worker processes of one open store. They stay warm between queries, and one that runs away is killed."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Self, cast

from pond_core.errors import Conflict, InvalidRequest, PondError
from pond_core.model.json import load_json
from pond_core.model.parts import JsonObject
from pond_core.sql import channel
from pond_core.sql.limits import OUT_OF_MEMORY

_WORKERS = 4
_START_SECONDS = 120
_RETIRE_BYTES = 768 * 2**20  # freed memory is seldom given back, so a worker that grew this far is replaced
# Threads and malloc arenas, one for each core by default, would use up the worker's address space on a large machine.
_ENVIRONMENT = {"MALLOC_ARENA_MAX": "2", "TOKIO_WORKER_THREADS": "4", "OPENBLAS_NUM_THREADS": "1"}


class Worker:
    def __init__(self) -> None:
        # Not multiprocessing, which would run a library user's main module again. The worker imports from where this
        # process does, and -P keeps the current folder, which may be anybody's checkout, out of that.
        path = os.pathsep.join(filter(None, sys.path))
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pond_core.sql.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={**os.environ, **_ENVIRONMENT, "PYTHONPATH": path},
        )
        self._jobs, self._replies = cast(IO[bytes], self._process.stdin), cast(IO[bytes], self._process.stdout)
        self._ready = False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: channel.Job) -> tuple[list[bytes], JsonObject]:
        """The result's batches, and how it ended. The time that the worker takes to start is not the query's."""
        if not self._ready:
            failed = PondError(f"the SQL worker did not start; `{sys.executable} -m pond_core.sql.worker` shows why")
            with self._within(_START_SECONDS, late=failed, dead=failed):
                self._ready = channel.receive(self._replies)[0] == channel.READY
        late = InvalidRequest(
            f"the query was stopped at its time limit of {job.timeout_seconds:g} s; filter on session_id, type, "
            "tool_name or timestamp before reading text or JSON, check that each join has a condition, "
            "or raise the timeout (at most 600 s)"
        )
        # The engine aborts when memory or its stack runs out, and a worker that holds too much ends itself.
        with self._within(job.timeout_seconds, late=late, dead=InvalidRequest(OUT_OF_MEMORY)):
            channel.send(self._jobs, channel.JOB, pickle.dumps(job))
            batches = []
            while (reply := channel.receive(self._replies))[0] == channel.BATCH:
                batches.append(reply[1])
        return batches, load_json(reply[1])

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        for pipe in (self._jobs, self._replies):
            with suppress(OSError):
                pipe.close()

    @contextmanager
    def _within(self, seconds: float, *, late: Exception, dead: Exception) -> Iterator[None]:
        expired = threading.Event()

        def expire() -> None:
            expired.set()
            self.kill()

        timer = threading.Timer(seconds, expire)
        timer.daemon = True
        timer.start()
        try:
            yield
        except (EOFError, OSError):
            raise late if expired.is_set() else dead from None
        finally:
            timer.cancel()
            timer.join()


class Pool:
    """Each query has a worker to itself. Callers beyond the last worker wait, for as long as their time limit."""

    def __init__(self) -> None:
        self._places = threading.Semaphore(_WORKERS)
        self._lock = threading.Lock()
        self._idle: list[Worker] = []
        self._busy: set[Worker] = set()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            for worker in self._busy:
                worker.kill()
            while self._idle:
                self._idle.pop().close()

    def run(self, job: channel.Job) -> tuple[list[bytes], JsonObject]:
        if not self._places.acquire(timeout=job.timeout_seconds):
            raise Conflict(f"{_WORKERS} other queries have been running for {job.timeout_seconds:g} s; try again")
        try:
            worker, keep = self._take(), False
            try:
                batches, ending = worker.run(job)
                keep = ending["peak_bytes"] < _RETIRE_BYTES
                return batches, ending
            finally:
                self._give_back(worker, keep)
        finally:
            self._places.release()

    def _take(self) -> Worker:
        with self._lock:
            while self._idle and not self._idle[-1].alive:
                self._idle.pop().close()
            worker = self._idle.pop() if self._idle else Worker()
            self._busy.add(worker)
            return worker

    def _give_back(self, worker: Worker, keep: bool) -> None:
        with self._lock:
            self._busy.discard(worker)
            if keep and worker.alive:
                self._idle.append(worker)
            else:
                worker.close()
