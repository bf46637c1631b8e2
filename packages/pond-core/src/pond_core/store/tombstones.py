"""What was erased or redacted, and must not come back."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import pyarrow as pa
from attrs import asdict, frozen

from pond_core.store.schema import TOMBSTONES
from pond_core.store.store import Store


@frozen
class Tombstone:
    """A session's id, or in `data` the means to recognise a value. It is `pending` until the store is rid of it."""

    kind: Literal["session", "value", "lift"]
    id: str
    created_at: datetime
    pending: bool = True
    data: str | None = None


@frozen(eq=False)
class Tombstones:
    """All of them, as of one `version` of their table."""

    version: int
    rows: tuple[Tombstone, ...]
    sessions: frozenset[str]
    values: tuple[Tombstone, ...]
    pending: bool

    @classmethod
    def of(cls, rows: Iterable[Tombstone], version: int = 0) -> "Tombstones":
        rows = tuple(rows)
        sessions = frozenset(row.id for row in rows if row.kind == "session")
        values = tuple(row for row in rows if row.kind == "value")
        return cls(version, rows, sessions, values, any(row.pending for row in rows))


def load_tombstones(store: Store) -> Tombstones:
    table = store.table(TOMBSTONES)
    if "all" not in table.memo:
        table.memo["all"] = Tombstones.of((Tombstone(**row) for row in table.scan().to_pylist()), table.version)
    tombstones: Tombstones = table.memo["all"]
    return tombstones


def write_tombstones(store: Store, tombstones: Iterable[Tombstone]) -> None:
    rows = {(row.kind, row.id): asdict(row) for row in tombstones}
    store.table(TOMBSTONES).upsert(pa.Table.from_pylist(list(rows.values()), TOMBSTONES.schema))
