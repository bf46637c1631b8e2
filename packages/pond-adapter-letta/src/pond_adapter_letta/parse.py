"""A conversation of the local backend, which stores pi's messages, and the log of one that Letta's server keeps."""

import html
import re
from collections.abc import Iterator
from typing import Self

import attrs

from pond_adapter_letta.layout import AGENT, MESSAGES
from pond_adapter_pi import forks as pi
from pond_core import adapters as pond
from pond_core.adapters import Event, JsonObject, Message, as_object, as_str, take_str

_INJECTED = re.compile(r"<(system-reminder|system-alert|task-notification)>.*?(?:</\1>\s*|\Z)", re.DOTALL)
_FOLDER = re.compile(r"^- \*\*Current working directory\*\*: (.+)$", re.MULTILINE)
_SAVED = re.compile(r"\[Full (?:output|file content) written to: ([^\]\n]+)\]")
_COMMAND = re.compile(r"<bash-input>(.*?)</bash-input>", re.DOTALL)
_RESPONSE = re.compile(r"<ask-user-question-response>(.*?)</ask-user-question-response>", re.DOTALL)
_NUMBERED = re.compile(r":ui-msg-(\d{1,15})\Z")
# The local backend records every result as a success, so only the words tell.
_SHELL = r"Exit code: -?[1-9]|Command timed out|Foreground `sleep` is blocked|Error\b"
_FAILED = {
    **dict.fromkeys(("Bash", "shell", "shell_command", "ShellCommand", "run_shell_command"), re.compile(_SHELL)),
    "Read": re.compile(r"Error\b|File does not exist|Path is a directory|Permission denied|Cannot read|.*too large: "),
    **dict.fromkeys(("Edit", "MultiEdit", "Write"), re.compile(r'(?!(?:\{"message":")?(?:Successfully|Applied))')),
}
_OTHERWISE = re.compile(r'Error: |\{"error":')


def parse(original: pond.Original, state: pond.Json) -> Iterator[Event]:
    return (ConversationParser if original.name.endswith(MESSAGES) else LogParser).parse(original, state)


@attrs.define
class ConversationParser(pond.RecordParser):
    """Messages go by their own ids, since the entries around them get new ones whenever the file is rewritten."""

    session_id: str
    context: JsonObject
    opened: bool = False
    created_ms: int = 0
    folder: str | None = None
    highest: int = 0
    ids: dict[str, str] = attrs.Factory(dict)  # each entry's message, since the latest compaction

    @classmethod
    def start(cls, original: pond.Original) -> Self:
        return cls(original.key, original.context)

    def is_record(self, value: JsonObject) -> bool:
        return value.keys() >= {"type", "timestamp"} or value.keys() >= {"id", "role", "metadata"}

    def convert(self, record: pond.Record) -> Iterator[Event]:
        entry = record.value
        if not self.opened:
            is_header = entry.get("type") == "session"
            yield self._open(entry if is_header else {})
            if is_header:
                yield pond.Unread("session")
                return
        if "type" not in entry and "role" in entry:  # early releases wrote bare messages
            entry = {"type": "message", "message": entry}
        kind, body = as_str(entry.get("type")), as_object(entry.get("message"))
        message = self._place(entry, body, record)
        if (count := _NUMBERED.search(message.id)) and int(count[1]) <= self.highest:
            yield pond.Retract(self.session_id, (message.id,))  # a later state of a message takes its place
        self.highest = max(self.highest, int(count[1]) if count else 0)
        if summary := as_str(as_object(as_object(body.get("metadata")).get("compaction")).get("summary")) or (
            kind == "compaction" and as_str(entry.get("summary"))
        ):
            self._compact(message, entry, summary)
        elif kind == "message" and "content" in body:
            yield from self._fill(message, body)
        else:
            yield pond.Unread(f"message/{body.get('role')}/no-content" if kind == "message" else kind)
        message.options |= pond.source_options(entry)
        yield message
        yield from pi.further_messages(message, {}, lambda run: "")

    def _open(self, header: JsonObject) -> pond.Session:
        session = pond.Session(id=self.session_id, source_agent=AGENT, title=self.context.get("title"))
        session.project = self.folder = pond.as_label(header.get("cwd"))
        session.created_at = pond.take_time(header, "timestamp")
        self.opened, self.created_ms = True, pond.epoch_ms(session.created_at) if session.created_at else 0
        if origin := as_str(header.get(pi.RESTORED_FROM)):
            session.parent_session_id, session.relation = origin, "continuation"
        elif parent := self.context.get("parent"):
            session.source_agent, session.parent_session_id, session.relation = f"{AGENT}/subagent", parent, "subagent"
        session.options = pond.source_options(header)
        return session

    def _place(self, entry: JsonObject, body: JsonObject, record: pond.Record) -> Message:
        own = f"{self.session_id}:{take_str(body, 'id') or record.position}"  # each conversation counts from 1
        message = Message(id=own, session_id=self.session_id, role="system")
        if entry_id := as_str(entry.get("id")):
            self.ids[entry_id] = own
        message.timestamp = pond.take_time(entry, "timestamp") or pond.as_time(body.get("timestamp"))
        # A fork gives its copies new ids, and changes nothing else but their metadata.
        message.source_hash = pond.json_hash({k: v for k, v in body.items() if k != "metadata"} or entry)
        message.copied_from = as_str(as_object(body.get("metadata")).get(pi.COPIED_FROM))
        if not message.copied_from and (time := pond.as_time(body.get("timestamp"))):
            message.identity = f"letta:{message.source_hash:016x}"
            message.copied_from = self.context.get("parent") if pond.epoch_ms(time) < self.created_ms else None
        return message

    def _compact(self, message: Message, entry: JsonObject, summary: str) -> None:
        message.content, message.compaction = summary, True
        if kept := self.ids.get(first := as_str(entry.get("firstKeptEntryId")) or ""):
            message.options["first_kept_id"] = kept
        entries = list(self.ids)
        self.ids = {key: self.ids[key] for key in entries[entries.index(first) if kept else -1 :]}

    def _fill(self, message: Message, body: JsonObject) -> Iterator[Event]:
        role = body.get("role")
        yield from pond.unread_usage(body.get("usage"), "input", "output", record=body if role == "assistant" else None)
        pi.fill_from_body(message, body)
        if message.role == "system":
            yield pond.Unread(f"message/{role}")
        yield from (pond.Unread(f"block/{as_object(left).get('type')}") for left in pond.as_list(body.get("content")))
        if hour := pond.as_count(as_object(body.get("usage")).get("cacheWrite1h")):
            message.options["cache_write_1h_tokens"] = hour
        is_own = pi.COPIED_FROM not in as_object(body.get("metadata"))
        if message.role == "user" and is_own:
            message.parts = list(_as_typed(message.parts))
            if (folder := _folder_in(message)) and folder != self.folder:
                self.folder = folder
                yield pond.SessionUpdate(session_id=self.session_id, project=folder)
        for result in (part for part in message.parts if isinstance(part, pond.ToolResult)):
            text = as_str(result.result) if is_own and not result.is_failure else None
            if text and _FAILED.get(result.name or "", _OTHERWISE).match(text):
                result.is_failure, body["isError"] = True, False
            _mark_spill(result)


