"""Writing a conversation as pi's entries, in format 3."""

from pond_adapter_pi.entries import COPIED_FROM, RESTORED_FROM
from pond_core import adapters as pond

# pi's footer and its compaction check read these fields of every answer. The tokens were counted in the origin.
_NOTHING = {"input": 0, "output": 0, "cacheRead": 0, "cacheWrite": 0}
_NO_USAGE = _NOTHING | {"totalTokens": 0, "cost": _NOTHING | {"total": 0}}


def render_entries(transcript: pond.Transcript, target: pond.Target) -> bytes:
    """A session file that holds the plain conversation, each entry marked with the session that it came from."""
    origin = transcript.session
    header = {"type": "session", "version": 3, "id": target.session_id, "timestamp": pond.iso_time(target.now)}
    records: list[pond.JsonObject] = [header | {"cwd": target.cwd or "", RESTORED_FROM: origin.id}]
    parent_id = None
    for message in transcript.messages:
        time = message.timestamp or target.now
        entry = {"type": "message", "id": message.id, "parentId": parent_id, "timestamp": pond.iso_time(time)}
        records.append(entry | {"message": _body(message) | {"timestamp": pond.epoch_ms(time)}, COPIED_FROM: origin.id})
        parent_id = message.id
    if origin.title:
        entry = {
            "type": "session_info",
            "id": "pond-title",
            "parentId": parent_id,
            "timestamp": pond.iso_time(target.now),
        }
        records.append(entry | {"name": origin.title, COPIED_FROM: origin.id})
    return pond.json_lines(records)


def replace_header(content: bytes, **values: pond.Json) -> bytes:
    """A session file with other values in its header, and every later byte as it was."""
    first, newline, rest = content.partition(b"\n")
    header = pond.load_object(first) or {}
    return pond.dump_json(header | values) + newline + rest if header.get("type") == "session" else content


def _body(message: pond.Message) -> pond.JsonObject:
    if message.parts and isinstance(result := message.parts[0], pond.ToolResult):
        return {
            "role": "toolResult",
            "toolCallId": result.call_id,
            "toolName": result.name,
            "content": [{"type": "text", "text": result.result}],
            "isError": result.is_failure,
        }
    body: pond.JsonObject = {
        "role": message.role,
        "content": [block for part in message.parts if (block := _block(part))],
    }
    if message.role == "assistant":
        # A provider that nobody has configured makes pi go on with the user's default model.
        body |= {"api": "pond", "provider": "pond", "model": message.model or "", "usage": _NO_USAGE}
        body["stopReason"] = "toolUse" if any(isinstance(part, pond.ToolCall) for part in message.parts) else "stop"
    return body


def _block(part: pond.Part) -> pond.JsonObject | None:
    match part:
        case pond.Text():
            return {"type": "text", "text": part.text}
        case pond.ToolCall():
            return {"type": "toolCall", "id": part.call_id, "name": part.name, "arguments": part.params}
        case pond.File() if part.data:
            return {"type": "image", "data": part.data.value, "mimeType": part.media_type}
    return None
