"""Gemini's messages, each of which the log may state many times.

The client writes a message again whenever it learns more: its usage, its calls, their results. Each statement here
yields only what is new, under ids that depend on what it is rather than on when it came: `<id>` for the words,
`<id>:call:<n>` and `<id>:result:<n>` for the tools. So a log and a `.json` file of one session give the same messages.
"""

from collections.abc import Iterator
from datetime import datetime

from attrs import Factory, define, evolve

from pond_adapter_gemini import blocks
from pond_core.adapters import (
    Event,
    Json,
    JsonObject,
    Message,
    Part,
    Retract,
    Role,
    Text,
    ToolCall,
    ToolResult,
    Unread,
    as_list,
    as_object,
    as_str,
    as_time,
    command_output,
    json_hash,
    message_after,
    notice,
    shell_input,
    source_options,
    take_str,
    take_time,
    unpack_json,
    unread_usage,
)

ORIGIN = "pondOrigin"
ESCAPED = "pondEscaped"
ESCAPE = "\u200b"
_NOTICES = ("info", "warning", "error")


@define
class _Entry:
    """What has been yielded for one of the client's messages."""

    id: str
    role: Role
    timestamp: datetime | None
    copied_from: str | None
    words: int
    model: str | None = None
    is_conversation: bool = False
    yielded: list[str] = Factory(list)
    calls: list["_Call"] = Factory(list)
    usage: list[int] | None = None


@define
class _Call:
    id: str | None
    name: str | None
    result_id: str
    answered: bool = False


