"""The projects and clients that a store has sessions of. There are few, so rules about them are applied in Python."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from pond_core.store.store import Store

_MAX_KEPT = 64


class Labels(NamedTuple):
    """What one session or more are filed under."""

    project: str | None
    source_agent: str
    repository: str | None


def stored_labels(store: Store) -> list[Labels]:
    return selected_labels(store, None, lambda _: True)


def selected_labels(store: Store, key: Hashable, wanted: Callable[[Labels], bool]) -> list[Labels]:
    """Those that are `wanted`. The answer is kept under `key` until a session changes."""
    from pond_core.store.schema import SESSIONS

    table = store.table(SESSIONS)
    if "labels" not in table.memo:
        rows = table.scan(Labels._fields).group_by(list(Labels._fields), use_threads=False).aggregate([])
        table.memo["labels"] = [Labels(**row) for row in rows.to_pylist()]
    kept: dict[Hashable, list[Labels]] = table.memo.setdefault("selected labels", {})
    if (found := kept.get(key)) is None:
        if len(kept) >= _MAX_KEPT:
            kept.clear()
        found = kept[key] = list(filter(wanted, table.memo["labels"]))
    return found
