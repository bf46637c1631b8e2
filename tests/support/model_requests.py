"""What a client sent to the model, read from any of the four vendors' request formats."""

import json

from pond_core.model.text import plain_text


def sent(history):
    """In order: `(role, text)`, `("call", id, name, arguments)` and `("result", id, text)`."""
    return [entry for message in history for entry in _entries(message)]


def _entries(message):
    role = {"model": "assistant"}.get(message.get("role"), message.get("role"))
    content = message.get("content") or message.get("parts") or []
    if role == "tool":
        yield "result", message["tool_call_id"], plain_text(content) or ""
    elif role in ("user", "assistant"):
        for block in [{"text": content}] if isinstance(content, str) else content:
            yield from [(role, block["text"])] if "text" in block else _tool_entries(block)
        for call in message.get("tool_calls") or ():
            yield "call", call["id"], call["function"]["name"], json.loads(call["function"]["arguments"])
    else:
        yield from _tool_entries(message)


def _tool_entries(block):
    match block:
        case {"type": "tool_use" | "custom_tool_call"}:
            yield "call", block.get("call_id") or block["id"], block["name"], block["input"]
        case {"type": "function_call"}:
            yield "call", block["call_id"], block["name"], json.loads(block["arguments"])
        case {"functionCall": call}:
            yield "call", call.get("id"), call["name"], call["args"]
        case {"type": "tool_result"}:
            yield "result", block["tool_use_id"], plain_text(block.get("content")) or ""
        case {"type": "function_call_output" | "custom_tool_call_output"}:
            yield "result", block["call_id"], plain_text(block["output"]) or ""
        case {"functionResponse": response}:
            yield "result", response.get("id"), plain_text(response["response"]) or ""