@define
class History:
    """The client's list of messages, as far as the log has been replayed."""

    session_id: str
    speaker: str = "gemini"  # the type of the model's messages
    _entries: dict[str, _Entry] = Factory(dict)
    _calls: dict[str | None, _Call] = Factory(dict)
    _said: dict[int, list[_Entry]] = Factory(dict)  # by their words, without compaction's copies
    _compacting: bool = False
    _kept: list[int] = Factory(list)  # the words of the turns that the latest compaction has copied

    def state(self, record: JsonObject) -> Iterator[Event]:
        """Yield what is new in a message or a patch of one. A repeat is left in `record`, anything else is taken."""
        entry = self._entries.get(record["id"])
        text = blocks.spoken(record.get("content"))
        main = None
        if entry is None:
            entry = self._enter(record, text)
            if entry.role != "system" and not record.keys() & {"content", "toolCalls", "thoughts"}:
                yield Unread(f"{record['type']}/no-content")
            main = self._first(entry, record, text)
        elif entry.role != "system" and text and entry.words != (words := _words_hash(text)):
            entry.words = words
            yield Retract(self.session_id, (entry.id,))
            main = self._words(entry, record, text)
        if entry.usage is None:
            yield from unread_usage(record.get("tokens"), "input", "output", record=record)
        usage = self._usage(entry, record, main)
        tools = [*self._listed_tools(entry, record), *self._inline_tools(entry, record)]
        found = [message for message in (main, usage, *_shell_output(main), *tools, *_answers(tools)) if message]
        if main and entry.role == "system" and record.get("type") not in _NOTICES:
            yield Unread(as_str(record.get("type")))
        unknown = blocks.unknown_kinds(record.get("content")) if main else []
        yield from (Unread(f"part/{kind}") for kind in unknown)
        if main and main.role != "system" and not main.parts and not unknown:
            main.role = "system"  # only calls or results, which follow it
        if main:
            del record["id"]
            main.options |= source_options(record.copy())
            record.clear()
        entry.yielded += [message.id for message in found if message.id not in entry.yielded]
        entry.is_conversation |= any(part.provenance != "injected" for message in found for part in message.parts)
        entry.is_conversation |= bool(tools)
        yield from found

    def ids(self) -> list[str]:
        return list(self._entries)

    def __contains__(self, message_id: str) -> bool:
        return message_id in self._entries

    def reorder(self, ids: list[str]) -> None:
        """Like the client, move these behind all others, which decides what a later rewind takes back."""
        for id in ids:
            if id in self and self._entries[id].role != "system":
                self._entries[id] = self._entries.pop(id)

    def rewind(self, message_id: str) -> Iterator[Retract]:
        """Take back a message and all after it. Like the client, take back everything if there is no such message."""
        ids = self.ids()
        return self._retract(ids[ids.index(message_id) :] if message_id in self else ids)

    def remove(self, ids: list[str]) -> Iterator[Retract]:
        """The client has dropped messages from the model's context.

        That takes back neither notices, which were never part of it, nor history that a summary now stands for.
        """
        compacted, self._compacting = self._compacting, False
        return self._retract(
            [] if compacted else [id for id in ids if id in self and self._entries[id].is_conversation]
        )

    def _retract(self, ids: list[str]) -> Iterator[Retract]:
        if retracted := tuple(yielded for id in dict.fromkeys(ids) for yielded in self._entries.pop(id).yielded):
            yield Retract(self.session_id, retracted)

    def _enter(self, record: JsonObject, text: str) -> _Entry:
        roles: dict[str | None, Role] = {"user": "user", self.speaker: "assistant"}
        role = roles.get(as_str(record.get("type")), "system")
        entry = _Entry(
            record["id"], role, as_time(record.get("timestamp")), as_str(record.get(ORIGIN)), _words_hash(text)
        )
        self._entries[entry.id] = entry
        entry.model = as_str(record.get("model"))
        return entry

    def _first(self, entry: _Entry, record: JsonObject, text: str) -> Message:
        take_time(record, "timestamp")
        take_str(record, "model")
        if entry.model:
            self._compacting = False
        # Compaction writes its summary, then the turns that it keeps once more, under new ids.
        if entry.role == "system" or (self._compacting and entry.words in self._said):
            message = self._message(entry, entry.id, "system", [], entry.words)
            if entry.role == "system":
                message.content = _notice(record.get("type"), take_str(record, "content") or text or None)
            elif text.strip() and (first_kept := self._first_kept(entry)):
                message.options["first_kept_id"] = first_kept
            return message
        self._said.setdefault(entry.words, []).append(entry)
        message = self._words(entry, record, text)
        if entry.role == "user" and blocks.SUMMARY.match(text):
            self._compacting = message.compaction = True
            self._kept = []
        return message

    def _first_kept(self, copy: _Entry) -> str | None:
        """The kept turns are the last ones, so each further copy of the first one's words moves it back by one."""
        originals = [entry for entry in self._said[copy.words] if entry.is_conversation and entry.id in self]
        if not originals:
            return None
        self._kept.append(copy.words)
        return originals[-self._kept.count(copy.words) :][0].id if copy.words == self._kept[0] else None

    def _words(self, entry: _Entry, record: JsonObject, text: str) -> Message:
        parts = blocks.take_parts(record, thinks=entry.role == "assistant")
        if record.get(ESCAPED) and (first := next((part for part in parts if isinstance(part, Text)), None)):
            first.text = (first.text or "").removeprefix(ESCAPE)
        typed = blocks.spoken(record.get("displayContent")) if entry.role == "user" else ""
        if typed.startswith("/"):  # a custom command, whose content is the prompt that it stands for
            parts = [Text(text=typed), *(evolve(part, provenance="injected") for part in parts)]
        elif typed.strip() and typed.strip() not in text:
            parts.insert(0, Text(text=typed))
        if entry.copied_from:
            parts = [evolve(part, provenance="conversational") for part in parts]
        return self._message(entry, entry.id, entry.role, parts, text)

    def _usage(self, entry: _Entry, record: JsonObject, main: Message | None) -> Message | None:
        """Count a response's tokens once: with its words, or in a message of their own if they come later."""
        message = None
        if entry.usage is None and (tokens := as_object(record.get("tokens"))):
            entry.usage = blocks.usage(tokens)
            message = main or self._message(entry, f"{entry.id}:usage", "system", [], None)
        elif main and f"{entry.id}:usage" not in entry.yielded:
            message = main  # it replaces the one that had them
        if message and entry.usage:
            message.input_tokens, message.output_tokens, message.cache_read_tokens = entry.usage
            message.source_hash = json_hash([message.source_hash, entry.usage])
        return None if main else message

    def _listed_tools(self, entry: _Entry, record: JsonObject) -> Iterator[Message]:
        calls, results = [], []
        for index, listed in enumerate(map(as_object, as_list(record.get("toolCalls")))):
            call_id = as_str(listed.get("id"))
            known = [call for call in entry.calls if call.id == call_id] if call_id else entry.calls[index : index + 1]
            if not known and not as_str(listed.get("name")):
                continue
            result = None if known and known[0].answered else blocks.take_result(listed)
            if not known:
                calls.append(self._call(entry, blocks.take_call(listed)))
            if result:
                results.append(self._result(entry, known[0] if known else entry.calls[-1], result))
        return iter(calls + results)

    def _inline_tools(self, entry: _Entry, record: JsonObject) -> Iterator[Message]:
        """Calls and results among a message's blocks, which mostly repeat those in `toolCalls`."""
        listed = bool(entry.calls)
        for index, block in enumerate(map(as_object, as_list(record.get("content")))):
            if (called := as_object(block.get("functionCall"))) and not listed:
                if as_str(called.get("id")) not in self._calls:  # else compaction has copied it
                    yield self._call(entry, blocks.take_call(called))
            elif response := as_object(block.get("functionResponse")):
                key = as_str(response.get("id")) or as_str(response.get("name"))
                call = self._calls.setdefault(key, _Call(None, None, f"{entry.id}:response:{index}"))
                if not call.answered:
                    yield self._result(entry, call, blocks.take_response(response))

    def _call(self, entry: _Entry, part: ToolCall) -> Message:
        number = len(entry.calls)
        entry.calls.append(_Call(part.call_id, part.name, f"{entry.id}:result:{number}"))
        self._calls[part.call_id or part.name] = entry.calls[-1]
        return self._message(entry, f"{entry.id}:call:{number}", "assistant", [part], [part.name, part.params])

    def _result(self, entry: _Entry, call: _Call, part: ToolResult) -> Message:
        call.answered = True
        part.call_id, part.name = part.call_id or call.id, part.name or call.name
        return self._message(entry, call.result_id, "tool", [part], part.result)

    def _message(self, entry: _Entry, id: str, role: Role, parts: list[Part], essence: Json) -> Message:
        answers = entry.role == "assistant" and role != "tool"
        return Message(
            id=id,
            session_id=self.session_id,
            role=role,
            timestamp=entry.timestamp,
            parts=parts,
            model=entry.model if answers else None,
            response_id=entry.id if answers else None,
            # `gemini --session-file` copies messages into a new session; every session's first message has one id.
            identity=f"gemini:{id}:{entry.timestamp}" if entry.timestamp and not entry.copied_from else None,
            copied_from=entry.copied_from,
            source_hash=json_hash(essence),
        )


