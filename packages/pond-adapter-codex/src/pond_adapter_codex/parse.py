"""A Codex rollout as events: one message for each line.

The conversation is read from the model's history (`response_item`). The interface's view of it (`event_msg`) repeats
the same text, and stays whole in system messages.
"""

import re
from collections.abc import Callable, Iterable
from hashlib import blake2b
from typing import Self

from attrs import Factory, define, field, setters

from pond_adapter_codex import usage
from pond_adapter_codex.header import RESTORED_FROM, read_header
from pond_adapter_codex.items import ITEM_READERS
from pond_adapter_codex.layout import RolloutName
from pond_adapter_codex.replay import Replay, is_prompt
from pond_core.adapters import (
    Event,
    Json,
    JsonObject,
    Message,
    Original,
    Record,
    RecordParser,
    Retract,
    SessionUpdate,
    Text,
    as_count,
    as_label,
    as_object,
    as_str,
    dump_json,
    epoch_ms,
    mark_injected,
    source_options,
    take_str,
    take_time,
)

_CWD = re.compile(r"<environment_context>.*?(?:<cwd>|Current working directory: )([^<\n]+)", re.DOTALL)
_REMEMBERED_PROMPTS = 200
_LONGEST_ROLLBACK = 1_000_000  # records; more means a damaged ordinal


def _as_replay(state: Json) -> Replay:
    return state if isinstance(state, Replay) else Replay(**state)


