"""The projects and clients that a store has sessions of. There are few, so rules about them are applied in Python."""

from typing import TYPE_CHECKING, NamedTuple

from pond_core.store.cache import cached
from pond_core.store.store import Store

if TYPE_CHECKING:
    from pond_core.store.table import Table


class Labels(NamedTuple):
    """What one session or more are filed under."""

    project: str | None
    source_agent: str
    repository: str | None


def sessions_table(store: Store) -> "Table":
    from pond_core.store.schema import SESSIONS

    return store.table(SESSIONS)


@cached()
def stored_labels(sessions: "Table") -> list[Labels]:
    rows = sessions.scan(Labels._fields).group_by(list(Labels._fields), use_threads=False).aggregate([])
    return [Labels(**row) for row in rows.to_pylist()]
