"""Whether the archive is sound, current and backed up."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import pairwise

from attrs import evolve

from pond_cli.app import App
from pond_cli.doctor import Finding, fault
from pond_cli.setup import schedulers
from pond_cli.setup.launch import Launch
from pond_cli.setup.schedulers.base import RESTART
from pond_core import Archive, PondError, StatusResponse, load_embedding_model

READ_WHOLE_BYTES = 256 * 2**20
"""A local store of up to this size is verified on the spot, which takes seconds."""

_STALE = timedelta(days=2)  # the slowest schedule runs daily
_UNCHECKED = timedelta(days=14)  # syncs read a store through in five days
_REPAIR = ("verify", "--repair")


def store(app: App, archive: Archive, status: StatusResponse) -> Iterator[Finding]:
    yield Finding("store", "ok", f"{archive.location}, sessions: {status.corpus.sessions:,}")
    check, damage = status.check, None
    assert check
    if "://" not in archive.location and (status.size_bytes or 0) <= READ_WHOLE_BYTES:
        with app.progress() as progress:
            damage = archive.verify(progress=progress).damage
    if damage:
        yield fault("check", f"the store is damaged: {damage[0].place}: {damage[0].reason}", *_REPAIR)
    elif damage is not None:
        yield Finding("check", "ok", "all read just now, and sound")
    elif check.damage:
        yield fault("check", "the store is damaged", *_REPAIR)
    elif check.checked_at is None:
        yield Finding("check", "note", "not all read yet; syncs read a part each day, and `pond verify` all of it")
    elif _is_older(check.checked_at, _UNCHECKED):
        yield fault("check", f"the store was last read through {app.style.time(check.checked_at)}", "verify")
    else:
        yield Finding("check", "ok", f"all read since {app.style.time(check.checked_at)}")
    if check.lost:
        lost = ", ".join(check.lost[:3]) + ", …" * (len(check.lost) > 3)
        yield Finding("check", "note", f"only `pond verify --repair --from BACKUP` can bring back the rest of {lost}")


def meaning(app: App) -> Iterator[Finding]:
    if app.config.embeddings.enabled:
        try:
            load_embedding_model(app.config.embeddings, app.env, download=False)
        except PondError as error:
            yield fault("meaning", f"{error.message}; a search fetches it", "search", "anything", "--mode", "vector")


def last_sync(app: App, status: StatusResponse) -> Iterator[Finding]:
    for host in status.hosts:
        if host.host != app.config.sync.host and host.failure:
            yield Finding("sync", "note", f"the last one on {host.host} failed: {host.failure}")
    here = next((host for host in status.hosts if host.host == app.config.sync.host), None)
    if here is None or here.last_sync is None:
        yield fault("sync", "this machine has never synced", "sync")
    elif here.failure:
        yield fault("sync", f"the last one failed: {here.failure}", "sync")
    elif _is_older(here.last_sync, _STALE):
        yield fault("sync", f"none since {app.style.time(here.last_sync)}, and clients delete old sessions", "sync")
    else:
        yield Finding("sync", "ok", f"last {app.style.time(here.last_sync)}")


def backup(app: App, status: StatusResponse) -> Iterator[Finding]:
    if (last := status.backup) is None:
        yield Finding("backup", "note", "there is none; set `to` under [backup] in the configuration")
        return
    again = ("copy", "--to", last.place)
    if last.failure:
        yield fault("backup", f"the last one failed: {last.failure}", *(() if last.place == "backup.to" else again))
    elif last.made_at is None:
        yield fault("backup", f"none has been made at {last.place} yet", *again)
    elif last.scheduled and not last.current and _is_older(last.made_at, _STALE):
        yield fault("backup", f"{last.place} lacks what came after {app.style.time(last.made_at)}", *again)
    else:
        yield Finding("backup", "ok", f"{last.place}, made {app.style.time(last.made_at)}")


def schedule(app: App, launch: Launch) -> Iterator[Finding]:
    start = ("schedule", "start")
    if (scheduler := schedulers.in_use(app.env)) is None:
        try:
            schedulers.choose(app.env)
        except PondError as error:
            yield Finding("schedule", "note", error.message)
        else:
            yield fault("schedule", "it is off, and clients delete old sessions", *start)
    elif trouble := scheduler.trouble():
        yield Finding("schedule", "fault", trouble.what, start if trouble.mend == RESTART else trouble.mend)
    elif unknown := _unknown_to(scheduler, launch):
        yield fault("schedule", f"it was set up without {', '.join(unknown)}, so it syncs other places", *start)
    else:
        yield Finding("schedule", "ok", f"{scheduler.name} runs it")


def _unknown_to(scheduler: schedulers.Scheduler, launch: Launch) -> list[str]:
    """The places that this shell names for the store and the clients, and the installed job does not."""
    entry, job = scheduler.installed() or "", schedulers.Job(launch)
    options = {flag: value for flag, value in pairwise(launch.command) if flag.startswith("--")}
    places = {name: value for name, value in (job.env | options).items() if name != "TZ" and value not in entry}
    # An entry may spell a place with escapes, and only its interval is not known here.
    is_current = places and any(scheduler.entry(evolve(job, minutes=each)) == entry for each in range(1, 24 * 60 + 1))
    return [] if is_current else [f"{name}={value}" for name, value in places.items()]


def _is_older(then: datetime, age: timedelta) -> bool:
    return datetime.now(UTC) - then > age
