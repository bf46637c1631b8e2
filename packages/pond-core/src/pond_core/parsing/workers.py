"""Spreading jobs over the cores."""

import gc
import os
import pickle
import queue
import sys
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import TypeAlias, TypeVar

from pond_core.parsing.convert import convert
from pond_core.parsing.jobs import Chunk, Job, Outcome, Piece
from pond_core.workers import Channel, Worker

T = TypeVar("T")
Task: TypeAlias = Sequence[Job]
"""Jobs that are done in order, by one worker."""
Runner: TypeAlias = Callable[[Iterable[Task]], Generator[Chunk, None, None]]

_BYTES_PER_WORKER = 12 * 2**20  # less is parsed before a process has started
_MAX_WORKERS = 8  # more would only wait for the one writer
_MAX_TASK_JOBS = 500
_BACKLOG = 14  # chunks, which the workers go on making while the writer commits


def bundled(groups: Iterable[Sequence[T]], size: Callable[[T], int], limit: int) -> Iterator[list[Sequence[T]]]:
    """Whole groups, in batches that are worth sending to a worker: of `limit` bytes, or of many members."""
    bundle, members, total = list[Sequence[T]](), 0, 0
    for group in groups:
        bundle.append(group)
        members, total = members + len(group), total + sum(map(size, group))
        if total >= limit or members >= _MAX_TASK_JOBS:
            yield bundle
            bundle, members, total = [], 0, 0
    if bundle:
        yield bundle


def local_runner(total_bytes: int) -> Runner:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    count = min(cores, _MAX_WORKERS, total_bytes // _BYTES_PER_WORKER)
    return _Pool(count).run if count > 1 else run_here


def run_here(tasks: Iterable[Task]) -> Generator[Chunk, None, None]:
    yield from convert(job for task in tasks for job in task)


def work(caller: Channel) -> None:
    """A worker's life: for each task that it is sent, it sends the chunks and then an empty frame."""
    gc.set_threshold(200_000)  # parsing makes many objects and no cycles
    while True:
        for chunk in convert(pickle.loads(caller.receive())):
            caller.send(pickle.dumps(chunk, pickle.HIGHEST_PROTOCOL))
        caller.send()


class _Pool:
    def __init__(self, size: int) -> None:
        self._size = size
        self._results: queue.Queue[Chunk | BaseException | None] = queue.Queue(_BACKLOG)
        self._next_task = threading.Lock()
        self._stopping = threading.Event()
        self._workers: list[Worker] = []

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
            for worker in self._workers:
                worker.kill()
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
                if not (worker and worker.alive):
                    self._workers.append(worker := Worker(f"{__name__}:work", sys.path))
                for chunk in _delegate(worker, task):
                    self._put(chunk)
        except BaseException as error:
            self._put(error)
        finally:
            if worker:
                worker.close()
            self._put(None)

    def _put(self, result: Chunk | BaseException | None) -> None:
        while not self._stopping.is_set():
            with suppress(queue.Full):
                return self._results.put(result, timeout=0.1)


def _delegate(worker: Worker, task: Task) -> Iterator[Chunk]:
    try:
        message = pickle.dumps(task, pickle.HIGHEST_PROTOCOL)
    except (pickle.PicklingError, AttributeError, TypeError):
        message = b""
    if not message or any(type(job.adapter).__module__ == "__main__" for job in task):
        yield from convert(task)
        return
    unfinished = dict.fromkeys(job.number for job in task)
    try:
        worker.send(message)
        for chunk in map(pickle.loads, worker.frames()):
            for piece in chunk.pieces:
                if piece.outcome:
                    del unfinished[piece.job]
            yield chunk
    except (EOFError, OSError, pickle.UnpicklingError):
        worker.close()
        outcome = Outcome(failure=f"the process that parsed it ended with status {worker.process.returncode}")
        yield Chunk([Piece(job=number, outcome=outcome) for number in unfinished], {}, 0)
