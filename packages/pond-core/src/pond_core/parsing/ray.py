"""Running batch functions as Ray tasks. The cluster's nodes need Pond and the adapters, but no access to the store."""

import os
import socket
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from pond_core.errors import InvalidRequest, PondError
from pond_core.parsing.convert import convert
from pond_core.parsing.jobs import Chunk
from pond_core.parsing.workers import Task

_TASKS_PER_CPU = 2
_CONNECT_SECONDS = 5


class Cluster:
    def __init__(self, ray: Any) -> None:
        self._ray = ray

    def map(self, function: Callable[[Any], Any], batches: Iterable[Any]) -> Iterator[Any]:
        """Results in order, with a bounded number of batches under way."""
        remote = self._ray.remote(_call)
        limit = _TASKS_PER_CPU * max(int(self._ray.cluster_resources().get("CPU", 1)), 1)
        running: deque[Any] = deque()
        try:
            for batch in batches:
                running.append(remote.options(scheduling_strategy="SPREAD").remote(function, batch))
                if len(running) >= limit:
                    yield self._ray.get(running.popleft())
            while running:
                yield self._ray.get(running.popleft())
        except self._ray.exceptions.RayError as error:
            raise PondError(f"a Ray task failed: {str(error).strip().splitlines()[-1]}") from error

    def convert(self, tasks: Iterable[Task]) -> Generator[Chunk, None, None]:
        for chunks in self.map(_convert_task, tasks):
            yield from chunks


@contextmanager
def ray_cluster(address: str) -> Iterator[Cluster]:
    _require_listener(address)
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise InvalidRequest("--ray needs the `ray` extra of pond-core; see docs/install.md") from None
    try:
        ray.init(address=address, log_to_driver=False, logging_level="error")
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise InvalidRequest(f"cannot reach a Ray cluster at {address}: {error}") from error
    try:
        yield Cluster(ray)
    finally:
        ray.shutdown()


def _require_listener(address: str) -> None:
    """Ray itself retries for minutes. It takes "auto" to mean the cluster that this machine is part of."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("an address is HOST:PORT, ray://HOST:PORT or auto")
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise InvalidRequest(f"cannot reach a Ray cluster at {address}: {reason}") from None


def _call(function: Callable[[Any], Any], batch: Any) -> Any:
    return function(batch)


def _convert_task(task: Task) -> list[Chunk]:
    return list(convert(task))
