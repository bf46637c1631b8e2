"""From the arguments of a route or a tool to core's requests, in the spellings that the Rust Pond took as well."""

from collections.abc import Mapping
from typing import Any, Literal, TypeAlias, TypeVar

from attrs import AttrsInstance, field, fields, frozen

from pond_core import (
    GetMessageRequest,
    GetSessionRequest,
    IngestRequest,
    InvalidRequest,
    ProjectMatch,
    RecallRequest,
    Scope,
    SearchRequest,
    SqlRequest,
    from_json,
)
from pond_server.failures import NamespaceUnknown, VersionUnsupported

Arguments: TypeAlias = Mapping[str, Any]
Request = TypeVar("Request", bound=AttrsInstance)

PROTOCOL_VERSION = 1
MAX_EVENTS = 1000
MAX_ROWS = 1000
MAX_RESULT_BYTES = 16 << 20
MAX_EXPORT_BYTES = 100 << 20
EXPORT_TYPES = {"ndjson": "application/x-ndjson", "csv": "text/csv", "parquet": "application/vnd.apache.parquet"}

_SQL = fields(SqlRequest)
_DEFAULT_ROWS = 100


@frozen(kw_only=True)
class SqlCall:
    """Run one SELECT, WITH or EXPLAIN over `sessions`, `messages` and `parts`.

    With `format`, the result is a file of every row, or of the first `limit`.
    """

    query: str
    format: Literal["text", "ndjson", "csv", "parquet"] = "text"
    limit: int | None = field(default=None, validator=_SQL.limit.validator)
    timeout_seconds: float = field(default=_SQL.timeout_seconds.default, validator=_SQL.timeout_seconds.validator)

    @property
    def request(self) -> SqlRequest:
        limit, room = self.limit, MAX_EXPORT_BYTES
        if self.format == "text":
            limit, room = min(limit or _DEFAULT_ROWS, MAX_ROWS), MAX_RESULT_BYTES
        return SqlRequest(self.query, limit=limit, timeout_seconds=self.timeout_seconds, max_bytes=room)


def open_envelope(body: Arguments) -> tuple[Scope | None, Arguments]:
    """Check what every HTTP request has, and give its scope and the rest."""
    rest = dict(body)
    version, namespace = rest.pop("protocol_version", None), rest.pop("namespace", None)
    if type(version) is not int:
        raise InvalidRequest(f"protocol_version must be given, as the number {PROTOCOL_VERSION}")
    if version != PROTOCOL_VERSION:
        raise VersionUnsupported(
            f"this server speaks protocol_version {PROTOCOL_VERSION}", supported=[PROTOCOL_VERSION]
        )
    if namespace not in (None, "local"):
        raise NamespaceUnknown("the only namespace is `local`")
    return scope(rest.pop("scope", None)), rest


def scope(value: object) -> Scope | None:
    try:
        return None if value is None else from_json(Scope, value)
    except InvalidRequest as error:
        raise InvalidRequest(f"scope: {error.message}") from None


def search(arguments: Arguments) -> SearchRequest:
    """Filters may stand beside the query, as a tool has them, or under `filters`."""
    flat = _given(arguments)
    if not isinstance(filters := flat.pop("filters", {}), dict):
        raise InvalidRequest("filters must be an object")
    if twice := sorted(flat.keys() & _given(filters).keys()):
        raise InvalidRequest(f"{twice[0]} is given both under filters and beside them; keep one")
    flat |= _given(filters)
    if "query" not in flat and "file" not in flat:
        raise InvalidRequest("query must be given, unless file is")
    if isinstance(flat.get("project"), dict):
        flat["project"] = from_json(ProjectMatch, flat["project"]).as_filter()
    return _within_bounds(SearchRequest, flat)


def recall(arguments: Arguments) -> RecallRequest:
    return _within_bounds(RecallRequest, _given(arguments))


def get_session(arguments: Arguments) -> GetSessionRequest:
    return _within_bounds(GetSessionRequest, _renamed(arguments, "session_id", "id"))


def get_message(arguments: Arguments) -> GetMessageRequest:
    return _within_bounds(GetMessageRequest, _renamed(arguments, "message_id", "id"))


def sql(arguments: Arguments) -> SqlCall:
    return _within_bounds(SqlCall, _renamed(arguments, "sql", "query"))


def ingest(arguments: Arguments) -> IngestRequest:
    events = arguments.get("events")
    if not isinstance(events, list) or len(arguments) > 1:
        raise InvalidRequest("ingest takes `events`, a list, and nothing else")
    if len(events) > MAX_EVENTS:
        raise InvalidRequest(f"a batch may hold {MAX_EVENTS:,} events at most; split it", max_events=MAX_EVENTS)
    return IngestRequest(events)


def _within_bounds(kind: type[Request], given: dict[str, Any]) -> Request:
    """Callers ask for everything with a large number. They get the most there is, and the reply says what is left."""
    for name, most in ((each.name, getattr(each.validator, "most", None)) for each in fields(kind)):
        if most is not None and type(given.get(name)) is int:
            given[name] = min(given[name], most)
    return from_json(kind, given)


def _given(arguments: Arguments) -> dict[str, Any]:
    """Models and generated clients send null for what they leave out."""
    return {name: value for name, value in arguments.items() if value is not None}


def _renamed(arguments: Arguments, alias: str, name: str) -> dict[str, Any]:
    given = _given(arguments)
    if alias in given and given.setdefault(name, given[alias]) != given.pop(alias):
        raise InvalidRequest(f"{name} and {alias} mean the same; give one")
    return given
