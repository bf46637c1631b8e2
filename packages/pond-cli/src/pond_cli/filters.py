"""The filter options that `sessions`, `search` and `usage` share."""

from collections.abc import Callable, Mapping
from typing import Any

import click

from pond_cli.app import App
from pond_cli.options import Function, complete_adapter

_OPTIONS: dict[str, dict[str, Any]] = {
    "--project": {"metavar": "TEXT", "help": "Part of the project's path, re:REGEX, or . for this repository."},
    "--source-agent": {
        "metavar": "NAME",
        "shell_complete": complete_adapter,
        "help": "Only this client, such as claude or codex.",
    },
    "--session-id": {"metavar": "ID", "help": "Only this session."},
    "--from-date": {"metavar": "YYYY-MM-DD", "help": "From this day on."},
    "--to-date": {"metavar": "YYYY-MM-DD", "help": "Up to and including this day."},
    "--timezone": {"metavar": "NAME", "help": "Take days from this zone, such as UTC, instead of yours."},
    "--include-subagents": {"is_flag": True, "help": "Take in the sessions of subagents too."},
    "--exclude-session": {"metavar": "ID", "help": "Leave out this session and its subagents."},
}


def filter_options(*, without: tuple[str, ...] = ()) -> Callable[[Function], Function]:
    """Add the options. The command takes them as `**filters`, and passes `**resolved(app, filters)` to the archive."""

    def add(function: Function) -> Function:
        for flag, traits in reversed(_OPTIONS.items()):
            if flag not in without:
                function = click.option(flag, **traits)(function)
        return function

    return add


def resolved(app: App, filters: Mapping[str, Any]) -> dict[str, Any]:
    """The options as a request's fields. `.` is resolved here, as a server may be running the command for a client."""
    project = (filters.get("project") or "").strip()
    if project.replace("\\", "/").partition("/")[0] not in (".", ".."):
        return dict(filters)
    from pond_core import Repository

    folder = app.cwd / project
    repository = Repository.around(folder) if folder == app.cwd else Repository((str(folder.resolve()),))
    return {**filters, "project": None, "repository": repository}
