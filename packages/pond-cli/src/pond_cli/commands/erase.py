"""`pond erase`."""

import os
from datetime import datetime
from typing import Any

import click

from pond_cli.app import App
from pond_cli.confirm import confirmed, require_terminal, yes_option
from pond_cli.leftovers import handoff_warnings, remove_leftovers
from pond_cli.options import command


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
    help="Sessions last active before this day (UTC).",
)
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
    include_continuations: bool,
    dry_run: bool,
    yes: bool,
    listing: bool,
    lift: bool,
) -> int:
    """Remove sessions and their subagents from every table, index, old version and original.

    A tombstone, which holds only the id, keeps each from coming back. The client's own file is not touched.
    """
    if (listing and (ids or lift)) or ((listing or lift) and (project or before or dry_run)) or (lift and not ids):
        raise click.UsageError("--list stands alone, and --lift takes only ids.")
    if project and project.partition("/")[0] in (".", ".."):
        project = os.path.normpath(app.cwd.absolute() / project)
    chosen: dict[str, Any] = {"project": project, "before": before and before.date()}
    with app.archive() as archive:
        if listing or lift:
            app.emit(archive.lift(ids) if lift else archive.tombstones())
            return 0
        if not (yes or dry_run):
            plan = archive.erase(ids, **chosen, include_continuations=include_continuations, dry_run=True)
            if not plan.erased:
                app.emit(plan)
                return 0
            require_terminal(app)
            if not confirmed(app, plan.render(app.style)):
                return 1
            ids, chosen = tuple(session.session_id for session in plan.erased), {}  # just what was shown
        with app.progress() as progress:
            report = archive.erase(
                ids, **chosen, include_continuations=include_continuations, dry_run=dry_run, progress=progress
            )
    projects = {session.session_id: session.project for session in report.erased}
    if not dry_run:
        remove_leftovers(app.env, projects)
    report.warnings.extend(handoff_warnings(projects))
    app.emit(report)
    return 0