def _notice(kind: Json, text: str | None) -> str | None:
    if kind == "error":
        return notice("error", text)
    return notice("aborted", text) if text in ("Request cancelled.", "User cancelled the request.") else text


def _shell_output(message: Message | None) -> Iterator[Message]:
    """Split the client's account of a `!` command into the command, which stays in the message, and its output."""
    first = message.parts[0] if message and message.role == "user" and message.parts else None
    if (
        message
        and isinstance(first, Text)
        and first.provenance == "injected"
        and (ran := blocks.SHELL.match(first.text or ""))
    ):
        message.parts.insert(0, shell_input(ran[1]))
        yield evolve(message_after(message, "output"), role="tool", parts=[command_output(ran[2])])


def _answers(tools: list[Message]) -> Iterator[Message]:
    for message in tools:
        if isinstance(part := message.parts[0], ToolResult) and (texts := _typed_in(part)):
            yield evolve(message_after(message, "answer"), role="user", parts=[Text(text=text) for text in texts])


def _typed_in(result: ToolResult) -> list[str]:
    """What the user replied to `ask_user`, or said in rejecting a plan."""
    if result.name == "ask_user":
        return list(filter(as_str, as_object(as_object(unpack_json(result.result)).get("answers")).values()))
    return blocks.PLAN_FEEDBACK.findall(as_str(result.result) or "") if result.name == "exit_plan_mode" else []


def _words_hash(text: str) -> int:
    """The client trims and joins a response's text differently for its log and for the model."""
    return json_hash("".join(text.split()))
