"""Registering Pond's MCP server in Claude Code and Codex. Each edit maps a file's text to its new text."""

import json
import os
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
_GRACE = "mcp_optional_startup_grace_ms"
_GRACE_LINE = f"{_GRACE} = 10000  # added by `pond init`"


class ForeignEntry(Exception):
    """The client has a server named `pond` that is not a local `pond mcp`."""


@frozen(kw_only=True)
class Client:
    """`register` takes None for a missing file and for no launch, and raises `ValueError` if it cannot parse.

    `root_names` holds every path by which the client may come to know `root`.
    """

    name: str
    title: str
    program: str
    root: Path
    root_names: tuple[Path, ...]
    mcp_file: Path
    register: Callable[[str | None, Launch | None], str | None]

    @property
    def skill_file(self) -> Path:
        return self.root / "skills" / _NAME / "SKILL.md"


def installed_clients(env: Mapping[str, str]) -> list[Client]:
    claude = _folder(env.get("CLAUDE_CONFIG_DIR") or "~/.claude", env)
    codex = _folder(env.get("CODEX_HOME") or "~/.codex", env)
    # Codex follows the links to its folder only if CODEX_HOME is set, which one shell may do and the next may not.
    usual, real = _folder("~/.codex", env), Path(os.path.realpath(codex))
    known = [
        Client(
            name="claude-code",
            title="Claude Code",
            program="claude",
            root=claude,
            root_names=(claude,),
            mcp_file=(claude if env.get("CLAUDE_CONFIG_DIR") else claude.parent) / ".claude.json",
            register=_in_claude,
        ),
        Client(
            name="codex-cli",
            title="Codex",
            program="codex",
            root=codex,
            root_names=(real, usual) if usual != real == Path(os.path.realpath(usual)) else (real,),
            mcp_file=codex / "config.toml",
            register=_in_codex,
        ),
    ]
    return [c for c in known if c.root.is_dir() or c.mcp_file.exists() or shutil.which(c.program, path=env.get("PATH"))]


def is_disabled(client: Client) -> bool:
    """Whether the user has switched Pond's entry off. Only Codex has such a switch."""
    if client.name != "codex-cli" or not client.mcp_file.exists():
        return False
    servers = tomlkit.parse(client.mcp_file.read_bytes()).unwrap().get("mcp_servers", {})
    return servers.get(_NAME, {}).get("enabled") is False


def _folder(path: str, env: Mapping[str, str]) -> Path:
    return Path(os.path.normpath(expand_home(path, env).absolute()))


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
    defaults: dict[str, Any] = {"startup_timeout_sec": 60}
    if launch and launch.credentials:
        defaults["env_vars"] = list(launch.credentials)
    try:
        settings = tomlkit.parse(text or "")
        stale = _update(settings, "mcp_servers", launch, defaults, lambda: tomlkit.table(is_super_table=True))
        # Codex does not start at all when a required server fails.
        if launch and settings.unwrap()["mcp_servers"][_NAME].get("required"):
            del settings["mcp_servers"][_NAME]["required"]
            stale = True
        changed = tomlkit.dumps(settings) if stale else text or ""
        # Any other server is left out of the first turn unless it is up within a second, which Python may not be.
        if launch and _GRACE not in settings:
            line = _GRACE_LINE + ("\r\n" if "\r\n" in changed else "\n")
            changed = re.sub(r"\A(#:schema .*\n)?", rf"\1{line}", changed, count=1)  # editors want that line first
        elif not launch:
            changed = re.sub(rf"(?m)^{re.escape(_GRACE_LINE)}\r?\n", "", changed)
        tomlkit.parse(changed)
    except TOMLKitError as error:
        raise ValueError(str(error)) from error
    if changed == (text or ""):
        return text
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
