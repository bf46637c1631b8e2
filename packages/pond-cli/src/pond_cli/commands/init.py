"""Setting Pond up, and taking it out again."""

import sys
from importlib.util import find_spec
from typing import TYPE_CHECKING

import click

from pond_cli.app import App
from pond_cli.commands.schedule import every_option
from pond_cli.options import command

if TYPE_CHECKING:
    from pond_cli.setup.plan import Change, Plan
    from pond_core import SyncReport


@command(examples=["pond init", "pond init --yes --recall --handoff", "pond init --undo"])
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Show what would change, and stop.")
@click.option("--undo", is_flag=True, help="Remove all that init added. The archive stays.")
@click.option("--no-schedule", is_flag=True, help="Do not start the schedule.")
@every_option
@click.option("--skip-mcp", is_flag=True, help="Add neither the MCP server nor the skill.")
@click.option("--recall/--no-recall", default=None, help="Point the agent to past sessions at each prompt.")
@click.option("--handoff/--no-handoff", default=None, help="Carry a handoff across each compaction.")
def init(
    app: App,
    yes: bool,
    dry_run: bool,
    undo: bool,
    no_schedule: bool,
    every: int,
    skip_mcp: bool,
    recall: bool | None,
    handoff: bool | None,
) -> int:
    """Archive your sessions, let Claude Code and Codex search them, and keep the archive current.

    Shows what it will change and asks first. The rest of each client's configuration stays as it is, and running it
    again is safe.
    """
    from pond_cli.setup.clients import installed_clients
    from pond_cli.setup.launch import Launch
    from pond_cli.setup.plan import Plan
    from pond_cli.setup.schedulers import Job

    launch, clients = Launch.like(app), installed_clients(app.env)
    launch = launch if undo else launch.proven(app.env)
    plan, last = Plan(), Plan()  # the schedule starts last, so that the first sync is the one with a progress bar
    if not (undo or skip_mcp or find_spec("pond_server")):
        plan.notes.append("The MCP server needs the pond-server package, which is not installed; see docs/install.md.")
        skip_mcp = True
    for client in clients:
        if not skip_mcp:
            plan.connect(client, None if undo else launch)
        plan.hook(client, launch, recall=False if undo else recall, handoff=False if undo else handoff)
    if not no_schedule:
        last.unschedule(app.env) if undo else last.schedule(app.env, Job(launch, every))
    if not (clients or undo):
        plan.notes.append("Neither Claude Code nor Codex is here. docs/mcp.md says how to connect another agent.")

    found, changes = {} if undo else _found(app), [*plan.changes, *last.changes]
    _show_plan(app, found, changes, undo)
    go = not dry_run and (yes or not changes or _confirmed(app))
    made, synced = [], None
    if go:
        made += _apply(plan)
        synced = None if undo else _sync(app, plan)
        made += _apply(last)
    problems, notes = plan.problems + last.problems, plan.notes + last.notes
    troubled = bool(problems or (synced and synced.failed))
    if app.format == "json":
        facts = {"found": found, "changes": made if go else changes, "applied": go, "sync": synced}
        app.print_json(facts | {"problems": problems, "notes": notes})
    else:
        _show_outcome(app, synced, notes, problems)
        agents = [] if skip_mcp else [client.title for client in clients]
        app.print(_last_word(go, undo, bool(made), troubled, last.syncs, agents))
    return 1 if troubled or not (go or dry_run) else 0


def _found(app: App) -> dict[str, list[str]]:
    with app.archive(quiet=True) as archive:
        roots = {name: [str(p) for p in paths if p.exists()] for name, paths in archive.watched_roots().items()}
    return {name: paths for name, paths in roots.items() if paths}


def _show_plan(app: App, found: dict[str, list[str]], changes: list["Change"], undo: bool) -> None:
    show, style = app.note if app.format == "json" else app.print, app.style
    if not undo:
        show(style.strong("Sessions to archive:") if found else "No client has sessions here yet.")
        width = max(map(len, found), default=0)
        for name, paths in found.items():
            show(f"  {name:{width}}  {style.faint(_short(app, ', '.join(paths)))}")
    if changes:
        show(style.strong("Changes:"))
        width = max(len(change.summary) for change in changes)
        for change in changes:
            show(f"  {change.summary:{width}}  {style.faint(_short(app, change.place))}")
    app.stdout.flush()


def _confirmed(app: App) -> bool:
    if not sys.stdin.isatty():
        raise click.UsageError("There is no terminal to ask on, so nothing was changed. Add --yes to go ahead.")
    return click.confirm("Go ahead?", default=True, err=True)


def _apply(plan: "Plan") -> list["Change"]:
    made = []
    for change in plan.changes:
        with plan.carrying_on():
            change.apply()
            made.append(change)
    return made


def _sync(app: App, plan: "Plan") -> "SyncReport | None":
    with plan.carrying_on(), app.archive(create=True) as archive, app.progress() as progress:
        return archive.sync(embed=False, progress=progress)
    return None


def _show_outcome(app: App, synced: "SyncReport | None", notes: list[str], problems: list[str]) -> None:
    if synced:
        app.print("\n" + synced.render(app.style))
    for note in notes:
        app.print(_short(app, note))
    for problem in problems:
        app.print(f"{app.style.warning('Not done:')} {problem}")


def _last_word(went: bool, undo: bool, changed: bool, troubled: bool, syncs: bool, agents: list[str]) -> str:
    if not went:
        return "Nothing was changed."
    if troubled:
        return "The rest is done. Run this again when that is mended."
    if undo:
        return f"{'Undone' if changed else 'There is nothing to undo'}. The archive is as it was."
    if not syncs:
        return "The rest is done, but nothing keeps the archive current, and clients delete old sessions."
    if changed and agents:
        return f'Ready. In a new session of {" or ".join(agents)}, ask: "How did we fix this before?"'
    return "Ready." if changed else "Everything was set up already."


def _short(app: App, text: str) -> str:
    home = app.env.get("HOME", "").rstrip("/")
    return text.replace(f"{home}/", "~/") if home else text
