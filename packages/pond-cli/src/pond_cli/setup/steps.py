"""Carrying out on a draft the steps that a client's adapter states."""

import json
import shlex
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

from tomlkit.exceptions import TOMLKitError

from pond_cli.hook import EVENTS
from pond_cli.setup.draft import Draft
from pond_core import InvalidRequest, PondError
from pond_core.connect import MARK, Edit, Entry, Hooks, Launch, McpServer, OwnFile, Step, Switch, listed_hooks


class UsersOwn(Exception):
    """The user has something of their own where Pond's would go."""


def skill_text() -> str:
    return files("pond_cli.setup").joinpath("SKILL.md").read_text(encoding="utf-8")


def drafted(client: str, steps: Sequence[Step], launch: Launch, wanted: bool | Mapping[str, bool | None]) -> Draft:
    """For hooks, `wanted` has a choice for "recall" and one for "handoff". None leaves that hook as it is."""
    draft = Draft(wanted is True)
    for step in steps:
        try:
            match step:
                case McpServer():
                    _server(draft, step, launch)
                case Hooks():
                    _hooks(draft, step, _hook_line(client, launch), wanted if isinstance(wanted, Mapping) else {})
                case OwnFile(file, text):
                    if (old := draft.text(file)) and MARK not in old:
                        raise UsersOwn(f"{file} is your own, and was left as it is.")
                    draft.write(file, (text or skill_text()) if draft.wanted else "")
                case Entry():
                    _entry(draft, step)
                case Switch(file, key, off):
                    if draft.wanted and draft.get(file, key) == off:
                        draft.obstacles.append(f"`{'.'.join(key)}` is {json.dumps(off)} in {file}")
                case Edit(file, change):
                    change(draft, file)
                case _:
                    raise PondError(f"the plugin for {client} gave {step!r}, which is no step")
        except (ValueError, TypeError, AttributeError, TOMLKitError) as error:
            if isinstance(step, Edit) and not step.file.exists():
                raise PondError(f"the plugin for {client} failed at {step.file}: {error!r}") from error
            raise InvalidRequest(f"{step.file} cannot be read ({error}), so it was left alone; mend it") from error
        except (UsersOwn, PondError, OSError):
            raise
        except Exception as error:
            raise PondError(f"the plugin for {client} failed at {step.file}: {error!r}") from error
    return draft


def _server(draft: Draft, step: McpServer, launch: Launch) -> None:
    """What the user added stays. Above all the flags after `mcp`: dropping a scope would widen it."""
    old = draft.get(step.file, step.key)
    words = ["pond", "mcp"] if old is None else _words(old, step)
    if not (words and (Path(words[0]).stem == "pond" or "pond_cli" in words) and "mcp" in words[1:]):
        raise UsersOwn(f"{step.file} has a `{step.key[-1]}` server of your own, which was left as it is.")
    if not draft.wanted:
        return draft.put(step.file, step.key, None)
    line = [*launch.command, *words[words.index("mcp") :]]
    fields: dict[str, Any] = {"command": line[0], step.args: line[1:]} if step.args else {"command": line}
    fields |= {name: value for name, value in step.defaults.items() if name not in (old or {})}
    if env := (old or {}).get(step.env, {}) | launch.env:
        fields[step.env] = env
    for name, value in (fields | dict.fromkeys(step.without)).items():
        draft.put(step.file, (*step.key, name), value)


def _words(entry: object, step: McpServer) -> list[str]:
    """The command line of a local server's entry."""
    if not isinstance(entry, Mapping) or not isinstance(entry.get(step.env, {}), Mapping):
        return []
    first, rest = ([entry.get("command")], entry.get(step.args)) if step.args else ([], entry.get("command"))
    return [str(word) for word in (*first, *rest)] if isinstance(rest, list) else []


def _entry(draft: Draft, step: Entry) -> None:
    if not step.listed:
        return draft.put(step.file, step.key, step.value if draft.wanted else None)
    if not isinstance(items := draft.get(step.file, step.key, []), list):
        raise ValueError(f"{'.'.join(step.key)} is not a list")
    if (step.value in items) != draft.wanted:
        items = [*items, step.value] if draft.wanted else [item for item in items if item != step.value]
        draft.put(step.file, step.key, items or None)


def _hook_line(client: str, launch: Launch) -> str:
    command = launch.command
    split = next((at for at, word in enumerate(command) if word.startswith("--")), len(command))
    return shlex.join([*command[:split], "hook", "--client", client, *command[split:]])


def _hooks(draft: Draft, step: Hooks, line: str, asked: Mapping[str, bool | None]) -> None:
    events = draft.get(step.file, ("hooks",), {})
    ours = [hook.event for hook in listed_hooks(events) if hook.is_ponds]
    names = {usual: name for usual in EVENTS if (name := step.events.get(usual, usual))}
    present = {EVENTS[usual].feature for usual, name in names.items() if name in ours}
    for usual, name in names.items():
        event, groups = EVENTS[usual], events.get(name, [])
        choice = asked.get(event.feature)
        wanted = draft.hooks[event.feature] = event.feature in present if choice is None else choice
        # Status 2 would block the prompt or the compaction, and it is what Python and sh give for a missing script.
        # With 1, the client says that the hook failed, ignores what it printed, and goes on.
        command = f"{line}{'' if name == usual else f' --event {usual}'} || exit 1"
        handler = {"type": "command", "command": command, "timeout": event.timeout * step.second}
        group = ({"matcher": event.matcher} if event.matcher else {}) | {"hooks": [handler]}
        if ours.count(name) != wanted or (wanted and group not in groups):
            kept = [each for each in map(_without_ours, groups) if each is not None]
            draft.put(step.file, ("hooks", name), [*kept, group] if wanted else kept or None)
    draft.wanted = any(draft.hooks.values())


def _without_ours(group: dict[str, Any]) -> dict[str, Any] | None:
    others = [hook.handler for hook in listed_hooks({"": [group]}) if not hook.is_ponds]
    return group | {"hooks": others} if others else None if group.get("hooks") else group
