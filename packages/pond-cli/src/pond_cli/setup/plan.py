"""What `pond init` will change. Working that out changes nothing."""

import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from attrs import Factory, define

from pond_cli.plugins import commands
from pond_cli.setup import edits, schedulers
from pond_cli.setup.draft import SYNTAXES, Draft
from pond_cli.setup.steps import UsersOwn, drafted
from pond_core import PondError
from pond_core.connect import Client, Launch, McpServer


class Change(NamedTuple):
    summary: str
    place: str
    apply: Callable[[], object]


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
        except UsersOwn as note:
            self.notes.append(str(note))

    def connect(self, client: Client, launch: Launch, wanted: bool | None, hooks: Mapping[str, bool | None]) -> None:
        """`hooks` has the choices for "recall" and "handoff", and `wanted` that for the rest. None changes nothing."""
        for part, steps in client.parts.items():
            choice = hooks if part == "hooks" else hooks.get(part, wanted)
            if choice is not None:
                with self.carrying_on():
                    self._add(client, part, partial(drafted, client.name, steps, launch, choice))

    def _add(self, client: Client, part: str, make: Callable[[], Draft]) -> None:
        draft, title = make(), client.title
        if draft.changed:
            names = " and ".join(name for name, on in draft.hooks.items() if on)
            adding = f"Hook {names} into {title}" if names else f"Add the {part} to {title}"
            summary = adding if draft.wanted else f"Remove the {part} from {title}"
            # The files are read again when the change is made: a running client may have written them meanwhile.
            self.changes.append(Change(summary, ", ".join(map(str, draft.changed)), lambda: _save(make(), client.root)))
        refusal = "start Pond" if part == "MCP server" else f"run Pond's {part}"
        self.problems += [f"{title} will not {refusal}: {reason}" for reason in dict.fromkeys(draft.obstacles)]
        if draft.hooks.get("handoff", part == "handoff" and draft.wanted) and "handoff" not in commands().found:
            self.problems.append(f"handoffs in {title} need the pond-baton package; see docs/install.md")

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


def is_here(client: Client, env: Mapping[str, str]) -> bool:
    has_servers = any(isinstance(step, McpServer) and step.file.exists() for step in client.steps)
    return has_servers or client.root.is_dir() or bool(shutil.which(client.program, path=env.get("PATH")))


def _save(draft: Draft, root: Path) -> None:
    for file, text in draft.changed.items():
        # Removing a link to settings would leave the old ones at its end.
        if not text and file.is_symlink() and file.suffix in SYNTAXES:
            edits.write(file, "{}\n" if file.suffix == ".json" else "")
            continue
        edits.write(file, text or None)
        with suppress(OSError):  # only folders that are left empty go
            for folder in takewhile(lambda folder: root in folder.parents, file.parents):
                folder.rmdir()
