"""`pond doctor`."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

import click

from pond_cli.app import App
from pond_cli.options import command

if TYPE_CHECKING:
    from pond_cli.doctor import Finding


@command(examples=["pond doctor", "pond doctor --format json"])
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(0, 3600, min_open=True),
    default=30,
    show_default=True,
    help="How long to wait for each command that a client is set to start.",
)
def doctor(app: App, timeout: float) -> int:
    """Check the store, the schedule and each client, and give the command that mends each fault.

    It starts what your clients are set to start, and asks it. It mends nothing itself. The status is 1 if anything
    needs mending.
    """
    found = list(dict.fromkeys(_examine(app, timeout)))
    order = list(dict.fromkeys(each.subject for each in found))
    found.sort(key=lambda each: order.index(each.subject))
    mends = {each: _spelled(app, each.mend) for each in found if each.mend}
    faults = sum(each.state == "fault" for each in found)
    if app.format == "json":
        rows = [{"subject": f.subject, "state": f.state, "text": f.text, "mend": mends.get(f)} for f in found]
        app.print_json({"ok": not faults, "findings": rows})
        return int(bool(faults))
    style, width = app.style, max(map(len, order))
    marks = {"ok": style.faint("ok   "), "note": "note ", "fault": style.warning("FAULT")}
    for each in found:
        app.print(f"{marks[each.state]}  {style.strong(each.subject.ljust(width))}  {each.text}")
        if each in mends:
            app.print(f"{'':{width + 9}}mend: {mends[each]}")
    app.print(f"\n{faults} to mend." if faults else "\nNothing needs mending.")
    return int(bool(faults))


def _spelled(app: App, mend: tuple[str, ...] | str) -> str:
    from pond_common import shells

    if isinstance(mend, str):
        return mend
    given = zip(app.settings[::2], app.settings[1::2], strict=True)
    settings = (word for option in given if option[0] not in mend for word in option)
    return shells.join(["pond", *mend, *settings], shells.current(app.env))


def _examine(app: App, seconds: float) -> Iterator["Finding"]:
    from pond_cli.doctor import Finding, fault, keeping, reading
    from pond_cli.doctor.connections import Connection
    from pond_cli.doctor.probes import Probes
    from pond_cli.plugins import commands
    from pond_cli.setup import catalog, stores
    from pond_cli.setup.launch import Launch
    from pond_cli.setup.plan import Setup, is_here, only_seem_here
    from pond_core import InvalidRequest, PondError
    from pond_core.plugins import Plugins

    def checked(subject: str, check: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
        """A check that breaks is a finding, and stops no other."""
        try:
            yield from check()
        except (PondError, OSError) as error:
            yield fault(subject, str(error))

    if assumed := stores.assume_last(app):
        chosen = f"`pond init` set the clients to {stores.spelled(assumed)}"
        yield Finding("store", "note", f"{chosen}, which is checked here; without that, `pond` may open another store")
    try:
        _ = app.config
        launch = Launch.like(app).proven(app.env)
    except PondError as error:
        yield fault("Pond", error.message)
        return
    plugins = Plugins()
    clients = plugins.clients(app.env, launch)
    titles = {name: offer.title for name, offer in catalog.ADAPTERS.items()} | {
        each.name: each.title for each in clients
    }
    absent = only_seem_here(clients, app.env)
    with ExitStack() as stack:
        archive = status = None
        try:
            archive = stack.enter_context(app.archive(quiet=True))
            status = archive.status() if archive.exists else None
            if status is None:
                yield fault("store", f"there is none at {app.place}", "sync")
        except InvalidRequest as error:
            yield fault("store", error.message)
        except (PondError, OSError) as error:
            mend = ("storage", "check") if archive is None and "://" in app.place else ("verify", "--repair")
            yield fault("store", str(error), *mend)
        if archive and status:
            yield from checked("store", partial(keeping.store, app, archive, status))
            yield from (Finding("store", "note", warning) for warning in status.warnings)
            yield from keeping.last_sync(app, status)
            yield from keeping.backup(app, status)
            yield from keeping.meaning(app)
        yield from checked("schedule", partial(keeping.schedule, app, launch))
        yield from checked("adapters", partial(reading.adapters, app, plugins))
        if archive and status:
            for name, roots in archive.watched_roots().items():
                if name not in absent and any(os.path.lexists(root) for root in roots):
                    title = titles.get(name, name)
                    yield from checked(title, partial(reading.client, app, archive, status, name, title))
            yield from reading.drift(status, titles)
        if "mcp" not in commands().found:
            yield Finding("clients", "note", "none can search without `pond plugins install pond-server`")
            return
        probes = Probes(launch.bare(app.env) | {name: app.env[name] for name in launch.credentials}, seconds)
        is_ours = archive.is_at if archive else lambda _: True
        for client in clients:
            if is_here(client, app.env):
                setup = Setup(client, launch, app.env, assumed)
                yield from checked(client.title, Connection(setup, probes, is_ours, app.place).findings)
