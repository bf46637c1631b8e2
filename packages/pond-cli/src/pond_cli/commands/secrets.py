"""`pond secrets` and `pond redact`."""

import sys

import click

from pond_cli.app import App
from pond_cli.confirm import confirmed, require_terminal, yes_option
from pond_cli.leftovers import remove_leftovers
from pond_cli.options import command


@command(examples=["pond secrets"])
def secrets(app: App) -> None:
    """List likely credentials in the archive, by session and masked."""
    with app.archive() as archive, app.progress() as progress:
        report = archive.secrets(progress=progress)
    app.emit(report)


@command(examples=["pond redact --finding 9c41d2e7", "pond redact --all --dry-run", "pond redact -"])
@click.argument("values", nargs=-1)
@click.option("--finding", "findings", multiple=True, metavar="ID", help="A finding of `pond secrets`. Repeatable.")
@click.option("--all", "all_findings", is_flag=True, help="Every finding of `pond secrets`.")
@click.option("--dry-run", is_flag=True, help="Count the occurrences, and change nothing.")
@yes_option
def redact(
    app: App, values: tuple[str, ...], findings: tuple[str, ...], all_findings: bool, dry_run: bool, yes: bool
) -> int:
    """Blank VALUES everywhere, originals included, now and in later syncs.

    A value of - is asked for, or read from standard input, which keeps it out of the shell's history.
    """
    values = tuple(_ask() if value == "-" else value for value in values)
    with app.archive(create=not dry_run) as archive:
        if not (yes or dry_run):
            require_terminal(app)
            plan = archive.redact(values, findings=findings, all_findings=all_findings, dry_run=True)
            if not confirmed(app, plan.render(app.style)):
                return 1
        with app.progress() as progress:
            report = archive.redact(
                values, findings=findings, all_findings=all_findings, dry_run=dry_run, progress=progress
            )
    if not dry_run:
        remove_leftovers(app.env, report.session_ids)
    app.emit(report)
    return 0


def _ask() -> str:
    if sys.stdin.isatty():
        return str(click.prompt("Value to redact", hide_input=True, err=True))
    return sys.stdin.read().rstrip("\r\n")
