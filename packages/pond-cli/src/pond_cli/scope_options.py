"""The flags that say which part of the archive an agent or a token may see."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from pond_cli.app import App
from pond_cli.options import Function

if TYPE_CHECKING:
    from pond_core import Scope

_FLAGS = (
    ("--source-agent", "source_agents", "NAME", "Only this client, with its subagents."),
    ("--project-prefix", "project_prefixes", "PREFIX", "Only projects at or below this; `.` is this repository."),
    ("--project", "projects", "PROJECT", "Only exactly this project; `.` is this repository."),
)


def scope_options(function: Function) -> Function:
    """The function takes `**limits`, and passes them to `chosen_scope`."""
    for flag, name, metavar, summary in _FLAGS:
        function = click.option(flag, name, metavar=metavar, multiple=True, help=f"{summary} Repeatable.")(function)
    return function


def chosen_scope(
    app: App, projects: Sequence[str], project_prefixes: Sequence[str], source_agents: Sequence[str]
) -> "Scope":
    from pond_core import Repository, Scope

    here = Repository.around(app.cwd).folders if "." in (*projects, *project_prefixes) else ()
    return Scope(
        projects=[project for project in projects if project != "."],
        project_prefixes=[*(prefix for prefix in project_prefixes if prefix != "."), *here],
        source_agents=source_agents,
    )
