"""What a row of `messages` holds: a function for each role, and the text that Hermes adds to the user's."""

import re
from collections.abc import Callable, Iterator

from pond_core.adapters import (
    File,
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
    mark_spilled,
    message_after,
    notice,
    slash_command,
    source_options,
    split_injected,
    take_str,
    take_text,
    unpack_json,
)

FAILED = "error"
"""The `finish_reason` by which Pond marks a failed tool result that it writes. Hermes itself has no such flag."""

_SUMMARY = re.compile(
    r"\A(?:\[PRIOR CONTEXT — .*?)?^\[CONTEXT (?:COMPACTION|SUMMARY).*?(?:--- END OF CONTEXT SUMMARY[^\n]*\s*|\Z)",
    re.DOTALL | re.MULTILINE,
)
SPILL = re.compile(r"\A<persisted-output>\n.*?^Full output saved to: ([^\n]+)", re.DOTALL | re.MULTILINE)
"""How the result of a tool begins whose whole output Hermes put in a file."""

_STEER_OPEN, _STEER_CLOSE = r"\[OUT-OF-BAND USER MESSAGE[^\]\n]*\]\n", r"\n\[/OUT-OF-BAND USER MESSAGE\]"
_STEERS = re.compile(rf"(?:(?:\A|\n\n){_STEER_OPEN}.*?{_STEER_CLOSE})+\s*\Z", re.DOTALL)
_STEER = re.compile(rf"{_STEER_OPEN}(.*?){_STEER_CLOSE}", re.DOTALL)
_SKILL = re.compile(r'\[IMPORTANT: The user has invoked the "([^"\n]+)" ')
_INTERRUPTED = re.compile(r"Operation interrupted(?:\.|(?::| during retry) [^\n]*)")
_THOUGHT = re.compile(r"\A\s*<(think|thinking|thought|reasoning|REASONING_SCRATCHPAD)>(.*?)</\1>\s*", re.DOTALL)
_VOICE = re.compile(r"\[The user sent a voice message~ Here's what they said: ")
_VOICE_END = re.compile(r'"\](?:\n\n|\s*\Z)')
_NOTES = ("System: ", "SYSTEM: ", "System note: ", "Note: model was ", "IMPORTANT: You are running as a scheduled")
_INJECTED = re.compile(
    "|".join(
        (
            r"\A\[IMPORTANT: The user has invoked .*?(?:alongside the skill invocation: |\nUser instruction: |\Z)",
            r"\n\n\[(?:Runtime note:|Loaded as part of the ).*",
            r"\A\[(?:ASYNC DELEGATION|IMPORTANT: (?:Background process|MCP servers)|auto-continue\]).*",
            r"^\[Your active task list was preserved.*",
            rf"\A(?:\[(?:{'|'.join(_NOTES)}).*?\](?:\n\n|\s*\Z))+",
            rf"^{_STEER_OPEN}|{_STEER_CLOSE}",
            rf'^{_VOICE.pattern}"',
            r"^\[The user sent an image~ .*?\]\n\[If you need a closer look[^\n]*\s*",
            r"^\[The user sent an? (?:image but|(?:text )?document:|audio file|video attachment)[^\n]*\]\s*",
            r"<memory-context>.*?</memory-context>\s*",
        )
    ),
    re.DOTALL | re.MULTILINE,
)


def fill(message: Message, row: JsonObject) -> None:
    """Move a decoded row's values into `message`. An unknown role leaves it a system message."""
    if convert := _ROLES.get(as_str(row.get("role")) or ""):
        message.role = row.pop("role")
        convert(message, row)


def further_messages(message: Message) -> Iterator[Message]:
    """What the user typed that Hermes files as a tool's result, and the mark of a turn that was stopped."""
    match message.parts:
        case [ToolResult(result=result)]:
            texts = [result, *(as_object(block).get("text") for block in as_list(result))]
            typed = [words for text in texts if type(text) is str for words in _typed_in(text)]
            if typed:
                said = message_after(message, "typed")
                said.role, said.parts = "user", [Text(text=words) for words in typed]
                yield said
        case [Text(text=str(text))] if message.role == "assistant" and _INTERRUPTED.fullmatch(text):
            mark_words_injected(message)
            yield message_after(message, "aborted", content=notice("aborted", text))


def _typed_in(result: str) -> Iterator[str]:
    """The answer to a question of the tool `clarify`, and what `/steer` appended."""
    steers = _STEERS.search(result) if "[/OUT-OF-BAND" in result[-50:] else None
    if result.startswith('{"question":'):
        answer = as_object(unpack_json(result[: steers.start()] if steers else result)).get("user_response")
        yield from filter(as_str, as_list(answer) or [answer])
    yield from _STEER.findall(steers[0]) if steers else ()


