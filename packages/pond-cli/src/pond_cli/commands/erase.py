"""`pond erase`."""

from datetime import datetime
from typing import Any

import click

from pond_cli.app import App
from pond_cli.confirm import confirmed, require_terminal, yes_option
from pond_cli.options import command
from pond_common.paths import as_typed


@command(
    examples=[
        "pond erase 3f2a91c4 --dry-run",
        "pond erase --project ~/work/client --before 2026-01-01",
        "pond erase --list",
        "pond erase --lift 3f2a91c4",
    ]
)
@click.argument("ids", nargs=-1)
@click.option("--project", metavar="PATH", help="Every session of this project, or of one below it.")
@click.option(
    "--before",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="YYYY-MM-DD",
    help="Sessions last active before this day, on your clock.",
)
@click.option("--timezone", metavar="NAME", help="Take that day from this zone, such as UTC, instead of yours.")
@click.option("--include-continuations", is_flag=True, help="Take the forks and continuations that carry copies too.")
@click.option("--dry-run", is_flag=True, help="Show the plan, and change nothing.")
@yes_option
@click.option("--list", "listing", is_flag=True, help="List the tombstones.")
@click.option("--lift", is_flag=True, help="Lift the tombstones of IDS, so that they can be archived again.")
def erase(
    app: App,
    ids: tuple[str, ...],
    project: str | None,
    before: datetime | None,
    timezone: str | None,
    include_continuations: bool,
    dry_run: bool,
    yes: bool,
    listing: bool,
    lift: bool,
) -> int:
    """Remove sessions and their subagents from every table, index, old version and original.

    A tombstone, which holds only the id, keeps each from coming back. The client's own file is not touched. Their
    handoffs go too, and the status is 1 if something that may hold a copy could not be reached.
    """
    if (listing and (ids or lift)) or ((listing or lift) and (project or before or dry_run)) or (lift and not ids):
        raise click.UsageError("--list stands alone, and --lift takes only ids.")
    chosen: dict[str, Any] = {
        "project": project and as_typed(project, app.env, app.cwd),
        "before": before and before.date(),
        "timezone": timezone,
    }
    with app.archive() as archive:
        if listing or lift:
            app.emit(archive.lift(ids) if lift else archive.tombstones())
            return 0
        if not (yes or dry_run):
            plan = archive.erase(ids, **chosen, include_continuations=include_continuations, dry_run=True)
            if plan.erased:
                require_terminal(app)
                if not confirmed(app, plan.render(app.style)):
                    return 1
                ids, chosen = tuple(session.session_id for session in plan.erased), {}  # just what was shown
            elif not ids:  # ids that were erased already go on, to finish what was agreed to then
                app.emit(plan)
                return 0
        with app.progress() as progress:
            report = archive.erase(
                ids, **chosen, include_continuations=include_continuations, dry_run=dry_run, progress=progress
            )
    app.emit(report)
    return 1 if report.unreached and not dry_run else 0
