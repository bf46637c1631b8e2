"""What was erased or redacted, and must not come back."""

from collections.abc import Iterable
from datetime import datetime
from typing import Literal

import pyarrow as pa
from attrs import asdict, frozen

from pond_common.leftovers import copy_id
from pond_core.model.lineage import starter_of
from pond_core.model.records import Session
from pond_core.store.cache import cached
from pond_core.store.schema import TOMBSTONES
from pond_core.store.store import REDACTIONS, Store
from pond_core.store.table import Table


@frozen
class Tombstone:
    """A session's id, or in `data` the means to recognise a value. It is `pending` until the store is rid of it.

    A "value" is an erased line, or what Pond 0.1 redacted. That release knows no "redaction".
    """

    kind: Literal["session", "value", "redaction", "lift"]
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
        values = tuple(row for row in rows if row.kind in ("value", "redaction"))
        return cls(version, rows, sessions, values, any(row.pending for row in rows))

    def covers(self, session: Session) -> bool:
        """Whether the session was erased, or goes with one that was."""
        return session.id in self.sessions or goes_with(session) in self.sessions


def goes_with(session: Session) -> str | None:
    """The session whose erase takes this one too: a subagent's parent, or that which Baton made this copy of."""
    parent = session.parent_session_id
    return parent if parent and session.id == copy_id(parent) else starter_of(session)


def need_feature(tombstones: Iterable[Tombstone]) -> bool:
    """Whether Pond 0.1 would pass over any of them, and so let a value back in."""
    return any(row.kind == "redaction" for row in tombstones)


def load_tombstones(store: Store) -> Tombstones:
    return _tombstones(store.table(TOMBSTONES))


@cached()
def _tombstones(table: Table) -> Tombstones:
    return Tombstones.of((Tombstone(**row) for row in table.scan().to_pylist()), table.version)


def write_tombstones(store: Store, tombstones: Iterable[Tombstone]) -> None:
    rows = {(row.kind, row.id): row for row in tombstones}.values()
    if need_feature(rows):
        store.require(REDACTIONS)
    store.table(TOMBSTONES).upsert(pa.Table.from_pylist([asdict(row) for row in rows], TOMBSTONES.schema))
