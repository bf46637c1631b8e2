"""Registering Pond's MCP server in Claude Code and Codex. Each edit maps a file's text to its new text."""

import json
import re
import shutil
from collections.abc import Callable, Mapping, MutableMapping
from pathlib import Path
from typing import Any

import tomlkit
from attrs import frozen
from tomlkit.exceptions import TOMLKitError

from pond_cli.setup.launch import Launch
from pond_common.folders import expand_home

_NAME = "pond"


class ForeignEntry(Exception):
    """The client has a server named `pond` that is not a local `pond mcp`."""


@frozen(kw_only=True)
class Client:
    """`register` takes None for a missing file and for no launch, and raises `ValueError` if it cannot parse."""

    name: str
    title: str
    program: str
    root: Path
    mcp_file: Path
    register: Callable[[str | None, Launch | None], str | None]

    @property
    def skill_file(self) -> Path:
        return self.root / "skills" / _NAME / "SKILL.md"


def installed_clients(env: Mapping[str, str]) -> list[Client]:
    claude = expand_home(env.get("CLAUDE_CONFIG_DIR") or "~/.claude", env)
    codex = expand_home(env.get("CODEX_HOME") or "~/.codex", env)
    known = [
        Client(
            name="claude-code",
            title="Claude Code",
            program="claude",
            root=claude,
            mcp_file=(claude if env.get("CLAUDE_CONFIG_DIR") else claude.parent) / ".claude.json",
            register=_in_claude,
        ),
        Client(
            name="codex-cli",
            title="Codex",
            program="codex",
            root=codex,
            mcp_file=codex / "config.toml",
            register=_in_codex,
        ),
    ]
    return [c for c in known if c.root.is_dir() or c.mcp_file.exists() or shutil.which(c.program, path=env.get("PATH"))]


def _in_claude(text: str | None, launch: Launch | None) -> str | None:
    settings = json.loads(text) if text and text.strip() else {}
    if not isinstance(settings, dict):
        raise ValueError("expected a JSON object")
    if not _update(settings, "mcpServers", launch, {"type": "stdio"}, dict):
        return text
    if not settings:
        return None
    indent = re.match(r"\{\r?\n([ \t]+)", text or "")
    ending = "\n" if not text or text.endswith("\n") else ""
    return json.dumps(settings, indent=indent[1] if indent else 2, ensure_ascii=False) + ending


def _in_codex(text: str | None, launch: Launch | None) -> str | None:
    # Unless a server is required, Codex starts its first turn without waiting for the tools.
    defaults: dict[str, Any] = {"required": True, "startup_timeout_sec": 60}
    if launch and launch.credentials:
        defaults["env_vars"] = list(launch.credentials)
    try:
        settings = tomlkit.parse(text or "")
        if not _update(settings, "mcp_servers", launch, defaults, lambda: tomlkit.table(is_super_table=True)):
            return text
        changed = tomlkit.dumps(settings)
        tomlkit.parse(changed)
    except TOMLKitError as error:
        raise ValueError(str(error)) from error
    # The blank line that set the table apart goes with it.
    return (changed if launch else re.sub(r"(\r?\n)\s*\Z", r"\1", changed)) if changed.strip() else None


def _update(
    settings: MutableMapping[str, Any],
    key: str,
    launch: Launch | None,
    defaults: Mapping[str, Any],
    new_table: Callable[[], Any],
) -> bool:
    """Make Pond's entry run `launch`, or remove it, and say whether that changed anything."""
    servers = settings.get(key, {})
    if not isinstance(servers, Mapping):
        raise ValueError(f"{key} is not a table of servers")
    entry = servers.get(_NAME)
    if entry is not None and not _is_ours(entry):
        raise ForeignEntry
    if launch is None:
        if entry is not None:
            del settings[key][_NAME]
            if not settings[key]:
                del settings[key]
        return entry is not None
    wanted = _entry(launch, entry or {}, defaults)
    if entry is None:
        if key not in settings:
            settings[key] = new_table()
        settings[key][_NAME] = wanted
        return True
    stale = {name: value for name, value in wanted.items() if entry.get(name) != value}
    entry.update(stale)
    return bool(stale)


def _entry(launch: Launch, old: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """What the user added stays. Above all the flags after `mcp`: dropping a scope would widen it."""
    arguments = [str(argument) for argument in old.get("args", ["mcp"])]
    entry = {"command": launch.command[0], "args": [*launch.command[1:], *arguments[arguments.index("mcp") :]]}
    env = {**old.get("env", {}), **launch.env}
    return entry | {name: value for name, value in defaults.items() if name not in old} | ({"env": env} if env else {})


def _is_ours(entry: object) -> bool:
    if not isinstance(entry, Mapping) or not isinstance(arguments := entry.get("args"), list):
        return False
    is_pond = Path(str(entry.get("command"))).stem == "pond" or "pond_cli" in arguments
    return is_pond and "mcp" in arguments and isinstance(entry.get("env", {}), Mapping)
