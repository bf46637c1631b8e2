"""Making, lifting and comparing the tombstones of sessions.

A lift leaves a row of its own, and of a session's two rows the later holds. Otherwise a copy from an older backup, or a
repair, would bring the tombstone back and erase the session again.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from attrs import evolve

from pond_core.context import Context
from pond_core.erase.reports import TombstoneList, TombstoneView
from pond_core.errors import AmbiguousId, NotFound
from pond_core.model.records import Session
from pond_core.query.ids import as_pasted
from pond_core.store.tombstones import Tombstone, Tombstones, goes_with, load_tombstones
from pond_core.store.vault import StoreVault, Vault
from pond_core.sync.gate import open_gate

_MAX_CANDIDATES = 10


def session_tombstones(sessions: Iterable[Session], known: Tombstones) -> list[Tombstone]:
    """A subagent's names its parent, so that they are lifted together."""
    now = _after(known)
    return [Tombstone("session", s.id, now, data=goes_with(s)) for s in sessions]


def with_subagents(sessions: Collection[Session], ids: Collection[str]) -> set[str]:
    found = set(ids)
    while more := {s.id for s in sessions if goes_with(s) in found} - found:
        found |= more
    return found


def list_tombstones(context: Context) -> TombstoneList:
    rows = sorted(load_tombstones(context.store).rows, key=lambda row: (row.created_at, row.id))
    return TombstoneList(tombstones=[TombstoneView(row.id, row.created_at) for row in rows if row.kind == "session"])


def lift(context: Context, ids: Sequence[str]) -> TombstoneList:
    """Lift the tombstones of these sessions and of their subagents."""
    with context.store.lease():
        tombstones = open_gate(context).tombstones
        rows = {row.id: row for row in tombstones.rows if row.kind == "session"}
        lifted = {_find(rows, given) for given in ids}
        while more := {row.id for row in rows.values() if row.data in lifted} - lifted:
            lifted |= more
        now = _after(tombstones)
        add_tombstones(StoreVault(context.store), [Tombstone("lift", name, now, pending=False) for name in lifted])
    return TombstoneList(
        tombstones=[TombstoneView(name, rows[name].created_at) for name in sorted(lifted)], lifted=True
    )


def add_tombstones(vault: Vault, rows: Sequence[Tombstone]) -> None:
    if any(row.kind == "lift" for row in rows):  # the next sync must look at the withheld sources again
        vault.put_heads([evolve(head, fingerprint="") for head in vault.heads() if head.withheld == "erased"])
    vault.put_tombstones(rows)
    drop_lifted(vault)


def drop_lifted(vault: Vault) -> None:
    tombstones = vault.tombstones()
    if lifted := {name for name, row in _latest(tombstones).items() if row.kind == "lift"} & tombstones.sessions:
        vault.delete_tombstones(lifted)


def news(origin: Tombstones, destination: Tombstones) -> Iterator[Tombstone]:
    """The origin's rows that change what the destination must keep out."""
    known = _latest(destination)
    for name, row in _latest(origin).items():
        if name not in known or (row.kind != known[name].kind and row.created_at > known[name].created_at):
            yield evolve(row, pending=row.kind != "lift")


def _latest(tombstones: Tombstones) -> dict[str, Tombstone]:
    return {row.id: row for row in sorted(tombstones.rows, key=lambda row: row.created_at)}


def _after(known: Tombstones) -> datetime:
    """Now, unless another machine's clock was ahead."""
    return max([datetime.now(UTC), *(row.created_at + timedelta(microseconds=1) for row in known.rows)])


def meant_by(given: str, ids: Collection[str]) -> set[str]:
    """The ids that the most literal reading of a pasted text names, or starts."""
    readings = ({text} if text in ids else {name for name in ids if name.startswith(text)} for text in as_pasted(given))
    return next(filter(None, readings), set())


def _find(rows: dict[str, Tombstone], given: str) -> str:
    matches = meant_by(given, rows)
    eldest = sorted(name for name in matches if rows[name].data not in matches)[:_MAX_CANDIDATES] or sorted(matches)
    if not eldest:
        raise NotFound(f"no tombstone has an id that starts with {given!r}; `pond erase --list` shows them")
    if len(eldest) > 1:
        raise AmbiguousId(f"several tombstones start with {given!r}: {', '.join(eldest)}", candidates=eldest)
    return eldest[0]
