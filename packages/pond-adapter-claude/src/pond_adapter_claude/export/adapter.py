"""A Claude.ai conversation. Each function takes what it uses out of the record."""

import hashlib
from collections.abc import Callable, Iterator

from pond_adapter_claude.citations import cited_links
from pond_core import adapters as pond

_ROLES: dict[str | None, pond.Role] = {"human": "user", "assistant": "assistant"}
_NO_PARENT = "00000000-0000-4000-8000-000000000000"


class ClaudeExportAdapter(pond.ExportAdapter):
    name = "claude-ai-export"
    version = 2
    bookkeeping = ("block/flag", "block/text", "block/token_budget", "header")
    scaffolding = ("summary", "chat_messages.content.summaries", "chat_messages.content.message")
    duplicates = ("chat_messages.text", "chat_messages.content.display_content", "chat_messages.content.citations")
    id_keys = ("uuid",)
    messages_key = "chat_messages"
    updated_key = "updated_at"

    def convert(self, session_id: str, conversation: pond.JsonObject) -> Iterator[pond.Event]:
        records = conversation.pop("chat_messages") if type(conversation.get("chat_messages")) is list else []
        yield pond.Session(
            id=session_id,
            source_agent=self.name,
            title=pond.take_str(conversation, "name"),
            created_at=pond.take_time(conversation, "created_at"),
            options=pond.source_options(conversation),
        )
        yield pond.Unread("header")
        for position, given in enumerate(records, 1):
            record = given if type(given) is dict else {"value": given}
            yield (message := _message(session_id, position, record))
            if message.role == "system":
                yield pond.Unread(f"sender/{record.get('sender')}")
                continue
            for block in pond.as_list(record.get("content")):
                yield pond.Unread(f"block/{pond.as_object(block).get('type')}")
            if record.get("stop_reason") == "user_canceled":
                yield pond.message_after(message, "aborted", content=pond.notice("aborted"))


def _message(session_id: str, position: int, record: pond.JsonObject) -> pond.Message:
    role = _ROLES.get(pond.as_str(record.get("sender")), "system")
    message = pond.Message(
        id=pond.take_str(record, "uuid") or f"{session_id}:{position}",
        session_id=session_id,
        role=role,
        timestamp=pond.take_time(record, "created_at"),
    )
    if record.get("parent_message_uuid") != _NO_PARENT:
        message.parent_id = pond.take_str(record, "parent_message_uuid")
    if role != "system":
        del record["sender"]
        message.parts = _blocks(record, role)
        _pair_tools(message)
        said = [part.text for part in message.parts if isinstance(part, pond.Text)]
        if not said and (text := pond.take_str(record, "text")):
            message.parts.append(pond.Text(text=text))
        elif said == [record.get("text")]:
            del record["text"]
        message.parts += _files(record)
        # Later exports give the same message more fields.
        words = pond.dump_json([part.text for part in message.parts if isinstance(part, pond.Text)])
        message.source_hash = int.from_bytes(hashlib.blake2b(words, digest_size=8).digest())
        message.parts = [
            piece for part in message.parts for piece in (part, *cited_links(part.options.get("source", {})))
        ]
    message.options = pond.source_options(record)
    return message


def _blocks(record: pond.JsonObject, role: pond.Role) -> list[pond.Part]:
    parts, rest = [], []
    for block in pond.as_list(record.get("content")):
        take = _BLOCKS[role].get(pond.as_str(pond.as_object(block).get("type")))
        if part := take(block) if take else None:
            del block["type"]
            part.options = pond.source_options(block)
            parts.append(part)
        else:
            rest.append(block)
    if parts:
        record["content"] = rest
    return parts


def _pair_tools(message: pond.Message) -> None:
    """Older exports have no tool ids: a result answers the last call before it."""
    call_id = None
    for index, part in enumerate(message.parts):
        if isinstance(part, pond.ToolCall):
            call_id = part.call_id = part.call_id or f"{message.id}:{index}"
        elif isinstance(part, pond.ToolResult):
            part.call_id = part.call_id or call_id


def _files(record: pond.JsonObject) -> Iterator[pond.File]:
    """Attachments have the text that was extracted from them, and may be listed again in `files`, which have none."""
    names = set()
    listed = (entry for key in ("attachments", "files", "files_v2") for entry in pond.as_list(record.get(key)))
    for entry in map(pond.as_object, listed):
        text, name = pond.take_text(entry, "extracted_content"), pond.as_str(entry.get("file_name"))
        if text is not None or (name and name not in names):
            names.add(name)
            data = None if text is None else pond.FileData("string", text)
            media_type = entry.pop("file_type") if "/" in (pond.as_str(entry.get("file_type")) or "") else None
            yield pond.File(file_name=pond.take_str(entry, "file_name"), media_type=media_type, data=data)


def _text(block: pond.JsonObject) -> pond.Part | None:
    text = pond.take_str(block, "text")
    return pond.Text(text=text) if text else None


def _thinking(block: pond.JsonObject) -> pond.Part:
    return pond.Reasoning(text=pond.take_text(block, "thinking"))


def _tool_use(block: pond.JsonObject) -> pond.Part:
    return pond.ToolCall(
        call_id=pond.take_str(block, "id"), name=pond.take_str(block, "name"), params=block.pop("input", None)
    )


def _tool_result(block: pond.JsonObject) -> pond.Part:
    return pond.ToolResult(
        call_id=pond.take_str(block, "tool_use_id"),
        name=pond.take_str(block, "name"),
        is_failure=bool(pond.take_bool(block, "is_error")),
        result=block.pop("content", None),
    )


_USER_BLOCKS: dict[str | None, Callable[[pond.JsonObject], pond.Part | None]] = {"text": _text, "voice_note": _text}
_BLOCKS = {
    "user": _USER_BLOCKS,
    "assistant": _USER_BLOCKS | {"thinking": _thinking, "tool_use": _tool_use, "tool_result": _tool_result},
}
