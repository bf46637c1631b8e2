"""`pond status`, `pond usage` and `pond adapters`."""

from typing import Any

from pond_cli.app import App
from pond_cli.options import command
from pond_cli.request_options import request_options, resolved
from pond_core import Operations


@command(examples=["pond status", "pond status --format json"])
def status(app: App) -> None:
    """Show what the archive holds, which machines write to it, and how fresh it is."""
    from attrs import evolve

    with app.archive() as archive:
        held = archive.status()
        app.emit(held if archive.exists else evolve(held, location=None, size_bytes=None, indices=[]))


@command(examples=["pond usage --by month", "pond usage --by model --project . --from-date 2026-12-01"])
@request_options(Operations.usage, without=["include_subagents"])
def usage(app: App, **options: Any) -> None:
    """Report tokens and cost. Each response counts once, those of subagents included.

    Costs come from list prices that are installed with Pond, or from [prices] in the configuration. A model that has
    neither is shown as unpriced.
    """
    with app.archive() as archive:
        app.emit(archive.usage(**resolved(app, options)))


@command(examples=["pond adapters"])
def adapters(app: App) -> None:
    """List the installed adapters, what each can do, and the folders that it reads.

    The configuration can add roots or switch an adapter off, under [adapters.NAME].
    """
    with app.archive(quiet=True) as archive:
        app.emit(archive.adapters())
