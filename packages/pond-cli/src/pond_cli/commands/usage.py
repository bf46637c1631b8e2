"""`pond usage`."""

from typing import Any

import click

from pond_cli.app import App
from pond_cli.filters import filter_options, resolved
from pond_cli.options import command


@command(examples=["pond usage --by month", "pond usage --by model --project . --from-date 2026-12-01"])
@click.option(
    "--by",
    type=click.Choice(["day", "week", "month", "project", "model", "agent", "session"]),
    default="day",
    show_default=True,
    help="What a row is.",
)
@filter_options(without=("--include-subagents",))
def usage(app: App, **options: Any) -> None:
    """Report tokens and cost. Each response counts once, those of subagents included.

    Costs come from list prices that are installed with Pond, or from [prices] in the configuration. A model that has
    neither is shown as unpriced.
    """
    with app.archive() as archive:
        app.emit(archive.usage(**resolved(app, options)))
