"""Adding `pond hook` to Claude Code's and Codex's settings, and taking it out again. All else in them is kept."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from pond_cli.hook import HANDOFF_SECONDS, RECALL_SECONDS
from pond_cli.setup import edits
from pond_cli.setup.clients import Client
from pond_core import InvalidRequest

_FILES = {"claude-code": "settings.json", "codex-cli": "hooks.json"}
_OURS = re.compile(r"pond\S* hook --client (?:claude-code|codex-cli)\b")


class _Event(NamedTuple):
    """The client's timeout is longer than the hook's own, so that the hook is the one to give up, and quietly."""

    feature: str
    timeout: int
    matcher: str | None = None


_EVENTS = {
    "UserPromptSubmit": _Event("recall", RECALL_SECONDS + 5),
    "PreCompact": _Event("handoff", HANDOFF_SECONDS + 10),
    "SessionStart": _Event("handoff", HANDOFF_SECONDS + 10, "compact"),
}


def installed(client: Client) -> frozenset[str]:
    """Which of `recall` and `handoff` the client has."""
    hooks = _hooks(_settings(client.root / _FILES[client.name]))
    return frozenset(_EVENTS[at.event].feature for at in hooks if _is_ours(at.handler) and at.event in _EVENTS)


def configure(
    client: Client, command: Sequence[str], *, recall: bool, handoff: bool, dry_run: bool = False
) -> list[Path]:
    """Make Pond's hooks be just those asked for, and return the files that this changes.

    `command` starts Pond: the program, and then any global options.
    """
    path = client.root / _FILES[client.name]
    before, after = _settings(path), _settings(path)
    split = next((at for at, word in enumerate(command) if word.startswith("--")), len(command))
    # Status 2 would block the prompt or the compaction, and it is what Python and sh give for a missing script.
    # With 1, the client says that the hook failed, ignores what it printed, and goes on.
    line = shlex.join([*command[:split], "hook", "--client", client.name, *command[split:]]) + " || exit 1"
    for name, event in _EVENTS.items():
        wanted = {"recall": recall, "handoff": handoff}[event.feature]
        _place(after, name, _group(event, line) if wanted else None)

    changes: dict[Path, str | None] = {}
    if after != before:
        changes[path] = json.dumps(after, indent=2, ensure_ascii=False) + "\n" if after else None
    if client.name == "codex-cli":
        changes |= _trust(client, before, after)
    for target, text in {} if dry_run else changes.items():
        edits.write_settings(target, text)
    return list(changes)


def switched_off(client: Client) -> Iterator[str]:
    """The client's own settings that keep Pond's hooks from running."""
    path = client.root / _FILES[client.name]
    settings = _settings(path)
    if client.name == "claude-code":
        if settings.get("disableAllHooks"):
            yield f"`disableAllHooks` is set in {path}"
        return
    config = _config(client).unwrap()
    for name in ("hooks", "codex_hooks"):
        if config.get("features", {}).get(name) is False:
            yield f"`features.{name}` is false in {client.mcp_file}"
    state = config.get("hooks", {}).get("state", {})
    for hook in _hooks(settings):
        entries = (state.get(_key(root, hook), {}) for root in client.root_names)
        if _is_ours(hook.handler) and any(entry.get("enabled") is False for entry in entries):
            yield f"its {hook.event} hook is disabled under `hooks.state` in {client.mcp_file}"


class _Placed(NamedTuple):
    event: str
    position: str
    group: dict[str, Any]
    handler: Any


def _hooks(settings: dict[str, Any]) -> Iterator[_Placed]:
    for event, groups in settings.get("hooks", {}).items():
        for outer, group in enumerate(groups):
            for inner, handler in enumerate(group.get("hooks", ())):
                yield _Placed(event, f"{outer}:{inner}", group, handler)


def _is_ours(handler: Any) -> bool:
    return isinstance(handler, dict) and bool(_OURS.search(str(handler.get("command"))))


def _group(event: _Event, line: str) -> dict[str, Any]:
    matcher = {"matcher": event.matcher} if event.matcher else {}
    return {**matcher, "hooks": [{"type": "command", "command": line, "timeout": event.timeout}]}


def _place(settings: dict[str, Any], event: str, ours: dict[str, Any] | None) -> None:
    groups = settings.get("hooks", {}).get(event, [])
    count = sum(_is_ours(handler) for group in groups for handler in group.get("hooks", ()))
    if (count == 1 and ours in groups) if ours else not count:
        return
    kept = []
    for group in groups:
        others = [handler for handler in group.get("hooks", ()) if not _is_ours(handler)]
        if others or not group.get("hooks"):
            kept.append(group | {"hooks": others} if others else group)
    events = settings.setdefault("hooks", {})
    events[event] = [*kept, ours] if ours else kept
    if not events[event]:
        del events[event]
    if not events:
        del settings["hooks"]


def _settings(path: Path) -> dict[str, Any]:
    try:
        settings: dict[str, Any] = json.loads(_read(path).strip() or "{}")
        list(_hooks(settings))
    except (ValueError, TypeError, AttributeError) as error:
        raise InvalidRequest(f"{path} is not a settings file that Pond can read ({error}): mend it first") from error
    return settings


def _config(client: Client) -> tomlkit.TOMLDocument:
    try:
        document = tomlkit.parse(_read(client.mcp_file))
        dict(document.get("features", {}))
        list(map(dict, document.get("hooks", {}).get("state", {}).values()))
    except (TOMLKitError, ValueError, TypeError, AttributeError) as error:
        message = f"{client.mcp_file} is not a config file that Pond can read ({error}): mend it first"
        raise InvalidRequest(message) from error
    return document


def _key(root: Path, hook: _Placed) -> str:
    return f"{root / _FILES['codex-cli']}:{_snake_case(hook.event)}:{hook.position}"


def _trust(client: Client, before: dict[str, Any], after: dict[str, Any]) -> dict[Path, str | None]:
    """Codex runs a hook only if its config holds the hook's hash, under a key made of the hook's file and position.

    Pond trusts its own hooks and no others. What the user decided about the others follows them if they move.
    """
    document = _config(client)
    stored = document.unwrap().get("hooks", {}).get("state", {})
    wanted, old, new = dict(stored), list(_hooks(before)), list(_hooks(after))
    for root in client.root_names:
        was = [(hook, wanted.pop(_key(root, hook), None)) for hook in old]
        others = (entry for hook, entry in was if not _is_ours(hook.handler))
        own = {hook.event: entry for hook, entry in was if entry and _is_ours(hook.handler)}
        for hook in new:
            entry = own.get(hook.event, {}) | _approval(hook) if _is_ours(hook.handler) else next(others)
            if entry is not None:
                wanted[_key(root, hook)] = entry
    if wanted == stored:
        return {}
    state = document.setdefault("hooks", tomlkit.table(True)).setdefault("state", tomlkit.table(True))
    for name in stored.keys() - wanted.keys():
        del state[name]
    state.update({name: entry for name, entry in wanted.items() if stored.get(name) != entry})
    text = tomlkit.dumps(document)
    return {client.mcp_file: text.rstrip("\n") + "\n" if text.strip() else None}


def _approval(hook: _Placed) -> dict[str, str]:
    identity = hook.group | {"event_name": _snake_case(hook.event), "hooks": [hook.handler | {"async": False}]}
    canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return {"trusted_hash": "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()}


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()


def _read(path: Path) -> str:
    return (edits.read(path) or "").removeprefix("\ufeff")