@define(on_setattr=setters.NO_OP)
class RolloutParser(RecordParser):
    name: str
    title: str | None
    reverted_at: int | None
    replay: Replay = field(converter=_as_replay)
    session_id: str = ""
    rollout_id: str = ""
    has_project: bool = False
    cwd: str | None = None
    model: str | None = None
    total: list[int] | None = None
    total_is_inherited: bool = False  # until the model has answered in this file
    prompts: list[int] = Factory(list)  # the positions that a rollback can return to
    position: int = 0

    @classmethod
    def start(cls, original: Original) -> Self:
        return cls(original.name, original.context.get("title"), original.context.get("reverted_at"), Replay(""))

    def is_record(self, value: JsonObject) -> bool:
        bare_item = not self.model and as_str(value.get("type")) in ITEM_READERS  # only old files have those
        return ("payload" in value and "type" in value) or "record_type" in value or bare_item

    def convert(self, record: Record) -> Iterable[Event]:
        value = record.value
        events: list[Event] = []
        # Until late 2025 the header and the items had no envelope.
        payload = as_object(value["payload"]) if "payload" in value else value
        envelope, opening = as_str(value.get("type")), not self.session_id
        header = opening and self._open(record, payload, events)
        ordinal = as_count(value.get("ordinal"))
        self.position = record.line if ordinal is None else ordinal + 1
        message = Message(
            id=f"{self.rollout_id}:{record.position if ordinal is None else self.position}",
            session_id=self.session_id,
            role="system",
            timestamp=take_time(value, "timestamp"),
        )
        events.append(message)
        restored_from = take_str(value, RESTORED_FROM)
        if header:
            self._header(payload, message)
        else:
            kind = as_str(payload.get("type")) or envelope or ""
            self.replay.advance(kind, payload, ordinal, message)
            if envelope == "response_item" or payload is value:
                self._item(kind, value, payload, message, events)
            elif kind == "token_count":
                self._token_count(payload, message)
            else:
                if reader := _READERS.get(kind):
                    reader(self, payload, message, events)
                self.replay.identify(f"{envelope}.{kind}", message)
        if restored_from:
            message.copied_from, message.identity = restored_from, None
        message.options = source_options(value)
        if self.reverted_at is not None and self.position > self.reverted_at and not header:
            events.append(Retract(self.session_id, (message.id,)))
        return events

    def _open(self, record: Record, payload: JsonObject, events: list[Event]) -> bool:
        """Declare the session, and say whether this first record is its header."""
        name, thread = RolloutName.of(self.name), as_str(payload.get("id"))
        header = record.value.get("type", "session_meta") == "session_meta" and "record_type" not in payload
        if record.line > 1 and name.thread_id not in (None, thread):
            header = False  # the header is damaged, and this is the parent's, which a fork replays
            self.replay.origin = thread if record.value.get("type") == "session_meta" else None
        self.session_id = self.replay.thread = (header and thread) or name.thread_id or name.key
        self.rollout_id = name.revert_id or self.session_id
        session = read_header(self.session_id, payload if header else {}, name)
        session.title, self.has_project = self.title, session.project is not None
        events.append(session)
        return header

    def _header(self, meta: JsonObject, message: Message) -> None:
        # Restoring into another folder changes `cwd`, and must not make this another record.
        lasting = dump_json({key: value for key, value in meta.items() if key != "cwd"})
        message.source_hash = int.from_bytes(blake2b(lasting, digest_size=8).digest())
        self.total_is_inherited = bool(meta.get("history_base") or meta.get("forked_from_id"))
        if not meta.get("history_base"):  # which points at the parent's history rather than replaying it
            replay = self.replay
            replay.first_own_ordinal = as_count(meta.get("subagent_history_start_ordinal"))
            spawned_by = as_str(meta.get("parent_thread_id")) if replay.first_own_ordinal else None
            replay.origin = as_str(meta.get("forked_from_id")) or spawned_by
            replay.latest_ms = epoch_ms(message.timestamp) if message.timestamp else None

    def _item(self, kind: str, value: JsonObject, item: JsonObject, message: Message, events: list[Event]) -> None:
        if reader := ITEM_READERS.get(kind):
            reader(item, message)
        if message.role == "assistant":
            message.model, self.total_is_inherited = self.model, False
            if item.get("phase") == "final_answer":
                kind = "answer"  # a subagent inherits answers without the commentary before them
            if as_object(value.get("metadata")).get("compaction_output") is True:
                mark_injected(message.parts)
        elif is_prompt(message):
            self.prompts = [*self.prompts[-_REMEMBERED_PROMPTS:], self.position]
        if message.role == "user" and not self.has_project:
            texts = (part.text or "" for part in message.parts if type(part) is Text and part.provenance == "injected")
            self._locate(next((found[1] for text in texts if (found := _CWD.search(text))), None), events)
        self.replay.identify(kind, message)

    def _token_count(self, payload: JsonObject, message: Message) -> None:
        info = as_object(payload.get("info"))
        total, last = usage.read_counts(info.get("total_token_usage")), usage.read_counts(info.get("last_token_usage"))
        inherited = self.total_is_inherited and not self.replay.origin and self.total is None
        counts = None if inherited else usage.increase(self.total, total, last)
        self.total = total or self.total
        if counts:
            usage.charge(message, counts, info)
            message.model = self.model
        self.replay.identify("usage" if counts else "token_count", message, str(total) if counts and total else None)

    def _turn_context(self, payload: JsonObject, message: Message, events: list[Event]) -> None:
        self.model = as_str(payload.get("model")) or self.model
        self._locate(payload.get("cwd"), events)

    def _locate(self, cwd: Json, events: list[Event]) -> None:
        if cwd != self.cwd and as_label(cwd):
            self.has_project, self.cwd = True, cwd
            events.append(SessionUpdate(session_id=self.session_id, project=cwd))

    def _compacted(self, payload: JsonObject, message: Message, events: list[Event]) -> None:
        """A summary that the provider made is encrypted, so no other client could start from it."""
        message.content = take_str(payload, "message")
        message.compaction = message.content is not None

    def _renamed(self, payload: JsonObject, message: Message, events: list[Event]) -> None:
        own = payload.get("thread_id", self.session_id) == self.session_id
        if own and not self.title and (title := as_label(payload.get("thread_name"))):
            events.append(SessionUpdate(session_id=self.session_id, title=title))

    def _rolled_back(self, payload: JsonObject, message: Message, events: list[Event]) -> None:
        if (turns := as_count(payload.get("num_turns"))) and self.prompts:
            positions = range(self.prompts[-turns:][0], self.position)[-_LONGEST_ROLLBACK:]
            del self.prompts[-turns:]
            events.append(Retract(self.session_id, tuple(f"{self.rollout_id}:{at}" for at in positions)))


_READERS: dict[str, Callable[[RolloutParser, JsonObject, Message, list[Event]], None]] = {
    "turn_context": RolloutParser._turn_context,
    "compacted": RolloutParser._compacted,
    "thread_name_updated": RolloutParser._renamed,
    "thread_rolled_back": RolloutParser._rolled_back,
}
