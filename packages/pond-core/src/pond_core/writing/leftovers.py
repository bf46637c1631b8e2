"""Applying tombstones to what Pond and its plugins wrote on this machine outside the store."""

from contextlib import suppress
from pathlib import Path

from pond_common.atomic import write_private
from pond_common.folders import user_dir
from pond_common.kept_out import keep_out
from pond_common.leftovers import Leftovers
from pond_core.context import Context
from pond_core.model.events import Problem
from pond_core.model.ids import short_hash
from pond_core.plugins import Plugins
from pond_core.store.redaction.redactor import redactor_for
from pond_core.store.schema import SESSIONS
from pond_core.store.tombstones import Tombstones


def find_leftovers(context: Context, *, dry_run: bool) -> Leftovers:
    projects = context.store.table(SESSIONS).scan(["project"])["project"].unique().to_pylist()
    return Leftovers(filter(None, projects), context.env, dry_run=dry_run)


def sweep(context: Context, tombstones: Tombstones, *, dry_run: bool = False) -> Leftovers:
    """All the tombstones count, so what could not be reached before is tried again."""
    erased, unnoted = _erased_ids(context, tombstones), {}
    try:
        if not dry_run:  # first, so that nothing is written behind the sweep
            keep_out(context.env, context.store.id, erased, (row.data or "" for row in tombstones.values))
    except OSError as error:
        unnoted[str(user_dir("state", context.env))] = f"cannot note what new handoffs must leave out: {error.strerror}"
    leftovers = find_leftovers(context, dry_run=dry_run)
    leftovers.unreached |= unnoted
    leftovers.remove(erased)
    if redactor := redactor_for(tombstones, None):
        leftovers.blank(redactor.apply)
    if not dry_run:
        with suppress(OSError):
            write_private(_mark_file(context), _mark(tombstones), durable=False)
    return leftovers


def tell_plugins(context: Context, tombstones: Tombstones, *, again: bool = False) -> list[Problem]:
    """Tell those that have not heard, which one that was broken or not yet installed has not. Name any that fails."""
    if not tombstones.rows:
        return []
    plugins, file = Plugins(), _mark_file(context, "told")
    unloaded, mark = len(plugins.broken), _mark(tombstones, *plugins.listeners("pond_erased"))
    with suppress(OSError):
        if not again and file.read_bytes() == mark:
            return []
    blank = redactor.apply if (redactor := redactor_for(tombstones, None)) else bytes
    facts = {"session_ids": _erased_ids(context, tombstones), "location": context.store.location.uri}
    plugins.tell("pond_erased", blank=blank, env=context.env, **facts)
    with suppress(OSError):
        write_private(file, b"" if plugins.broken[unloaded:] else mark, durable=False)
    return [Problem(plugin.reason, path=f"plugin {plugin.name}") for plugin in plugins.broken]


def _erased_ids(context: Context, tombstones: Tombstones) -> frozenset[str]:
    """A client knows a session by its own id, even if another client had that id first."""
    own_ids = {name.rpartition("~")[0] for name in tombstones.sessions if "~" in name}
    own_ids -= set(context.store.table(SESSIONS).select("session_id", own_ids, ["session_id"])[0].to_pylist())
    return tombstones.sessions | own_ids


def would_sweep(context: Context, tombstones: Tombstones) -> tuple[dict[str, str], list[Problem]]:
    leftovers = sweep(context, tombstones, dry_run=True)
    return leftovers.changed, [Problem(reason, path=path) for path, reason in leftovers.unreached.items()]


def is_swept(context: Context, tombstones: Tombstones) -> bool:
    """Machines that share a store each have leftovers of their own, so the store cannot say."""
    with suppress(OSError):
        return not tombstones.rows or _mark_file(context).read_bytes() == _mark(tombstones)
    return False


def _mark_file(context: Context, deed: str = "swept") -> Path:
    return user_dir("state", context.env) / f"{deed}-{context.store.id}"


def _mark(tombstones: Tombstones, *more: str) -> bytes:
    return short_hash(*sorted(f"{row.kind} {row.id}" for row in tombstones.rows), *more).encode()