def mark_words_injected(message: Message) -> None:
    mark_injected(part for part in message.parts if isinstance(part, Text | File))


def _system(message: Message, row: JsonObject) -> None:
    message.content = take_text(row, "content")


def _user(message: Message, row: JsonObject) -> None:
    message.parts = split_injected(_content(message, row), _INJECTED)
    for at in range(len(message.parts) - 1, 0, -1):
        if type(before := message.parts[at - 1]) is Text and _VOICE.match(before.text or ""):
            message.parts[at : at + 1] = _spoken(message.parts[at])
    first = message.parts[0] if message.parts else None
    if type(first) is Text and (skill := _SKILL.match(first.text or "")):
        message.parts.insert(0, slash_command(skill[1]))
    elif row.get("display_kind") not in (None, "", "steer"):  # the other kinds Hermes writes in the user's name
        mark_words_injected(message)


def _spoken(part: Part) -> list[Part]:
    """A voice message's words, the end of its wrapper, and what was typed with it."""
    if not (type(part) is Text and part.text and (end := _VOICE_END.search(part.text))):
        return [part]
    pieces = (
        Text(text=part.text[: end.start()]),
        Text(text=end[0], provenance="injected"),
        Text(text=part.text[end.end() :]),
    )
    return [piece for piece in pieces if piece.text]


def _assistant(message: Message, row: JsonObject) -> None:
    # The two columns mostly hold the same text, and then the second stays in the options.
    thoughts = [take_str(row, "reasoning")]
    if row.get("reasoning_content") != thoughts[0]:
        thoughts.append(take_str(row, "reasoning_content"))
    said = split_injected(_content(message, row), _THOUGHT)
    if not any(thoughts) and said and type(said[0]) is Text and (inline := _THOUGHT.match(said[0].text or "")):
        thoughts = [inline[2].strip()]
    message.parts = [*(Reasoning(text=text) for text in thoughts if text), *said]
    if (calls := as_list(row.get("tool_calls"))) and all(isinstance(call, dict) for call in calls):
        message.parts += map(_tool_call, row.pop("tool_calls"))


def _tool(message: Message, row: JsonObject) -> None:
    result = row.pop("content", None)
    failed = row.get("finish_reason") == FAILED or _reports_failure(result)
    call_id, name = take_str(row, "tool_call_id"), take_str(row, "tool_name")
    part = ToolResult(call_id=call_id, name=name, is_failure=failed, result=result)
    if type(result) is str and (spill := SPILL.match(result)):
        mark_spilled(part, spill[1])
    message.parts = [part]


def _reports_failure(result: Json) -> bool:
    """Hermes's tools answer with a JSON object, to which it may add a warning after a blank line."""
    answer = as_object(unpack_json(result.partition("\n\n[")[0] if isinstance(result, str) else result))
    return bool(answer.get("error") or answer.get("exit_code") or answer.get("success") is False)


def _tool_call(call: JsonObject) -> Part:
    function = as_object(call.get("function")) or call
    call_id, name, params = take_str(call, "id"), take_str(function, "name"), function.pop("arguments", None)
    if call.get("function") == {}:
        del call["function"]
    return ToolCall(call_id=call_id, name=name, params=unpack_json(params), options=source_options(call))


def _content(message: Message, row: JsonObject) -> list[Part]:
    """Blocks of an unknown kind stay in the row."""
    parts: list[Part] = [Text(text=text)] if (text := take_str(row, "content")) else []
    if blocks := as_list(row.get("content")):
        converted = [(block, _block(as_object(block))) for block in blocks]
        parts = [part for _, part in converted if part]
        row["content"] = [block for block, part in converted if not part]
        if not row["content"]:
            del row["content"]
    pieces = split_injected(parts, _SUMMARY)
    message.compaction = any(piece.provenance == "injected" for piece in pieces)
    return pieces


def _block(block: JsonObject) -> Part | None:
    part: Part
    if block.get("type") in ("text", "input_text", "output_text") and isinstance(block.get("text"), str):
        part = Text(text=block.pop("text"))
    elif url := take_str(as_object(block.get("image_url")), "url") or take_str(block, "image_url"):
        part = file_from_url(url)
    else:
        return None
    part.options = source_options({name: value for name, value in block.items() if name != "type" and value != {}})
    return part


_ROLES: dict[str, Callable[[Message, JsonObject], None]] = {
    "system": _system,
    "user": _user,
    "assistant": _assistant,
    "tool": _tool,
}
