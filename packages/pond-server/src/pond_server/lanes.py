"""Running core's blocking calls on threads, a few of each kind at a time."""

import time
from collections.abc import Callable, Mapping
from typing import Literal, TypeAlias, TypeVar

from anyio import CapacityLimiter, to_thread

from pond_core import release_memory
from pond_server.failures import reportable

T = TypeVar("T")
Lane: TypeAlias = Literal["admit", "read", "sql", "write"]

# Memory grows with the calls under way, and speed does not. Kept apart, slow queries and writers hold up no search.
_WIDTHS: dict[Lane, int] = {"admit": 8, "read": 4, "sql": 4, "write": 2}
_LARGE_SECONDS = 0.2  # a call this long has used memory that is worth giving back


class Lanes:
    def __init__(self, widths: Mapping[Lane, int] = {}) -> None:
        self._has_garbage = False
        self._limiters = {lane: CapacityLimiter(width) for lane, width in {**_WIDTHS, **widths}.items()}

    async def run(self, lane: Lane, work: Callable[[], T]) -> T:
        """Whatever goes wrong, this raises a `PondError`."""

        def attempt() -> T:
            started = time.monotonic()
            try:
                return work()
            except BaseException as error:  # a panic in Rust is no Exception
                raise reportable(error) from None
            finally:
                self._has_garbage |= time.monotonic() - started > _LARGE_SECONDS
                if self._has_garbage and limiter.borrowed_tokens <= 1:  # other calls would take it again at once
                    self._has_garbage = False
                    release_memory()

        limiter = self._limiters[lane]
        return await to_thread.run_sync(attempt, limiter=limiter, abandon_on_cancel=lane == "sql")
