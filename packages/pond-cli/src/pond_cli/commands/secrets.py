"""`pond secrets` and `pond redact`."""

import sys
from typing import Any

import click

from pond_cli.app import App
from pond_cli.commands.erase import confirmed, require_terminal, yes_option
from pond_cli.options import command
from pond_cli.request_options import request_options
from pond_core import Operations


@command(examples=["pond secrets"])
def secrets(app: App) -> None:
    """List likely credentials in the archive, by session and masked."""
    with app.archive() as archive, app.progress() as progress:
        report = archive.secrets(progress=progress)
    app.emit(report)


@command(examples=["pond redact --finding 9c41d2e7", "pond redact --all --dry-run", "pond redact -"])
@request_options(
    Operations.redact,
    findings={"flag": "--finding", "multiple": True, "metavar": "ID"},
    all_findings={"flag": "--all"},
    everywhere={"flag": "--everywhere/--as-credential", "default": None},
)
@click.argument("values", nargs=-1)
@yes_option
def redact(app: App, values: tuple[str, ...], dry_run: bool, yes: bool, **chosen: Any) -> int:
    """Blank VALUES everywhere, originals and handoffs included, now and in later syncs.

    A value of - is asked for, or read from standard input, which keeps it out of the shell's history. The
    status is 1 if something that may hold a value could not be reached.
    """
    values = tuple(_ask() if value == "-" else value for value in values)
    with app.archive(create=not dry_run) as archive:
        if not (yes or dry_run):
            require_terminal(app)
            plan = archive.redact(values, **chosen, dry_run=True)
            if not confirmed(app, plan.render(app.style)):
                return 1
            if chosen["all_findings"] and not values and plan.changes:  # just what was shown
                chosen |= {"findings": [change.id for change in plan.changes], "all_findings": False}
        with app.progress() as progress:
            report = archive.redact(values, **chosen, dry_run=dry_run, progress=progress)
    app.emit(report)
    return 1 if report.unreached and not dry_run else 0


def _ask() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Value to redact", hide_input=True, err=True))
    return sys.stdin.read().rstrip("\r\n")