@attrs.define
class LogParser(pond.RecordParser):
    """What the client showed of each finished turn. All lines of a turn bear the time of its end."""

    session_id: str
    opened: bool = False

    @classmethod
    def start(cls, original: pond.Original) -> Self:
        return cls(original.key)

    def is_record(self, value: JsonObject) -> bool:
        return value.keys() >= {"kind", "captured_at"}

    def convert(self, record: pond.Record) -> Iterator[Event]:
        line, kind = record.value, as_str(record.value.get("kind"))
        message = pond.unknown_record(self.session_id, record)
        message.timestamp = pond.take_time(line, "captured_at")
        if not self.opened:
            self.opened = True
            yield pond.Session(id=self.session_id, source_agent=AGENT, created_at=message.timestamp)
        result = None
        if kind == "tool_call":
            name, params = take_str(line, "name"), pond.unpack_json(line.pop("argsText", None))
            message.role, message.parts = "assistant", [pond.ToolCall(call_id=message.id, name=name, params=params)]
            if (text := pond.take_text(line, "resultText")) is not None:
                result = pond.ToolResult(
                    call_id=message.id, name=name, result=text, is_failure=line.get("resultOk") is False
                )
                _mark_spill(result)
        elif kind not in ("user", "assistant", "reasoning", "error") or (text := pond.take_text(line, "text")) is None:
            yield pond.Unread(kind)
        elif kind == "error":
            message.content = pond.notice("error", text)
        elif kind == "user":
            message.role, message.parts = "user", list(_as_typed([pond.Text(text=text)]))
        else:
            message.role = "assistant"
            message.parts = [pond.Reasoning(text=text) if kind == "reasoning" else pond.Text(text=text)]
        yield message
        if folder := _folder_in(message):
            yield pond.SessionUpdate(session_id=self.session_id, project=folder)
        if result:
            yield attrs.evolve(pond.message_after(message, "result"), role="tool", parts=[result])


def _as_typed(parts: list[pond.Part]) -> Iterator[pond.Part]:
    """The client passes on `!` commands and the answers to its questions within what it adds to a prompt."""
    for part in pond.split_injected(parts, _INJECTED):
        yield part
        added = part.text or "" if isinstance(part, pond.Text) and part.provenance == "injected" else ""
        yield from map(pond.shell_input, _COMMAND.findall(added))
        for response in _RESPONSE.findall(added):
            answers = as_object(as_object(pond.load_object(html.unescape(response))).get("answers"))
            yield from (pond.Text(text=text) for text in answers.values() if as_str(text))


def _folder_in(message: Message) -> str | None:
    texts = (part.text or "" for part in message.parts if isinstance(part, pond.Text) and part.provenance == "injected")
    return next((found[1] for text in texts if (found := _FOLDER.search(text)) and pond.is_absolute(found[1])), None)


def _mark_spill(result: pond.ToolResult) -> None:
    if saved := _SAVED.search(as_str(result.result) or ""):
        pond.mark_spilled(result, saved[1])
