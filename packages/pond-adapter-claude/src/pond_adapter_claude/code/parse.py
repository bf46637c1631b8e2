"""A Claude Code transcript as events: one message for each record."""

from collections.abc import Callable, Iterable, Iterator

from attrs import Factory, define, evolve, field, setters

from pond_adapter_claude.code.blocks import ASSISTANT_BLOCKS, PROMPT_BLOCKS, USER_BLOCKS, take_parts
from pond_adapter_claude.code.commands import read_command
from pond_adapter_claude.code.known import ATTACHED_TEXTS, SYSTEM_TEXTS
from pond_adapter_claude.code.layout import Place
from pond_adapter_claude.code.prompts import INTERRUPTED
from pond_adapter_claude.code.queue import Queue, Queued, as_queue
from pond_adapter_claude.code.records import body_of, digest, drop_role, error_text, remember, sole_text, text_in
from pond_adapter_claude.code.sessions import RESTORED_FROM, TITLES, SessionTracker
from pond_adapter_claude.code.tokens import Tokens, as_tokens
from pond_adapter_claude.code.tool_results import asked_in, note_spill, typed_in
from pond_adapter_claude.code.totals import Totals, as_totals
from pond_core.adapters import (
    Checkpoint,
    Event,
    File,
    FileData,
    Json,
    JsonObject,
    Message,
    Original,
    Part,
    Record,
    Text,
    ToolCall,
    ToolResult,
    Unread,
    as_list,
    as_object,
    as_str,
    as_time,
    command_output,
    iso_time,
    mark_borrowed,
    mark_injected,
    message_after,
    notice,
    source_options,
    take_str,
    take_text,
    take_time,
    unread_usage,
)

_QUEUE_KEYS = {"type", "operation", "sessionId", "timestamp", "cwd", "version"}
_CLIENT_MADE = "<synthetic>"


