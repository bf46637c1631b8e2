"""Writing a conversation as one line of a Hermes export."""

import json

from pond_adapter_hermes.layout import export_name
from pond_adapter_hermes.messages import FAILED
from pond_adapter_hermes.parse import RESTORED
from pond_core import adapters as pond

# Equal or all but equal times are the sign of a compaction's copies.
_APART = 0.001


def render(transcript: pond.Transcript, target: pond.Target) -> pond.RestoredFile:
    """The session names no model, so that Hermes goes on with the configured one."""
    rows: list[pond.JsonObject] = []
    time = 0.0
    for message in transcript.messages:
        time = max((message.timestamp or target.now).timestamp(), round(time + _APART, 6))
        rows.append({"role": message.role, **_columns(message), "timestamp": time})
    origin = transcript.session
    session = {
        "id": target.session_id,
        "source": "cli",
        "model_config": json.dumps({RESTORED: {"origin": origin.id, "rows": len(rows), "until": time}}),
        "started_at": target.now.timestamp(),
        "cwd": target.cwd,
        "title": origin.title,
        "messages": rows,
    }
    return pond.RestoredFile(name=export_name("", target.session_id), content=pond.json_lines([session]))


def _columns(message: pond.Message) -> pond.JsonObject:
    if message.parts and isinstance(result := message.parts[0], pond.ToolResult):
        columns = {"content": result.result, "tool_call_id": result.call_id, "tool_name": result.name}
        return columns | ({"finish_reason": FAILED} if result.is_failure else {})
    if message.role == "user":
        return {"content": _content(message)}
    if calls := [_call(part) for part in message.parts if isinstance(part, pond.ToolCall)]:
        return {"content": _content(message), "tool_calls": calls, "finish_reason": "tool_calls"}
    return {"content": _content(message), "finish_reason": "stop"}


def _content(message: pond.Message) -> pond.Json:
    text = "\n\n".join(part.text or "" for part in message.parts if isinstance(part, pond.Text))
    images = [
        {"type": "image_url", "image_url": {"url": pond.data_url(part)}}
        for part in message.parts
        if isinstance(part, pond.File) and part.data
    ]
    return [*([{"type": "text", "text": text}] if text else []), *images] if images else text


def _call(call: pond.ToolCall) -> pond.JsonObject:
    function = {"name": call.name, "arguments": json.dumps(call.params, ensure_ascii=False)}
    return {"id": call.call_id, "type": "function", "function": function}
