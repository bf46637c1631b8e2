"""Sessions, messages and parts as table rows, and back. A part's text is stored once, outside its JSON."""

from collections.abc import Mapping
from typing import Any

from pond_core.model.json import dump_json, load_json
from pond_core.model.parts import PART_TYPES, File, FileData, JsonObject, Part, Reasoning, Text, ToolCall, ToolResult
from pond_core.model.records import TOKEN_FIELDS, Message, Session
from pond_core.wire import to_json

Row = Mapping[str, Any]

SESSION_FIELDS = (
    *("source_agent", "project", "created_at", "updated_at", "title", "preview", "message_count", "git_branch"),
    *("repository", "host", "parent_session_id", "parent_message_id", "relation"),
)
_MESSAGE_FIELDS = (
    *("session_id", "role", "seq", "timestamp", "parent_id", "content", "model", "response_id", *TOKEN_FIELDS),
    *("copied_from", "compaction", "superseded", "replayed"),
)
MESSAGE_COLUMNS = ("message_id", *_MESSAGE_FIELDS, "options")
"""The columns that `message_from_row` reads; `options` may be left out."""
VARIANT_COLUMNS = ("type", "tool_name", "call_id", "is_failure", "text", "data")
"""The columns that `variant_data` reads."""
PART_COLUMNS = ("id", "ordinal", "provenance", *VARIANT_COLUMNS, "payload", "options")
"""The columns that `part_from_row` reads; `payload` and `options` may be left out."""


def session_row(session: Session) -> dict[str, Any]:
    row = {name: getattr(session, name) for name in SESSION_FIELDS}
    return row | {"session_id": session.id, "requires": list(session.requires), "options": dump_json(session.options)}


def session_from_row(row: Row) -> Session:
    fields = {name: row[name] for name in SESSION_FIELDS}
    return Session(id=row["session_id"], requires=tuple(row.get("requires") or ()), options=_options(row), **fields)


def message_from_row(row: Row) -> Message:
    """The message, without its parts."""
    return Message(id=row["message_id"], options=_options(row), **{name: row[name] for name in _MESSAGE_FIELDS})


def part_storage(part: Part) -> tuple[bytes | None, str | None]:
    """The `data` and `payload` columns of a part. Its `text` column is `part_text(part)`."""
    if isinstance(part, (Text, Reasoning)):
        return None, None
    if isinstance(part, ToolResult):
        return (None if part.result is None or type(part.result) is str else dump_json({"result": part.result})), None
    if isinstance(part, ToolCall):
        return dump_json({"params": part.params, "provider_executed": part.provider_executed}), None
    fields = {name: value for name, value in to_json(part).items() if name not in _COMMON}
    if isinstance(part, File) and part.data and (part.data.kind != "url" or part.data.value.startswith("data:")):
        return dump_json(fields | {"data": {"kind": part.data.kind}}), part.data.value
    return dump_json(fields), None


def variant_data(row: Row) -> JsonObject:
    """The fields of a part's type, without a file's payload."""
    kind = row["type"]
    if kind in ("text", "reasoning"):
        return {} if row["text"] is None else {"text": row["text"]}
    stored = load_json(row["data"]) if row["data"] else {}
    named = {
        name: value for name, value in (("call_id", row["call_id"]), ("name", row["tool_name"])) if value is not None
    }
    if kind == "tool_result":
        return named | {"is_failure": row["is_failure"], "result": stored.get("result", row["text"])}
    return named | stored


def part_from_row(row: Row) -> Part:
    fields = variant_data(row)
    if data := fields.get("data"):
        fields["data"] = FileData(data["kind"], data.get("value", row.get("payload") or ""))
    common = {name: row[name] for name in ("id", "ordinal", "provenance")}
    return PART_TYPES[row["type"]](**fields, **common, options=_options(row))


_COMMON = ("type", "id", "ordinal", "provenance", "options")


def _options(row: Row) -> JsonObject:
    options: JsonObject = load_json(row["options"]) if row.get("options") else {}
    return options
