"""The items of the model's history as messages. An item is consumed: what has no field is left in it."""

import re
from collections.abc import Callable

from pond_adapter_codex.prompts import split_prompt
from pond_core.adapters import (
    File,
    FileData,
    Json,
    JsonObject,
    Message,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    as_list,
    as_object,
    as_str,
    file_from_url,
    mark_injected,
    source_options,
    take_str,
    take_text,
    unpack_json,
)

_PROCESS_STATUS = re.compile(r"^Wall time: .*\n(?:Process exited with code (-?\d+))?", re.MULTILINE)
_FAILURE = re.compile(
    r"Exit code: -?[1-9]|Script failed|aborted(?: by user|$)|unsupported (?:custom tool )?call|execution error"
    r"|failed (?:in sandbox|to parse function arguments)|command timed out|(?:exec command|patch) rejected"
    r"|(?:apply_patch verification|exec_command|write_stdin|collab \w+|tool call) (?:failed|error)"
)


def _message(item: JsonObject, message: Message) -> None:
    role = item.get("role")
    if role == "user":
        kinds = as_list(as_object(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds"))
        message.role, message.parts = "user", _take_content(item, kinds, prompt=True)
    elif role == "assistant":
        message.role, message.parts = "assistant", _take_content(item, [], prompt=False)
    else:
        texts = (take_text(as_object(block), "text") for block in as_list(item.get("content")))
        message.content = "\n".join(text for text in texts if text is not None) or None
        return
    del item["role"]


def _agent_message(item: JsonObject, message: Message) -> None:
    """What another agent sent, which is conversation in that agent's own thread."""
    message.role, message.parts = "user", _take_content(item, [], prompt=False)
    mark_injected(message.parts)


def _take_content(item: JsonObject, kinds: list[Json], *, prompt: bool) -> list[Part]:
    content = item.get("content")
    blocks = [content] if type(content) in (str, dict) else as_list(content)
    parts: list[Part] = []
    unknown = []
    for index, block in enumerate(blocks):
        read = _block({"text": block} if type(block) is str else as_object(block), prompt=prompt)
        if not read:
            unknown.append(block)
        elif len(kinds) == len(blocks) and _is_context(kinds[index]):
            mark_injected(read)
        parts += read
    if parts and unknown:
        item["content"] = unknown
    elif parts:
        del item["content"]
    return parts


def _is_context(kind: Json) -> bool:
    """Newer versions say what each block is: `user.text`, `environments.environment_context` and so on."""
    return type(kind) is str and "." in kind and not kind.startswith("user.")


def _block(block: JsonObject, *, prompt: bool) -> list[Part]:
    parts: list[Part]
    if (text := take_text(block, "text")) is not None:
        parts = [Text(text=span, provenance=kind) for span, kind in split_prompt(text)] if prompt else [Text(text=text)]
    elif url := take_str(block, "image_url"):
        parts = [file_from_url(url)]
    else:
        return []
    parts[0].options = source_options(block)
    return parts


def _reasoning(item: JsonObject, message: Message) -> None:
    message.role = "assistant"
    for key in ("summary", "content"):
        blocks = as_list(item.get(key))
        if blocks and all(type(as_object(block).get("text")) is str for block in blocks):
            message.parts += [Reasoning(text=block.pop("text"), options=source_options(block)) for block in blocks]
            del item[key]
    if not message.parts:
        message.parts.append(Reasoning())  # encrypted


def _function_call(item: JsonObject, message: Message) -> None:
    _call(item, message, take_str(item, "name"), _decoded(item.pop("arguments", None)))


def _custom_tool_call(item: JsonObject, message: Message) -> None:
    _call(item, message, take_str(item, "name"), item.pop("input", None))


def _built_in_call(item: JsonObject, message: Message) -> None:
    name = item["type"].removesuffix("_call")
    params = item.pop("action" if "action" in item else "arguments", None)
    _call(item, message, name, params, by_provider=name == "web_search" or item.get("execution") == "server")


def _call(item: JsonObject, message: Message, name: str | None, params: Json, *, by_provider: bool = False) -> None:
    message.role = "assistant"
    call_id = take_str(item, "call_id") or take_str(item, "id")
    message.parts = [ToolCall(call_id=call_id, name=name, params=params, provider_executed=by_provider)]


def _image_generation(item: JsonObject, message: Message) -> None:
    if image := take_str(item, "result"):
        message.role, message.parts = "assistant", [File(data=FileData("bytes", image))]


def _output(item: JsonObject, message: Message) -> None:
    output = item.pop("output" if "output" in item else "tools", None)
    if type(output) is str and output.startswith(('{"output":', '{"metadata":')):
        output = _decoded(output)
    message.role = "tool"
    message.parts = [ToolResult(call_id=take_str(item, "call_id"), result=output, is_failure=_failed(output))]


def _failed(output: Json) -> bool:
    """Codex stores no flag, but says so in the head of the output. What the command printed is not consulted."""
    if type(output) is dict:
        return output.get("success") is False or bool(as_object(output.get("metadata")).get("exit_code"))
    text = as_str(as_object(output[0]).get("text") if type(output) is list and output else output) or ""
    if text.startswith(("Chunk ID: ", "Command: ", "Wall time: ")):
        status = _PROCESS_STATUS.search(text)
        return status is not None and status[1] not in (None, "0")
    return _FAILURE.match(text) is not None


def _decoded(value: Json) -> Json:
    """The object that a string holds as JSON; anything else stays as it is."""
    return unpacked if type(unpacked := unpack_json(value)) is dict else value


ITEM_READERS: dict[str | None, Callable[[JsonObject, Message], None]] = {
    "message": _message,
    "agent_message": _agent_message,
    "reasoning": _reasoning,
    "function_call": _function_call,
    "custom_tool_call": _custom_tool_call,
    "local_shell_call": _built_in_call,
    "web_search_call": _built_in_call,
    "tool_search_call": _built_in_call,
    "image_generation_call": _image_generation,
    "function_call_output": _output,
    "custom_tool_call_output": _output,
    "tool_search_output": _output,
}
