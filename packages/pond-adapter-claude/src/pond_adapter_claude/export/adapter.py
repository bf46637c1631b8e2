"""A Claude.ai conversation. Each function takes what it uses out of the record."""

import hashlib
from collections.abc import Callable, Iterator

from pond_core.adapters import (
    Event,
    ExportAdapter,
    File,
    FileData,
    JsonObject,
    Message,
    Part,
    Reasoning,
    Role,
    Session,
    Text,
    ToolCall,
    ToolResult,
    as_list,
    as_object,
    as_str,
    dump_json,
    source_options,
    take_bool,
    take_str,
    take_text,
    take_time,
)

_ROLES: dict[str | None, Role] = {"human": "user", "assistant": "assistant"}
_NO_PARENT = "00000000-0000-4000-8000-000000000000"


class ClaudeExportAdapter(ExportAdapter):
    name = "claude-ai-export"
    version = 1
    id_keys = ("uuid",)
    messages_key = "chat_messages"
    updated_key = "updated_at"

    def convert(self, session_id: str, conversation: JsonObject) -> Iterator[Event]:
        records = conversation.pop("chat_messages") if type(conversation.get("chat_messages")) is list else []
        yield Session(
            id=session_id,
            source_agent=self.name,
            title=take_str(conversation, "name"),
            created_at=take_time(conversation, "created_at"),
            options=source_options(conversation),
        )
        for position, record in enumerate(records, 1):
            yield _message(session_id, position, record if type(record) is dict else {"value": record})


def _message(session_id: str, position: int, record: JsonObject) -> Message:
    role = _ROLES.get(as_str(record.get("sender")), "system")
    message = Message(
        id=take_str(record, "uuid") or f"{session_id}:{position}",
        session_id=session_id,
        role=role,
        timestamp=take_time(record, "created_at"),
    )
    if record.get("parent_message_uuid") != _NO_PARENT:
        message.parent_id = take_str(record, "parent_message_uuid")
    if role != "system":
        del record["sender"]
        message.parts = _blocks(record, role)
        _pair_tools(message)
        said = [part.text for part in message.parts if isinstance(part, Text)]
        if not said and (text := take_str(record, "text")):
            message.parts.append(Text(text=text))
        elif said == [record.get("text")]:
            del record["text"]
        message.parts += _files(record)
        # Later exports give the same message more fields.
        words = dump_json([part.text for part in message.parts if isinstance(part, Text)])
        message.source_hash = int.from_bytes(hashlib.blake2b(words, digest_size=8).digest())
    message.options = source_options(record)
    return message


def _blocks(record: JsonObject, role: Role) -> list[Part]:
    parts, rest = [], []
    for block in as_list(record.get("content")):
        take = _BLOCKS[role].get(as_str(as_object(block).get("type")))
        if part := take(block) if take else None:
            del block["type"]
            part.options = source_options(block)
            parts.append(part)
        else:
            rest.append(block)
    if parts:
        record["content"] = rest
    return parts


def _pair_tools(message: Message) -> None:
    """Older exports have no tool ids: a result answers the last call before it."""
    call_id = None
    for index, part in enumerate(message.parts):
        if isinstance(part, ToolCall):
            call_id = part.call_id = part.call_id or f"{message.id}:{index}"
        elif isinstance(part, ToolResult):
            part.call_id = part.call_id or call_id


def _files(record: JsonObject) -> Iterator[File]:
    """Attachments have the text that was extracted from them, and may be listed again in `files`, which have none."""
    names = set()
    for entry in map(as_object, (*as_list(record.get("attachments")), *as_list(record.get("files")))):
        text, name = take_text(entry, "extracted_content"), as_str(entry.get("file_name"))
        if text is not None or (name and name not in names):
            names.add(name)
            data = None if text is None else FileData("string", text)
            media_type = entry.pop("file_type") if "/" in (as_str(entry.get("file_type")) or "") else None
            yield File(file_name=take_str(entry, "file_name"), media_type=media_type, data=data)


def _text(block: JsonObject) -> Part | None:
    text = take_str(block, "text")
    return Text(text=text) if text else None


def _thinking(block: JsonObject) -> Part:
    return Reasoning(text=take_text(block, "thinking"))


def _tool_use(block: JsonObject) -> Part:
    return ToolCall(call_id=take_str(block, "id"), name=take_str(block, "name"), params=block.pop("input", None))


def _tool_result(block: JsonObject) -> Part:
    return ToolResult(
        call_id=take_str(block, "tool_use_id"),
        name=take_str(block, "name"),
        is_failure=bool(take_bool(block, "is_error")),
        result=block.pop("content", None),
    )


_USER_BLOCKS: dict[str | None, Callable[[JsonObject], Part | None]] = {"text": _text, "voice_note": _text}
_BLOCKS = {
    "user": _USER_BLOCKS,
    "assistant": _USER_BLOCKS | {"thinking": _thinking, "tool_use": _tool_use, "tool_result": _tool_result},
}
