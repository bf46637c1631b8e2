"""Spreading jobs over the cores.

The workers are plain subprocesses: `multiprocessing` would run a caller's script again unless it guards `__main__`.
"""

import gc
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import IO, TypeAlias

from pond_core.parsing.convert import convert
from pond_core.parsing.jobs import Chunk, Job, Outcome, Piece

Task: TypeAlias = Sequence[Job]
"""Jobs that are done in order, by one worker."""
Runner: TypeAlias = Callable[[Iterable[Task]], Generator[Chunk, None, None]]

_BYTES_PER_WORKER = 12 * 2**20  # less is parsed before a process has started
_MAX_WORKERS = 8  # more would only wait for the one writer
_BACKLOG = 14  # chunks, which the workers go on making while the writer commits
_START = """
import gc, pickle, sys
gc.disable()
sys.path[:] = pickle.load(sys.stdin.buffer)
serve()
"""


def local_runner(total_bytes: int) -> Runner:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = min(cores, _MAX_WORKERS, total_bytes // _BYTES_PER_WORKER)
    return _Pool(count).run if count > 1 else run_here


def run_here(tasks: Iterable[Task]) -> Generator[Chunk, None, None]:
    yield from convert(job for task in tasks for job in task)


def serve() -> None:
    """A worker's life: tasks from stdin, chunks to stdout, None after each task."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    output = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what an adapter prints must not end up among the chunks
    gc.freeze()
    gc.enable()
    gc.set_threshold(200_000)  # parsing makes many objects and no cycles
    with suppress(EOFError, BrokenPipeError):
        while True:
            for chunk in convert(pickle.load(sys.stdin.buffer)):
                _send(output, chunk)
            _send(output, None)
    os._exit(0)


class _Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._results: queue.Queue[Chunk | BaseException | None] = queue.Queue(_BACKLOG)
        self._next_task = threading.Lock()
        self._stopping = threading.Event()
        self._processes: list[subprocess.Popen[bytes]] = []

    def run(self, tasks: Iterable[Task]) -> Generator[Chunk, None, None]:
        pending = iter(tasks)
        threads = [threading.Thread(target=self._feed, args=(pending,), daemon=True) for _ in range(self._size)]
        for thread in threads:
            thread.start()
        try:
            for _ in threads:
                while (result := self._results.get()) is not None:
                    if isinstance(result, BaseException):
                        raise result
                    yield result
        finally:
            self._stopping.set()
            for process in self._processes:
                process.kill()
            for thread in threads:
                thread.join()

    def _feed(self, tasks: Iterator[Task]) -> None:
        worker = None
        try:
            while not self._stopping.is_set():
                with self._next_task:
                    task = next(tasks, None)
                if task is None:
                    break
                worker = worker if worker and worker.poll() is None else self._start()
                for chunk in _delegate(worker, task):
                    self._put(chunk)
        except BaseException as error:
            self._put(error)
        finally:
            if worker:
                _end(worker)
            self._put(None)

    def _start(self) -> subprocess.Popen[bytes]:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-c", _START],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        )
        self._processes.append(worker)
        assert worker.stdin and worker.stdout
        _widen(worker.stdout)
        _send(worker.stdin, sys.path)
        return worker

    def _put(self, result: Chunk | BaseException | None) -> None:
        while not self._stopping.is_set():
            with suppress(queue.Full):
                return self._results.put(result, timeout=0.1)


def _delegate(worker: subprocess.Popen[bytes], task: Task) -> Iterator[Chunk]:
    assert worker.stdin and worker.stdout
    try:
        message = pickle.dumps(task, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, AttributeError, TypeError):
        message = b""
    if not message or any(type(job.adapter).__module__ == "__main__" for job in task):
        yield from convert(task)
        return
    unfinished = dict.fromkeys(job.number for job in task)
    try:
        worker.stdin.write(message)
        worker.stdin.flush()
        while (chunk := pickle.load(worker.stdout)) is not None:
            for piece in chunk.pieces:
                if piece.outcome:
                    del unfinished[piece.job]
            yield chunk
    except (EOFError, OSError, pickle.UnpicklingError):
        _end(worker)
        outcome = Outcome(failure=f"the process that parsed it ended with status {worker.returncode}")
        yield Chunk([Piece(job=number, outcome=outcome) for number in unfinished], {}, 0)


def _widen(pipe: IO[bytes]) -> None:
    """Each read must win the interpreter back from the writer's thread, so fewer and larger reads are much quicker."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)


def _end(worker: subprocess.Popen[bytes]) -> None:
    worker.kill()
    with suppress(OSError), worker:  # leaving the block closes the pipes and reaps the process
        pass


def _send(stream: IO[bytes], value: object) -> None:
    pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()
