"""Adding `pond hook` to Claude Code's and Codex's settings, and taking it out again. All else in them is kept."""

import hashlib
import json
import re
import shlex
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import TOMLKitError

from pond_cli.hook import HANDOFF_SECONDS, RECALL_SECONDS
from pond_core import InvalidRequest

_FILES = {"claude-code": "settings.json", "codex-cli": "hooks.json"}
CLIENTS = tuple(_FILES)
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


def installed(client: str, root: Path) -> frozenset[str]:
    """Which of `recall` and `handoff` the client at `root` has."""
    hooks = _hooks(_settings(root / _FILES[client]))
    return frozenset(_EVENTS[at.event].feature for at in hooks if _is_ours(at.handler) and at.event in _EVENTS)


def configure(
    client: str, root: Path, command: Sequence[str], *, recall: bool, handoff: bool, dry_run: bool = False
) -> list[Path]:
    """Make Pond's hooks be just those asked for, and return the files that this changes.

    `command` starts Pond: the program, and then any global options.
    """
    path = root / _FILES[client]
    before, after = _settings(path), _settings(path)
    split = next((at for at, word in enumerate(command) if word.startswith("--")), len(command))
    line = shlex.join([*command[:split], "hook", "--client", client, *command[split:]])
    for name, event in _EVENTS.items():
        wanted = {"recall": recall, "handoff": handoff}[event.feature]
        _place(after, name, _group(event, line) if wanted else None)

    changes = {}
    if after != before:
        changes[path] = json.dumps(after, indent=2, ensure_ascii=False) + "\n" if after else ""
    if client == "codex-cli":
        changes |= _trust(root / "config.toml", path, before, after)
    for target, text in {} if dry_run else changes.items():
        _write(target, text)
    return list(changes)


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


def _trust(config: Path, hooks_file: Path, before: dict[str, Any], after: dict[str, Any]) -> dict[Path, str]:
    """Codex runs a hook only if its config holds the hook's hash, under a key made of the hook's position.

    Pond trusts its own hooks and no others. What the user decided about the others follows them if they move.
    """

    def key(hook: _Placed) -> str:
        return f"{hooks_file.parent.resolve() / hooks_file.name}:{_snake_case(hook.event)}:{hook.position}"

    try:
        document = tomlkit.parse(_read(config))
        stored = document.unwrap().get("hooks", {}).get("state", {})
        old, new = list(_hooks(before)), list(_hooks(after))
        wanted = {name: entry for name, entry in stored.items() if name not in map(key, old)}
        others = ([key(hook) for hook in hooks if not _is_ours(hook.handler)] for hooks in (old, new))
        wanted |= {now: stored[was] for was, now in zip(*others, strict=True) if was in stored}
        own = {key(hook): stored.get(key(hook), {}) for hook in old if _is_ours(hook.handler)}
        wanted |= {key(hook): own.get(key(hook), {}) | _approval(hook) for hook in new if _is_ours(hook.handler)}
    except (TOMLKitError, ValueError, TypeError, AttributeError) as error:
        raise InvalidRequest(f"{config} is not a config file that Pond can read ({error}): mend it first") from error
    if wanted == stored:
        return {}
    state = document.setdefault("hooks", tomlkit.table(True)).setdefault("state", tomlkit.table(True))
    for name in stored.keys() - wanted.keys():
        del state[name]
    state.update({name: entry for name, entry in wanted.items() if stored.get(name) != entry})
    return {config: tomlkit.dumps(document).rstrip("\n") + "\n"}


def _approval(hook: _Placed) -> dict[str, str]:
    identity = hook.group | {"event_name": _snake_case(hook.event), "hooks": [hook.handler | {"async": False}]}
    canonical = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return {"trusted_hash": "sha256:" + hashlib.sha256(canonical.encode()).hexdigest()}


def _snake_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "_", name).lower()


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig") if path.exists() else ""


def _write(path: Path, text: str) -> None:
    """Replace a file whole, through any link and with its mode kept. One left with nothing in it goes."""
    if not text.strip() and not path.is_symlink():
        path.unlink(missing_ok=True)
        return
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", dir=target.parent, suffix=".tmp", delete=False) as draft:
        draft.write(text or "{}\n")
    if target.exists():
        shutil.copymode(target, draft.name)
    Path(draft.name).replace(target)
