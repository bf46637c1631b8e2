"""Carrying a change to a session's labels, or to a message's flags, into every table that repeats them."""

from collections.abc import Iterable, Mapping

import pyarrow as pa

from pond_core.store.schema import LABELLED_TABLES, MESSAGES, TableSpec
from pond_core.store.store import Store

Changes = Mapping[str, object]


def restate(
    store: Store,
    sessions: Mapping[str, Changes] | None = None,
    messages: Mapping[tuple[str, str], Changes] | None = None,
) -> None:
    """Set columns on all rows of some sessions, and on the rows of some messages.

    The messages table goes last: while it is unchanged, a write that was cut short is seen to be unfinished.
    """
    if sessions or messages:
        for spec in sorted(LABELLED_TABLES, key=lambda spec: spec is MESSAGES):
            _restate_table(store, spec, sessions or {}, messages or {})


def _restate_table(
    store: Store, spec: TableSpec, sessions: Mapping[str, Changes], messages: Mapping[tuple[str, str], Changes]
) -> None:
    columns = _columns(spec, (*sessions.values(), *messages.values()))
    if not columns:
        return
    table = store.table(spec)
    names = list(
        dict.fromkeys(name for name in (*spec.key, "session_id", "message_id", *columns) if name in spec.schema.names)
    )
    changed = []
    for row in table.select("session_id", {*sessions, *(session for session, _ in messages)}, names).to_pylist():
        wanted = {**sessions.get(row["session_id"], {}), **messages.get((row["session_id"], row.get("message_id")), {})}
        new = row | {name: wanted[name] for name in columns if name in wanted}
        if new != row:
            changed.append(new)
    table.patch(pa.Table.from_pylist(changed, pa.schema([spec.schema.field(name) for name in names])))


def _columns(spec: TableSpec, changes: Iterable[Changes]) -> list[str]:
    changed = {name for change in changes for name in change}
    return [name for name in spec.schema.names if name in changed]
