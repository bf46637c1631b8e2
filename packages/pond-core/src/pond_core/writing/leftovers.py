"""Applying tombstones to what Pond wrote on this machine outside the store."""

from contextlib import suppress
from pathlib import Path

from pond_common.folders import user_dir
from pond_common.leftovers import Leftovers
from pond_core.context import Context
from pond_core.model.events import Problem
from pond_core.store.files import write_private
from pond_core.store.heads import short_hash
from pond_core.store.redaction.redactor import redactor_for
from pond_core.store.schema import SESSIONS
from pond_core.store.tombstones import Tombstones


def find_leftovers(context: Context, *, dry_run: bool) -> Leftovers:
    projects = context.store.table(SESSIONS).scan(["project"])["project"].unique().to_pylist()
    return Leftovers(filter(None, projects), context.env, dry_run=dry_run)


def sweep(context: Context, tombstones: Tombstones, *, dry_run: bool = False) -> Leftovers:
    """All the tombstones count, so what could not be reached before is tried again."""
    leftovers = find_leftovers(context, dry_run=dry_run)
    # A client knows a session by its own id, even if another client had that id first.
    own_ids = {name.rpartition("~")[0] for name in tombstones.sessions if "~" in name}
    own_ids -= set(context.store.table(SESSIONS).select("session_id", own_ids, ["session_id"])[0].to_pylist())
    leftovers.remove(tombstones.sessions | own_ids)
    if redactor := redactor_for(tombstones, None):
        leftovers.blank(redactor.apply)
    if not dry_run:
        with suppress(OSError):
            write_private(_mark_file(context), _mark(tombstones), durable=False)
    return leftovers


def would_sweep(context: Context, tombstones: Tombstones) -> tuple[list[str], list[Problem]]:
    leftovers = sweep(context, tombstones, dry_run=True)
    return leftovers.changed, [Problem(reason, path=path) for path, reason in leftovers.unreached.items()]


def is_swept(context: Context, tombstones: Tombstones) -> bool:
    """Machines that share a store each have leftovers of their own, so the store cannot say."""
    with suppress(OSError):
        return not tombstones.rows or _mark_file(context).read_bytes() == _mark(tombstones)
    return False


def _mark_file(context: Context) -> Path:
    return user_dir("state", context.env) / f"swept-{context.store.id}"


def _mark(tombstones: Tombstones) -> bytes:
    return short_hash(*sorted(f"{row.kind} {row.id}" for row in tombstones.rows)).encode()
