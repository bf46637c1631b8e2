"""Keeping what was computed from a table for as long as that version of it is in use."""

import threading
from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
_lock = threading.Lock()


def cached(room: int = 1, size: Callable[[Any], int] = lambda _: 1) -> Callable[[Function], Function]:
    """Keep a function's results in the `memo` of its first argument, by its other arguments.

    Before a result is added, the least recently used go until the sizes of the rest sum to less than `room`.
    """

    def decorate(compute: Function) -> Function:
        @wraps(compute, updated=())
        def get(owner: Any, /, *key: Hashable) -> Any:
            with _lock:
                kept = owner.memo.setdefault(compute, {})
                if key in kept:
                    return kept.setdefault(key, kept.pop(key))
            value = compute(owner, *key)
            with _lock:
                while key not in kept and sum(map(size, kept.values())) >= room:
                    del kept[next(iter(kept))]
                return kept.setdefault(key, value)

        return cast(Function, get)

    return decorate
