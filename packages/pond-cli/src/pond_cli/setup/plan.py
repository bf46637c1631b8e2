"""What `pond init` will change. Working that out changes nothing."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from attrs import Factory, define, field, frozen

from pond_cli.setup import edits, hooks, schedulers
from pond_cli.setup.clients import Client, ForeignEntry, is_disabled
from pond_cli.setup.launch import Launch
from pond_cli.setup.skill import is_managed, skill_text
from pond_core import InvalidRequest, PondError
from pond_core.model.json import LOCAL


@frozen
class Change:
    summary: str
    place: str
    apply: Callable[[], object] = field(metadata=LOCAL)


@define
class Plan:
    """`problems` kept a change from being made, or from working.

    `notes` are only for the user to know. `syncs` is false if nothing will keep the archive current.
    """

    changes: list[Change] = Factory(list)
    problems: list[str] = Factory(list)
    notes: list[str] = Factory(list)
    syncs: bool = True

    @contextmanager
    def carrying_on(self) -> Iterator[None]:
        """One client's broken file does not stop the others."""
        try:
            yield
        except PondError as error:
            self.problems.append(error.message)
        except OSError as error:
            self.problems.append(f"{error.filename}: {error.strerror}")

    def connect(self, client: Client, launch: Launch | None) -> None:
        """Add the MCP server and the skill, or with no launch remove them."""
        verb = "Add {} to" if launch else "Remove {} from"
        with self.carrying_on():
            edit = partial(_registered, client, launch)
            try:
                self._edit(f"{verb.format('the MCP server')} {client.title}", client.mcp_file, edit)
                if launch and is_disabled(client):
                    self.problems.append(f"{client.title} will not start Pond: it is disabled in {client.mcp_file}")
            except ForeignEntry:
                self.notes.append(f"{client.mcp_file} has a `pond` server of your own, which was left as it is.")
        with self.carrying_on():
            if (old := edits.read(client.skill_file)) and not is_managed(old):
                self.notes.append(f"{client.skill_file} is your own, and was left as it is.")
            elif old != (new := skill_text() if launch else None):
                apply = partial(_install_skill, client.skill_file, new)
                self.changes.append(Change(f"{verb.format('the skill')} {client.title}", str(client.skill_file), apply))

    def hook(self, client: Client, launch: Launch, *, recall: bool | None, handoff: bool | None) -> None:
        """None leaves a hook as it is."""
        with self.carrying_on():
            present = hooks.installed(client)
            asked = {"recall": recall, "handoff": handoff}
            wanted = {name: name in present if choice is None else choice for name, choice in asked.items()}
            configure = partial(hooks.configure, client, launch.command, **wanted)
            if files := configure(dry_run=True):
                names = " and ".join(name for name, on in wanted.items() if on)
                summary = f"Hook {names} into {client.title}" if names else f"Remove the hooks from {client.title}"
                self.changes.append(Change(summary, ", ".join(map(str, files)), configure))
            for reason in hooks.switched_off(client) if any(wanted.values()) else ():
                self.problems.append(f"{client.title} will not run Pond's hooks: {reason}")
            if wanted["handoff"] and not find_spec("pond_baton"):
                self.problems.append(f"handoffs in {client.title} need the pond-baton package; see docs/install.md")

    def schedule(self, env: Mapping[str, str], job: schedulers.Job) -> None:
        try:
            scheduler = schedulers.choose(env)
        except PondError as error:
            self.notes.append(f"No schedule: {error.message}.")
            self.syncs = False
            return
        with self.carrying_on():
            if scheduler.installed() != scheduler.entry(job) or not scheduler.is_running():
                summary = f"Have {scheduler.name} sync {scheduler.pace(job)}"
                self.changes.append(Change(summary, scheduler.place, partial(scheduler.start, job)))
        if obstacles := scheduler.obstacles(job):
            self.notes += obstacles
            self.syncs = False

    def unschedule(self, env: Mapping[str, str]) -> None:
        with self.carrying_on():
            if scheduler := schedulers.in_use(env):
                self.changes.append(Change("Stop the schedule", scheduler.place, scheduler.stop))

    def _edit(self, summary: str, path: Path, edit: Callable[[str | None], str | None]) -> None:
        # The file is read again when the change is made: a running client may have written it meanwhile.
        if edit(old := edits.read(path)) != old:
            self.changes.append(Change(summary, str(path), lambda: edits.write_settings(path, edit(edits.read(path)))))


def _registered(client: Client, launch: Launch | None, text: str | None) -> str | None:
    try:
        return client.register(text, launch)
    except ValueError as error:
        raise InvalidRequest(f"{client.mcp_file} cannot be read ({error}), so it was left alone; mend it") from error


def _install_skill(path: Path, text: str | None) -> None:
    edits.write(path, text)
    with suppress(OSError):  # only folders that are left empty go
        path.parent.rmdir()
        path.parent.parent.rmdir()