@define(on_setattr=setters.NO_OP)
class TranscriptParser(SessionTracker):
    tokens: Tokens = field(factory=Tokens, converter=as_tokens)
    totals: Totals = field(default=Factory(lambda self: Totals.start(self.meta), takes_self=True), converter=as_totals)
    restored: bool = False  # Pond wrote this record, so a question or an answer in it is also there as words
    queue: Queue = field(factory=Queue, converter=as_queue)
    compacted: bool = False  # and not answered since
    later: list[Message] = field(factory=list)  # further messages out of the record at hand

    @classmethod
    def parse(cls, original: Original, state: Json = None) -> Iterator[Event]:
        """Prompts that are still queued come last. The next parse starts anew, which takes them back or moves them."""
        session_id, queue = "", Queue()
        for event in super().parse(original, state):
            if type(event) is Checkpoint:
                parser = cls(**event.state["parser"])
                session_id, queue = parser.session_id or "", parser.queue
                if queue.unsent():
                    event = Checkpoint(0, None)
            elif session_id and type(event) is Message and event.role == "user":  # on an unterminated line
                queue.written(_text_of(event.parts))
            yield event
        yield from (_queued_prompt(queued, "queued", session_id) for queued in queue.unsent())

    def is_record(self, value: JsonObject) -> bool:
        marks = ("parentUuid", "sessionId", "leafUuid", "snapshot", "_audit_timestamp")
        return "type" in value and any(key in value for key in marks)

    def convert(self, record: Record) -> Iterable[Event]:
        value = record.value
        events: list[Event] = []
        self.later.clear()
        self.restored = RESTORED_FROM in value
        message = self.place(record, events)
        message.timestamp = take_time(value, "timestamp") or take_time(value, "_audit_timestamp")
        if self.is_echo(value):
            events.append(Unread("replay"))
        else:
            _READERS.get(as_str(value.get("type")), TranscriptParser._other)(self, value, message, events)
        message.options = source_options(value)
        events += (message, *self.later)
        self.totals.follow((message, *self.later), self.session_id)
        self.later.clear()
        self.follow(message, events)
        return events

    def _user(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        body = body_of(value)
        if self._command(sole_text(body.get("content")), value, message):
            return
        parts = take_parts(body, "content", USER_BLOCKS)
        _note_unread_content(parts, body, value, events)
        results = [part for part in parts if type(part) is ToolResult]
        said = [part for part in parts if type(part) is not ToolResult]
        holder = message
        if results and said:
            # The results go first and take the derived id, so that the next record's parent is the last of the two.
            identity = message.identity and f"{message.identity}:results"
            holder = evolve(message, id=f"{message.id}:results", identity=identity)
            events.append(holder)
            message.parent_id = holder.id
        if results:
            holder.role, holder.parts = "tool", [*results]
            self._results(results, as_object(value.get("toolUseResult") or value.get("tool_use_result")), message)
        if len(said) == 1 and (text := _text_of(said)).startswith(INTERRUPTED) and text.endswith("]"):
            message.content = notice("aborted", text)
            body.update(said[0].options.get("source", {}))
        elif said:
            message.compaction = value.get("isCompactSummary") is True
            self.compacted |= message.compaction
            if self._prompt(value, message, said) and not results and message.session_id == self.session_id:
                self._flush(self.queue.before_prompt(), message, events)
            drop_role(value, body, "user")

    def _command(self, text: str | None, marks: JsonObject, message: Message) -> bool:
        """Read a command or its output. The text stays in the record, since its wrapping has no other place."""
        if not text or not (command := read_command(text)):
            return False
        if command[0] == "user":
            self._prompt(marks, message, [command[1]])
        else:
            message.role, message.parts = "tool", [command[1]]
        return True

    def _prompt(self, marks: JsonObject, message: Message, parts: list[Part]) -> bool:
        """Returns whether the user typed any of it."""
        message.role, message.parts = "user", parts
        if (
            message.compaction
            or marks.get("isMeta") is True
            or marks.get("isSynthetic") is True
            or marks.get("promptSource") == "system"
            or marks.get("commandMode") == "task-notification"
            or as_object(marks.get("origin")).get("kind") == "task-notification"
            or message.session_id in self.helpers
        ):
            mark_injected(parts)
        if self.queue.unsent() and not message.compaction:
            self.queue.written(_text_of(parts))
        return any(part.provenance == "conversational" for part in parts)

    def _results(self, results: list[ToolResult], details: JsonObject, message: Message) -> None:
        own = details if len(results) == 1 else {}
        for result in results:
            note_spill(result, own)
        if not self.restored and (typed := [part for result in results for part in typed_in(result, own)]):
            self.later.append(answer := message_after(message, "answer"))
            answer.role, answer.parts = "user", typed
        agent = as_str(details.get("agentId"))
        if "totalTokens" in details and (agent in self.sidechains or not self.sidechains):
            self._borrow(self.tokens.final(agent or "", details, message), agent)

    def _assistant(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        body = body_of(value)
        if message.session_id == self.session_id:
            self._flush(self.queue.before_answer(_time_of(message) if self.queue.waiting else None), message, events)
            self.compacted = False
        parts = take_parts(body, "content", ASSISTANT_BLOCKS)
        _note_unread_content(parts, body, value, events)
        client_made = body.get("model") == _CLIENT_MADE
        message.response_id = take_str(body, "id")
        if not client_made:
            message.model = take_str(body, "model")
        version = as_str(value.get("version"))
        events += unread_usage(body.get("usage"), "input_tokens", "output_tokens", version=version, record=body)
        if usage := as_object(body.get("usage")):
            response = message.response_id or as_str(value.get("requestId"))
            self.tokens.count(usage, response, message)
            self.later += self.tokens.iterations(usage, response, message, as_str(value.get("advisorModel")))
        failed = value.get("isApiErrorMessage") is True or (client_made and _text_of(parts).startswith("API Error"))
        if failed and all(type(part) is Text and not part.options for part in parts):
            message.content = notice("error", _text_of(parts))
            return
        message.role, message.parts = "assistant", parts
        for call in [part for part in parts if type(part) is ToolCall]:
            self.may_be_warmup = False
            parts += () if self.restored else asked_in(call)
            if call.name in ("Task", "Agent"):
                task = as_object(call.params)
                facts = [as_str(task.get("subagent_type")), as_str(task.get("description")), message.id]
                remember(self.tasks, digest(task.get("prompt")), facts)
        if client_made or failed or self.may_be_warmup or message.session_id in self.helpers:
            mark_injected(parts)
        drop_role(value, body, "assistant")

    def _attachment(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        attachment = as_object(value.get("attachment"))
        kind = as_str(attachment.get("type"))
        file = as_object(as_object(attachment.get("content")).get("file")) if kind == "file" else {}
        if kind == "queued_command" and (parts := take_parts(attachment, "prompt", PROMPT_BLOCKS)):
            self._prompt(attachment, message, parts)
        elif text := take_str(file, "content"):
            part = File(file_name=take_str(attachment, "filename"), data=FileData("string", text))
            # After a compaction, it is the client that attaches the files which were last read.
            message.role, message.parts = "user", [part]
            if self.compacted or self.is_agent:
                mark_injected(message.parts)
        elif kind == "mcp_resource" and (text := _resource_text(attachment)):
            name = as_str(attachment.get("uri"))
            message.role, message.parts = "user", [File(file_name=name, data=FileData("string", text))]
        elif kind in ATTACHED_TEXTS:
            message.content = text_in([attachment.get(key) for key in ATTACHED_TEXTS[kind]]) or None
        elif kind == "model_call":
            self.tokens.model_call(attachment, message)
            events.append(_unread("attachment/model_call", value))
        else:
            events.append(_unread(f"attachment/{kind}", value))

    def _system(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        kind = as_str(value.get("subtype"))
        if kind in ("api_error", "api_retry"):
            message.content = notice("error", error_text(value.get("error")))
        elif kind == "away_summary" and (recap := take_str(value, "content")):
            message.role, message.parts = "tool", [command_output(recap, name="recap")]
        elif not (kind == "local_command" and self._command(as_str(value.get("content")), value, message)):
            message.content = take_text(value, "content" if "content" in value else "summary")
            if message.content is None or (kind and kind not in SYSTEM_TEXTS):
                events.append(_unread(f"system/{kind}", value))

    def _progress(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        data = as_object(value.get("data"))
        if agent := as_str(data.get("agentId")):
            body = as_object(as_object(data.get("message")).get("message"))
            self._borrow(self.tokens.relayed(agent, body, message), agent)
        events.append(_unread(f"progress/{data.get('type')}", value))

    def _borrow(self, counts: Iterable[Message], agent: str | None) -> None:
        """A subagent's tokens count in its parent only as far as its own archived records lack them."""
        for message in counts:
            if agent:
                message.identity = self.agent_identity(agent, message.copied_from)
                message.copied_from = f"{self.family}/agent-{agent}"
                mark_borrowed(message)
            self.later.append(message)

    def _queue_operation(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        self.queue.log(value, message.id, _time_of(message))
        is_prompt = value.get("operation") == "enqueue"
        is_moved = is_prompt and "content" not in value and value.keys() - _QUEUE_KEYS
        message.content = take_str(value, "content") if is_prompt else None
        events.append(_unread("queue-operation/no-content" if is_moved else "queue-operation", value))

    def _flush(self, prompts: list[Queued], message: Message, events: list[Event]) -> None:
        """Put prompts that only the queue recorded into the chain, before `message`."""
        for queued in prompts:
            prompt = _queued_prompt(queued, "prompt", message.session_id)
            prompt.parent_id, message.parent_id = message.parent_id, message.parent_id and prompt.id
            events.append(prompt)

    def _cost_state(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        if not self.is_agent and (value["type"] == "cost-state" or Place.of(self.name).is_audit):
            for usage in as_object(value.get("modelUsage")).values():
                events += unread_usage(usage, "inputTokens", "outputTokens")
            self.later += self.totals.untold(value, message)
        events.append(_unread(value["type"], value))

    def _title(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        is_moved = TITLES[value["type"]][1] not in value
        self.take_title(value, message, events)
        events.append(_unread(f"{value['type']}/no-content" if is_moved else "title", value))

    def _other(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        """Bookkeeping and unknown records stay whole in `options`, with any text that they repeat."""
        events.append(_unread(as_str(value.get("type")), value))


_READERS: dict[str | None, Callable[[TranscriptParser, JsonObject, Message, list[Event]], None]] = {
    "user": TranscriptParser._user,
    "assistant": TranscriptParser._assistant,
    "attachment": TranscriptParser._attachment,
    "system": TranscriptParser._system,
    **dict.fromkeys(("cost-state", "result"), TranscriptParser._cost_state),
    "progress": TranscriptParser._progress,
    "queue-operation": TranscriptParser._queue_operation,
    **dict.fromkeys(TITLES, TranscriptParser._title),
}


def _queued_prompt(queued: Queued, suffix: str, session_id: str) -> Message:
    prompt = Message(id=f"{queued.id}:{suffix}", session_id=session_id, role="user", timestamp=as_time(queued.time))
    prompt.parts = take_parts({"text": queued.text}, "text", PROMPT_BLOCKS)
    return prompt


def _resource_text(attachment: JsonObject) -> str:
    contents = map(as_object, as_list(as_object(attachment.get("content")).get("contents")))
    return "\n".join(filter(None, (as_str(content.get("text")) for content in contents)))


def _time_of(message: Message) -> str | None:
    return iso_time(message.timestamp) if message.timestamp else None


def _text_of(parts: Iterable[Part]) -> str:
    return "\n".join(part.text or "" for part in parts if type(part) is Text)


def _unread(kind: str | None, record: JsonObject) -> Unread:
    return Unread(kind, as_str(record.get("version")))


def _note_unread_content(parts: list[Part], body: JsonObject, record: JsonObject, events: list[Event]) -> None:
    if not parts and type(body.get("content")) is not list:
        events.append(_unread(f"{record.get('type')}/no-content", record))
    for part in parts:
        if type(part) is ToolResult and part.result is None and as_object(part.options.get("source")).keys() - {"type"}:
            events.append(_unread("tool_result/no-content", record))
    events += (_unread(f"block/{as_object(block).get('type')}", record) for block in as_list(body.get("content")))
