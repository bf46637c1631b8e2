"""Sessions and messages as a masked caller may see them. For any other caller they pass through untouched."""

from attrs import evolve

from pond_core.context import Context
from pond_core.model.parts import (
    File,
    FileData,
    Json,
    Part,
    Reasoning,
    Text,
    ToolApprovalResponse,
    ToolCall,
    ToolResult,
)
from pond_core.model.records import Message, Session

_ARCHIVED_TEXT: dict[type[Part], tuple[str, ...]] = {
    Text: ("text",),
    Reasoning: ("text",),
    File: ("file_name",),
    ToolCall: ("params",),
    ToolResult: ("result",),
    ToolApprovalResponse: ("reason",),
}


def masked_value(context: Context, value: Json) -> Json:
    if not context.masked:
        return value
    from pond_common.secrets import mask_json

    return mask_json(value)


def masked_session(context: Context, session: Session) -> Session:
    names = ("title", "preview", "repository", "options")
    return evolve(session, **_masked_fields(context, session, names)) if context.masked else session


def masked_message(context: Context, message: Message) -> Message:
    if not context.masked:
        return message
    parts = [_masked_part(context, part) for part in message.parts]
    return evolve(message, parts=parts, **_masked_fields(context, message, ("content", "options")))


def _masked_part(context: Context, part: Part) -> Part:
    fields = _masked_fields(context, part, (*_ARCHIVED_TEXT.get(type(part), ()), "options"))
    if isinstance(part, File) and part.data and part.data.kind != "bytes":
        fields["data"] = FileData(part.data.kind, context.mask(part.data.value))
    return evolve(part, **fields)


def _masked_fields(context: Context, record: object, names: tuple[str, ...]) -> dict[str, Json]:
    return {name: masked_value(context, getattr(record, name)) for name in names}
