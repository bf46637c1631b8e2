"""Anthropic content blocks as parts. A block is consumed: what has no field stays in its part's options."""

from collections.abc import Callable, Mapping
from typing import Literal

from pond_adapter_claude.citations import cited_links
from pond_adapter_claude.code.prompts import split_prompt
from pond_core.adapters import (
    File,
    FileData,
    JsonObject,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    as_list,
    as_object,
    as_str,
    source_options,
    take_bool,
    take_str,
    take_text,
)

Reader = Callable[[JsonObject], list[Part]]

_PAYLOADS: dict[str | None, tuple[Literal["string", "bytes", "url"], str]] = {
    "base64": ("bytes", "data"),
    "text": ("string", "data"),
    "url": ("url", "url"),
}


def take_parts(holder: JsonObject, key: str, readers: Mapping[str | None, Reader]) -> list[Part]:
    """Take the content at `key`, a string or a list of blocks. Blocks that no reader knows stay where they are."""
    content = holder.get(key)
    if type(content) is str:
        del holder[key]
        return readers["text"]({"type": "text", "text": content})
    blocks = [content] if type(content) is dict else as_list(content)
    parts: list[Part] = []
    unknown = []
    for block in blocks:
        known = {"type": "text", "text": block} if type(block) is str else as_object(block)
        reader = readers.get(as_str(known.get("type")))
        if reader and (read := reader(known)):
            parts += read
        else:
            unknown.append(block)
    if parts and unknown:
        holder[key] = unknown
    elif parts:
        del holder[key]
    return parts


def _text(block: JsonObject) -> list[Part]:
    if (text := take_text(block, "text")) is None:
        return []
    del block["type"]
    return [Text(text=text, options=source_options(block)), *cited_links(block)]


def _prompt(block: JsonObject) -> list[Part]:
    if (text := take_text(block, "text")) is None:
        return []
    del block["type"]
    parts: list[Part] = [Text(text=span, provenance=provenance) for span, provenance in split_prompt(text)]
    parts[0].options = source_options(block)
    return parts


def _thinking(block: JsonObject) -> list[Part]:
    return [Reasoning(text=take_text(block, "thinking"), options=source_options(block))]


def _file(block: JsonObject) -> list[Part]:
    source, data = as_object(block.get("source")), None
    if (payload := _PAYLOADS.get(as_str(source.get("type")))) and (value := take_str(source, payload[1])):
        data = FileData(payload[0], value)
    media_type, title = take_str(source, "media_type"), take_str(block, "title")
    return [File(media_type=media_type, file_name=title, data=data, options=source_options(block))]


def _tool_call(block: JsonObject) -> list[Part]:
    call = ToolCall(
        call_id=take_str(block, "id"),
        name=take_str(block, "name"),
        params=block.pop("input", None),
        provider_executed=block["type"] != "tool_use",
        options=source_options(block),
    )
    return [call]


def _tool_result(block: JsonObject) -> list[Part]:
    if block["type"] == ToolResult.type:
        del block["type"]
    result = ToolResult(
        call_id=take_str(block, "tool_use_id"),
        is_failure=bool(take_bool(block, "is_error")),
        result=block.pop("content", None),
        options=source_options(block),
    )
    return [result]


PROMPT_BLOCKS: dict[str | None, Reader] = {"text": _prompt, "image": _file, "document": _file}
USER_BLOCKS: dict[str | None, Reader] = PROMPT_BLOCKS | {"tool_result": _tool_result}
ASSISTANT_BLOCKS: dict[str | None, Reader] = {
    "text": _text,
    "thinking": _thinking,
    "redacted_thinking": _thinking,
    "image": _file,
    "tool_use": _tool_call,
    "server_tool_use": _tool_call,
    "mcp_tool_use": _tool_call,
    "mcp_tool_result": _tool_result,
    "web_search_tool_result": _tool_result,
    "web_fetch_tool_result": _tool_result,
    "code_execution_tool_result": _tool_result,
    "bash_code_execution_tool_result": _tool_result,
    "text_editor_code_execution_tool_result": _tool_result,
    "tool_search_tool_result": _tool_result,
    "advisor_tool_result": _tool_result,
}
