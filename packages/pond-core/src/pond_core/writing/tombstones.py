"""Making, lifting and comparing the tombstones of sessions.

A lift leaves a row of its own, and of a session's two rows the later holds. Otherwise a copy from an older backup, or a
repair, would bring the tombstone back and erase the session again.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta

from attrs import evolve

from pond_core.model.lineage import with_descendants
from pond_core.model.records import Session
from pond_core.store.tombstones import Tombstone, Tombstones, goes_with
from pond_core.store.vault import Vault


def session_tombstones(sessions: Iterable[Session], known: Tombstones) -> list[Tombstone]:
    """A subagent's names its parent, so that they are lifted together."""
    now = later_than(known)
    return [Tombstone("session", s.id, now, data=goes_with(s)) for s in sessions]


def with_subagents(sessions: Collection[Session], ids: Collection[str]) -> set[str]:
    return with_descendants(ids, {session.id: goes_with(session) for session in sessions})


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


def later_than(known: Tombstones) -> datetime:
    """Now, unless another machine's clock was ahead."""
    return max([datetime.now(UTC), *(row.created_at + timedelta(microseconds=1) for row in known.rows)])
