"""Reading a page's query string."""

from collections.abc import Mapping
from typing import Any, TypeAlias

from pond_core import Archive, InvalidRequest

Query: TypeAlias = Mapping[str, str]

_FILTERS = {"project": "project", "client": "source_agent", "from": "from_date", "to": "to_date", "in": "session_id"}


def filters(query: Query) -> dict[str, Any]:
    """As the fields of `Filters`, whose own names serve too."""
    values = {field: query.get(name) or query.get(field) for name, field in _FILTERS.items()}
    given: dict[str, Any] = {field: value for field, value in values.items() if value}
    return given | ({"include_subagents": True} if query.get("subagents") else {})


def whole_number(query: Query, name: str, default: int) -> int:
    if not (text := query.get(name)):
        return default
    if not (text.isascii() and text.isdigit() and len(text) < 10 and int(text)):
        raise InvalidRequest(f"`{name}` must be a whole number from 1 up")
    return int(text)


def client_names(archive: Archive, query: Query) -> list[str]:
    """The choices of a filter by client."""
    names = {agent.source_agent for agent in archive.status().source_agents}
    return sorted(names | {query.get("client", "")} - {""})


def project_filter(project: str) -> str:
    """What finds this project and those below it, even if its name would mean something else as a filter.

    Without the slash, `/srv/app` would find `/srv/app-secret` too.
    """
    return f"{'lit:' * project.startswith(('.', 're:', 'lit:'))}{project.removesuffix('/')}/"
