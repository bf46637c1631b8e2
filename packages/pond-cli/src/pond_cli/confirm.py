"""Asking before something that cannot be undone."""

import sys

import click

from pond_cli.app import App

yes_option = click.option("--yes", "-y", is_flag=True, help="Do not ask. Needed where there is no terminal.")


def require_terminal(app: App) -> None:
    if not sys.stdin.isatty() or app.format == "json":
        raise click.UsageError("This cannot be undone, so without a terminal it needs --yes; --dry-run shows the plan.")


def confirmed(app: App, plan: str) -> bool:
    app.print(plan)
    if click.confirm("This cannot be undone. Go on?", err=True):
        return True
    app.note("Nothing was changed.")
    return False
