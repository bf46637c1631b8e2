"""What programs and scripts that were written for the Rust Pond rely on, and Pond would not otherwise have.

The server and the command line take these spellings and turn them into Pond's own. Nothing else knows of them.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pond_core.errors import InvalidRequest, PondError

PROTOCOL_VERSION = 1
NAMESPACE = "local"
ROUTE_ALIASES = {"/v1/x/sql": "/v1/sql"}
ARGUMENT_ALIASES = {"get_session": {"session_id": "id"}, "get_message": {"message_id": "id"}, "sql": {"sql": "query"}}
OWN_STORE = ("@", "local")
"""As a place of `pond copy`, these mean the configured store."""
IGNORED_SERVE_FLAG = "--bootstrap"
"""It switched an adapter on, and here every adapter is on from the start."""


class VersionUnsupported(PondError):
    code = "version_unsupported"


class NamespaceUnknown(PondError):
    code = "namespace_unknown"


class ProjectMatch(NamedTuple):
    """A project filter as an object, with one of its two fields."""

    contains: str | None = None
    regex: str | None = None

    def as_filter(self) -> str:
        """The same, as a value of `Filters.project`."""
        if {type(value) for value in self} != {str, type(None)}:
            raise InvalidRequest("filters.project takes either `contains` or `regex`, as a string")
        return f"lit:{self.contains}" if self.regex is None else f"re:{self.regex}"


def open_envelope(body: Mapping[str, Any]) -> dict[str, Any]:
    """Check the two fields that every HTTP request has, and give the rest."""
    rest = dict(body)
    version, namespace = rest.pop("protocol_version", None), rest.pop("namespace", None)
    if type(version) is not int:
        raise InvalidRequest(f"protocol_version must be given, as the number {PROTOCOL_VERSION}")
    if version != PROTOCOL_VERSION:
        raise VersionUnsupported(
            f"this server speaks protocol_version {PROTOCOL_VERSION}", supported=[PROTOCOL_VERSION]
        )
    if namespace not in (None, NAMESPACE):
        raise NamespaceUnknown(f"the only namespace is `{NAMESPACE}`")
    return rest


def respelled(operation: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """A route's or a tool's arguments, under the names of the request's fields."""
    given = without_nulls(arguments)
    for alias, name in ARGUMENT_ALIASES.get(operation, {}).items():
        if alias in given and given.setdefault(name, given[alias]) != given.pop(alias):
            raise InvalidRequest(f"{name} and {alias} mean the same; give one")
    return _with_filters(given) if operation == "search" else given


def without_nulls(fields: Mapping[str, Any]) -> dict[str, Any]:
    """A null is the same as a field left out: in a request, and in a row of a SQL reply."""
    return {name: value for name, value in fields.items() if value is not None}


def _with_filters(given: dict[str, Any]) -> dict[str, Any]:
    """A search's filters may stand under `filters`, and its project may be a `ProjectMatch`."""
    if not isinstance(filters := given.pop("filters", {}), dict):
        raise InvalidRequest("filters must be an object")
    if twice := sorted(given.keys() & without_nulls(filters).keys()):
        raise InvalidRequest(f"{twice[0]} is given both under filters and beside them; keep one")
    given |= without_nulls(filters)
    if isinstance(project := given.get("project"), dict):
        if unknown := sorted(project.keys() - ProjectMatch._fields):
            raise InvalidRequest(f"filters.project takes `contains` or `regex`, not {unknown[0]!r}")
        given["project"] = ProjectMatch(**project).as_filter()
    return given
