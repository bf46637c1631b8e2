"""Setting Pond up, and taking it out again."""

import sys
from typing import TYPE_CHECKING

import click

from pond_cli.app import App
from pond_cli.commands.schedule import every_option
from pond_cli.hook import EVENTS, answer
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
@click.option("--skip-mcp", is_flag=True, help="Add no MCP server, plugin or skill.")
@click.option("--embeddings/--no-embeddings", default=None, help="Download a small model, to search by meaning too.")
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
    embeddings: bool | None,
    recall: bool | None,
    handoff: bool | None,
) -> int:
    """Archive your sessions, let your agents search them, and keep the archive current.

    Shows what it will change and asks first. The rest of each client's configuration stays as it is, and running it
    again is safe.
    """
    from pond_cli.plugins import commands
    from pond_cli.setup import stores
    from pond_cli.setup.catalog import unread_clients
    from pond_cli.setup.launch import Launch
    from pond_cli.setup.meaning import plan_meaning, plan_undoing
    from pond_cli.setup.plan import Plan, Setup, is_here, only_seem_here
    from pond_cli.setup.schedulers import Job
    from pond_core.plugins import Plugins, Registry

    assumed = stores.assume_last(app)
    launch, plugins = Launch.like(app) if undo else Launch.like(app).proven(app.env), Plugins()
    known = plugins.clients(app.env, launch)
    clients = [client for client in known if is_here(client, app.env)]
    plan, last = Plan(), Plan()  # the schedule starts last, so that the first sync is the one with a progress bar
    plan.problems += map(str, plugins.broken)
    if not (undo or skip_mcp or "mcp" in commands().found):
        plan.notes.append("The MCP server needs the pond-server package, which is not installed; see docs/install.md.")
        skip_mcp = True
    if assumed and not undo:
        plan.notes.append(f"This goes by {stores.spelled(assumed)}, as the last `pond init` did.")
    plan.records.append(lambda: stores.remember({} if undo else stores.choice_of(launch), app.env))
    hooks = {"recall": False if undo else recall, "handoff": False if undo else handoff}
    for client in clients:
        plan.connect(Setup(client, launch, app.env, assumed), None if skip_mcp else not undo, hooks)
    with plan.carrying_on():
        plan_undoing(plan, app) if undo else plan_meaning(plan, app, embeddings)
    if not no_schedule:
        last.unschedule(app.env) if undo else last.schedule(app.env, Job(launch, every))
    unread = [] if undo else unread_clients(app.env, Registry.installed().adapters)
    plan.notes += unread
    if not (clients or undo or unread):
        plan.notes.append("No client that Pond can connect is here. docs/mcp.md says how to connect another agent.")

    found, changes = {} if undo else _found(app, only_seem_here(known, app.env)), [*plan.changes, *last.changes]
    _show_plan(app, found, changes, undo or bool(unread and not found))
    go = not dry_run and (yes or not changes or _confirmed(app))
    made, synced = [], None
    if go:
        made += _apply(plan)
        synced = None if undo else _sync(app, plan)
        made += _apply(last)
    problems, notes = list(dict.fromkeys(plan.problems + last.problems)), list(dict.fromkeys(plan.notes + last.notes))
    troubled = bool(problems or (synced and synced.failed))
    if app.format == "json":
        listed = [{"summary": change.summary, "place": change.place} for change in (made if go else changes)]
        facts = {"found": found, "changes": listed, "applied": go, "sync": synced}
        app.print_json(facts | {"problems": problems, "notes": notes})
    else:
        _show_outcome(app, synced, notes, problems)
        agents = [] if skip_mcp else [client.title for client in clients]
        is_partial = troubled or bool(unread) or len(made) < len(changes)
        app.print(_last_word(go, undo, bool(made), is_partial, last.syncs, agents))
    return 1 if troubled or not (go or dry_run) else 0


@command(formats=(), examples=["pond skill > SKILL.md"])
def skill(app: App) -> None:
    """Print the skill that teaches an agent when and how to use Pond. `pond init` installs it."""
    from pond_cli.setup.steps import skill_text

    app.stdout.write(skill_text())


@command(formats=(), examples=["pond init --recall --handoff", "pond hook < event.json"])
@click.option("--client", metavar="NAME", help="The adapter of the client that calls. [default: told from the event]")
@click.option(
    "--event", type=click.Choice(list(EVENTS)), multiple=True, help="The event, if the client has another name for it."
)
@click.option("--field", metavar="USUAL:OWN", multiple=True, help="The client's name for a field of the event.")
@click.option("--reply", metavar="FIELD", help="The field of the answer that takes the text.")
@click.option("--summary", metavar="WORD", help="For NextPrompt, a word that each compaction adds to the transcript.")
def hook(app: App, **given: str | tuple[str, ...] | None) -> int:
    """Answer one of a client's hook events, read as JSON from standard input.

    UserPromptSubmit gets recall, PreCompact syncs the session and captures a handoff, and SessionStart after a
    compaction gets its brief. So does NextPrompt, for a client without that. The exit status is always 0, so that a
    prompt never fails.
    """
    listed = {name: [value] if isinstance(value, str) else value or () for name, value in given.items()}
    return answer([*app.settings, *(f"--{name}={value}" for name, values in listed.items() for value in values)])


def _found(app: App, absent: set[str]) -> dict[str, list[str]]:
    with app.archive(quiet=True) as archive:
        roots = {name: [str(p) for p in paths if p.exists()] for name, paths in archive.watched_roots().items()}
    return {name: paths for name, paths in roots.items() if paths and name not in absent}


def _show_plan(app: App, found: dict[str, list[str]], changes: list["Change"], changes_only: bool) -> None:
    show, style = app.note if app.format == "json" else app.print, app.style
    if not changes_only:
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
    for record in plan.records:
        with plan.carrying_on():
            record()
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
    return "Ready. No client was connected to the archive." if changed else "Everything was set up already."


def _short(app: App, text: str) -> str:
    home = app.env.get("HOME", "").rstrip("/")
    return text.replace(f"{home}/", "~/") if home else text
