"""One session's rows, whether they came from the database or from an export."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import attrs

from pond_core.adapters import (
    Json,
    JsonObject,
    Problem,
    as_list,
    as_object,
    json_hash,
    json_lines,
    load_json,
    unpack_json,
)

SESSIONS, MESSAGES, USAGE = "sessions", "messages", "session_model_usage"

_PART_LIST = "\0json:"
_JSON_COLUMNS = ("tool_calls", "reasoning_details", "codex_reasoning_items", "codex_message_items")


class Likeness(NamedTuple):
    role: str
    digest: int


@attrs.define
class SessionRows:
    session: JsonObject = attrs.Factory(dict)
    messages: list[JsonObject] = attrs.Factory(list)
    usage: list[JsonObject] = attrs.Factory(list)
    problems: list[Problem] = attrs.Factory(list)

    @classmethod
    def load(cls, lines: Iterable[bytes]) -> Self:
        """Read what `dump` wrote, or one line of an export."""
        rows = cls()
        for number, line in enumerate(lines, 1):
            try:
                if line.strip():
                    rows._add(load_json(line))
            except ValueError as error:
                rows.problems.append(Problem(f"not a Hermes record: {error}", number))
        return rows

    def dump(self) -> bytes:
        """A line for each row. Those that change on every turn come last, so that revisions share their start."""
        tables = {MESSAGES: self.messages, USAGE: self.usage, SESSIONS: [self.session]}
        return json_lines({table: row} for table, rows in tables.items() for row in rows if row)

    def _add(self, record: Json) -> None:
        match record:
            case {"id": str(), "messages": list(messages)}:
                self.messages += [row if isinstance(row, dict) else {"value": row} for row in messages]
                self.session = {name: value for name, value in record.items() if name != MESSAGES}
            case {"messages": dict(row)}:
                self.messages.append(row)
            case {"session_model_usage": dict(row)}:
                self.usage.append(row)
            case {"sessions": dict(row)}:
                self.session = row
            case _:
                raise ValueError("it is neither a row nor an exported session")


def decoded(row: JsonObject) -> JsonObject:
    """A message row as Hermes holds it in memory: JSON is no longer text, and null columns are absent."""
    values = {name: value for name, value in row.items() if value is not None}
    values |= {name: unpack_json(values[name]) for name in _JSON_COLUMNS if name in values}
    if isinstance(content := values.get("content"), str) and content.startswith(_PART_LIST):
        parts = unpack_json(content.removeprefix(_PART_LIST))
        values["content"] = content if isinstance(parts, str) else parts
    return values


def is_rewound(row: JsonObject) -> bool:
    return row.get("active") == 0 and not row.get("compacted")


def likeness(row: JsonObject) -> Likeness:
    """Equal for a decoded row and the copies that Hermes makes, in which it may shorten arguments and tool output."""
    calls = [as_object(call).get("id") for call in as_list(row.get("tool_calls"))]
    said = None if row.get("tool_call_id") else row.get("content")
    return Likeness(str(row.get("role")), digest(row.get("tool_call_id"), calls, _trimmed(said)))


def row_hash(row: JsonObject) -> int:
    """What stays of a decoded row when Hermes flags it, imports it, or deletes it and inserts it under a new number."""
    time = row.get("timestamp")
    said = (row.get("role"), _trimmed(row.get("content")), row.get("tool_calls") or None, row.get("tool_call_id"))
    return digest(float(time) if type(time) is int else time, *said)


def digest(*values: Json) -> int:
    return json_hash(values)


def _trimmed(content: Json) -> Json:
    """Hermes strips a text when it loads it."""
    return (content.strip() if isinstance(content, str) else content) or None
