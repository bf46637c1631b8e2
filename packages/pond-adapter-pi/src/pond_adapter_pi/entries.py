"""A pi session file, of any format from 1 to 4: a header, then a tree of entries."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar, Literal, Self

import attrs

from pond_adapter_pi.further import further_messages
from pond_adapter_pi.lanes import main_tip_key, writes_in
from pond_adapter_pi.layout import run_in, session_id_in, spawner_in
from pond_adapter_pi.messages import (
    ROLES,
    TOKENS,
    as_typed,
    fill_compaction,
    fill_custom,
    fill_from_body,
    fill_summary,
    take_usage,
)
from pond_core.adapters import (
    Event,
    JsonObject,
    Message,
    Original,
    Problem,
    Record,
    RecordParser,
    Retract,
    Session,
    SessionUpdate,
    Text,
    Unread,
    as_count,
    as_label,
    as_list,
    as_object,
    as_str,
    as_time,
    epoch_ms,
    json_hash,
    json_lines,
    message_after,
    notice,
    source_options,
    split_injected,
    take_str,
    take_time,
    unread_usage,
)

# What Pond adds to the header and to the entries of a session that it writes from another client's.
RESTORED_FROM = "pondRestoredFrom"
COPIED_FROM = "pondCopiedFrom"


_NEWEST_FORMAT = 4
_LINE_KINDS = ("record", "lane", "fact", "value", "list", "usage")
_ONLY_IN_FORMAT_1_HEADERS = frozenset({"provider", "modelId", "thinkingLevel", "branchedFrom"})
# What pi adds or changes when it migrates or forks a file, and what says only where in the file an entry lies.
_PLACEMENT = frozenset({"id", "parentId", "firstKeptEntryIndex", "firstKeptEntryId", "kind", "lane", "seq"})
_SUMMARIES = ("compaction", "branch_summary")
_OUTCOMES: dict[str | None, Literal["error", "aborted"]] = {"failed": "error", "aborted": "aborted"}
_FILLERS: dict[str, Callable[[Message, JsonObject], None]] = {
    "message": lambda message, entry: fill_from_body(message, as_object(entry.get("message"))),
    "custom_message": fill_custom,
    "compaction": fill_compaction,
    "branch_summary": fill_summary,
}


@attrs.define
class EntryParser(RecordParser):
    """Reads pi's entries. A client built on pi overrides `agent`, `injected`, `describe`, `file_of` or `message`.

    Format 1 has no entry ids, and pi gives it random ones when it rewrites the file. So a file that began in format 1
    is `numbered`: its messages are known by their place for good, and `places` maps pi's ids to those.
    """

    agent: ClassVar[str] = "pi-coding-agent"
    injected: ClassVar[re.Pattern[str]] = re.compile(
        r'\A(?:<skill name="[^"\n]+" location="[^"\n]+">\n.*?\n</skill>\s*)+', re.DOTALL
    )
    """What the client puts into a prompt around the user's own words."""

    session_id: str
    context: JsonObject = attrs.Factory(dict)
    opened: bool = False
    forked_from: str | None = None
    created_ms: int | None = None
    numbered: bool = False
    count: int = 0
    places: dict[str, int] = attrs.Factory(dict)
    spawned_by: str | None = None
    run: str | None = None  # the identity of the parent's copy of this subagent, until a message here has it too
    model: str | None = None
    provider: str | None = None
    leaf: str | None = None
    latest_ms: int | None = None
    queued: dict[str, str] = attrs.Factory(dict)  # the message that stands for a prompt until its entry is written
    ahead: dict[str, int] = attrs.Factory(dict)  # by how much usage lines without an entry exceed the summaries' usage

    @classmethod
    def start(cls, original: Original) -> Self:
        spawned_by = as_str(original.context.get("parent")) or spawner_in(original.name)
        return cls(session_id_in(original.name), original.context, spawned_by=spawned_by, run=run_in(original.name))

    def _convert_line(self, line: bytes, number: int) -> list[Event]:
        lines = _split(line) if line.startswith(b"[") or line.endswith(b"]\n") else [line]
        return [event for one in lines for event in RecordParser._convert_line(self, one, number)]

    def is_record(self, value: JsonObject) -> bool:
        return value.keys() >= {"kind", "seq"} or value.keys() >= {"type", "timestamp"}

    def convert(self, record: Record) -> Iterable[Event]:
        if not self.opened:
            self.opened = True
            if record.value.get("type") == "session" or record.value.get("kind") == "header":
                yield from self._header(record)
                return
            yield Problem("the file does not start with a session header; its name serves as the id", record.line)
            yield self.describe(Session(id=self.session_id, source_agent=self.agent), {})
        entry = record.value
        if title := _title(entry):
            yield SessionUpdate(session_id=self.session_id, title=title)
        kind = _kind(entry)
        role = as_str(as_object(entry.get("message")).get("role"))
        if kind not in _FILLERS or (kind == "message" and role not in ROLES):
            yield Unread(f"message/{role}" if kind == "message" else kind)
        body = as_object(entry.get("message", entry))
        yield from unread_usage(body.get("usage"), "input", "output", record=body if role == "assistant" else None)
        if kind == "message" and role in ("user", "assistant") and "content" not in body:
            yield Unread(f"message/{role}/no-content")
        message = self.message(record)
        self._count_once(kind, entry, message)
        further = list(further_messages(message, self.context, lambda run: self.file_of(run, message)))
        if message.role != "system":
            left = as_list(as_object(entry.get("message", entry)).get("content"))
            yield from (Unread(f"block/{as_object(block).get('type')}") for block in left)
            yield from (Unread("block/text") for part in message.parts if isinstance(part, Text) and part.text is None)
        yield from self._queue(kind, entry, message)
        yield message
        yield from further
        if self.run:
            mark = message_after(message, "run")
            mark.identity, mark.copied_from, self.run = self.run, None, None
            yield mark

    def describe(self, session: Session, header: JsonObject) -> Session:
        """Complete the session from what is left of its header."""
        if as_label(header.get("cwd")):
            session.project = header.pop("cwd")
        if self.spawned_by and self.spawned_by != session.id:
            session.source_agent = f"{self.agent}/subagent"
            session.parent_session_id, session.relation = self.spawned_by, "subagent"
        return session

    def file_of(self, run: JsonObject, report: Message) -> str:
        """The path of a subagent's own file, by the run as a tool's result reports it. Empty if it has none."""
        return as_str(run.get("sessionFile")) or ""

    def message(self, record: Record) -> Message:
        """The message for an entry."""
        entry = record.value
        source_hash = json_hash({key: value for key, value in entry.items() if key not in _PLACEMENT})
        body = as_object(entry.get("message"))
        # Two clocks and the content tell an entry from all others, and unlike its id they survive a migration.
        salt = "" if "timestamp" in body else entry.get("id", self.session_id)
        message = self._place(record)
        message.source_hash = source_hash
        message.timestamp = take_time(entry, "timestamp")
        self._fill(message, entry)
        if message.role == "user":
            message.parts = as_typed(split_injected(message.parts, self.injected))
        message.copied_from = take_str(entry, COPIED_FROM)
        if not message.copied_from:
            message.copied_from = self.forked_from if self._precedes_session(message) else None
            message.identity = f"pi:{message.source_hash:016x}{salt}" if message.timestamp else None
        if entry.get("message") == {}:
            del entry["message"]
        if entry.get("type") == "message" and message.role != "system":
            del entry["type"]
        message.options |= source_options(entry)
        if message.compaction and (first_kept := self._first_kept(entry)):
            message.options["first_kept_id"] = first_kept
        return message

    def _fill(self, message: Message, entry: JsonObject) -> None:
        kind = _kind(entry)
        if message.timestamp:
            self.latest_ms = epoch_ms(message.timestamp)
        if entry.get("kind") not in _LINE_KINDS:
            self.leaf = message.id
            if fill := _FILLERS.get(kind):
                fill(message, entry)
            take_usage(message, entry)
        elif _is_adjustment(entry) or _lacks_entry(entry):  # the other lines about usage repeat what entries say
            take_usage(message, entry)
            message.timestamp = message.timestamp or as_time(self.latest_ms)
        elif kind == "record/operation_finished" and (outcome := _OUTCOMES.get(as_str(entry.get("outcome")))):
            message.content = notice(outcome, as_str(as_object(entry.get("error")).get("message")))
        elif (key := main_tip_key(entry)) and (tip := as_str(entry.get(key))) and tip != self.leaf:
            message.content, message.parent_id, self.leaf = notice("rewound"), tip, tip
        elif (prompt := _queued(entry)[1]).get("role") == "user":
            message.id, message.parent_id = f"{message.id}:queued", self.leaf
            fill_from_body(message, prompt)
        if message.role == "assistant" or kind == "model_change":
            self.model = message.model or as_str(entry.get("modelId")) or self.model
            self.provider = as_str(as_object(entry.get("message", entry)).get("provider"))
        elif kind == "usage" and not _lacks_entry(entry):
            message.model = take_str(entry, "model")
        elif _lacks_entry(entry) or (kind in _SUMMARIES and "usage" in entry and not entry.get("fromHook")):
            message.model = self.model  # pi has the session's model write its summaries
            message.options = {"provider": self.provider} if self.provider else {}

    def _count_once(self, kind: str, entry: JsonObject, message: Message) -> None:
        """The requests for a summary, failed ones too, have usage lines that name no entry. Its entry repeats some."""
        if as_object(entry.get("details")).get("source") == "v3-import":
            self.ahead = {}
        sign = 1 if _lacks_entry(entry) else -1 if kind in _SUMMARIES and not message.copied_from else 0
        for name in TOKENS.values() if sign else ():
            if count := getattr(message, name):
                before = self.ahead.get(name, 0)
                self.ahead[name] = before + sign * count
                setattr(message, name, min(count, max(sign * self.ahead[name], 0)))

    def _queue(self, kind: str, entry: JsonObject, message: Message) -> Iterator[Retract]:
        """A queued prompt gives way to its entry, or is taken back."""
        if message.role == "user" and (target := _queued(entry)[0]):
            self.queued[target] = message.id
            return
        cancelled = entry.get("entryId") if kind == "record/queue_cancelled" else _queued(entry)[0]
        if waiting := self.queued.pop(as_str(cancelled) or message.id, None):
            yield Retract(self.session_id, (waiting,))

    def _header(self, record: Record) -> Iterator[Event]:
        header = record.value
        version = header.get("version", header.get("v", 1))
        if version not in range(1, _NEWEST_FORMAT + 1):
            yield Problem(f"unknown layout: format {version!r} is read as if it were {_NEWEST_FORMAT}", record.line)
        self.session_id = take_str(header, "id") or self.session_id
        self.numbered = version == 1 or not _ONLY_IN_FORMAT_1_HEADERS.isdisjoint(header)
        session = Session(id=self.session_id, source_agent=self.agent)
        session.created_at = take_time(header, "timestamp") or take_time(header, "createdAt")
        self.created_ms = epoch_ms(session.created_at) if session.created_at else None
        path = as_str(header.get("parentSession")) or as_str(header.get("branchedFrom")) or ""
        parent_id = take_str(header, "parentSessionId") or session_id_in(path)
        if origin := take_str(header, RESTORED_FROM):
            session.parent_session_id, session.relation = origin, "continuation"
        elif parent_id and parent_id != session.id:
            session.parent_session_id, session.relation = parent_id, "fork"
            self.forked_from = parent_id
        session = self.describe(session, header)
        session.options = source_options(header)
        yield session
        yield Unread("header")

    def _place(self, record: Record) -> Message:
        """An empty message with the entry's id and parent."""
        entry = record.value
        if not self.numbered:
            own_id, parent_id = take_str(entry, "id"), take_str(entry, "parentId")
            if entry.get("kind") in ("value", "list"):  # which share a line, or move up as a database drops others
                own_id = f"{self.session_id}:write-{entry.get('seq')}"
            own_id = own_id or f"{self.session_id}:{record.position}"
            return Message(id=own_id, session_id=self.session_id, role="system", parent_id=parent_id)
        # Entries are counted rather than lines, as the rewrite drops blank and damaged ones.
        parent = self.places.get(as_str(entry.get("parentId")) or "") if "parentId" in entry else self.count
        self.count += 1
        if own_id := as_str(entry.get("id")):
            self.places[own_id] = self.count
        return Message(
            id=f"{self.session_id}:{self.count + 1}",
            session_id=self.session_id,
            role="system",
            parent_id=f"{self.session_id}:{parent + 1}" if parent else None,
        )

    def _first_kept(self, compaction: JsonObject) -> str | None:
        """The oldest message that pi goes on sending beside the summary."""
        entry_id = as_str(compaction.get("firstKeptEntryId"))
        if not self.numbered:
            return entry_id
        place = self.places.get(entry_id or "") or as_count(compaction.get("firstKeptEntryIndex"))
        return f"{self.session_id}:{place + 1}" if place else None

    def _precedes_session(self, message: Message) -> bool:
        return bool(message.timestamp and self.created_ms and epoch_ms(message.timestamp) < self.created_ms)


def _split(line: bytes) -> list[bytes]:
    """A line for each write of a transaction, and one for a torn line that the transaction was appended to."""
    start = 0
    while start >= 0:
        if writes := writes_in(line[start:]):
            return [line[:start] + b"\n", *(json_lines([write]) for write in writes)]
        start = line.find(b'[{"kind":', start + 1)
    return [line[1:] if line.startswith(b'[{"kind":') else line]  # of a damaged transaction, the first write is saved


def _kind(entry: JsonObject) -> str:
    """An entry's type, or the kind of another line of format 4. An entry of type `usage` has a `kind` of its own."""
    if entry.get("kind") not in _LINE_KINDS:
        return as_str(entry.get("type")) or as_str(entry.get("kind")) or "untyped"
    return f"record/{entry.get('type')}" if entry["kind"] == "record" else str(entry["kind"])


def _title(entry: JsonObject) -> str | None:
    if entry.get("namespace") == "pi.session.name":
        return as_label(entry.get("value"))
    is_name = entry.get("type") == "session_info" or entry.get("fact") == "name"
    return as_label(entry.get("name")) if is_name else None


def _is_adjustment(line: JsonObject) -> bool:
    """Usage that no entry holds. On upgrading a file, pi also books the sum of its entries as one."""
    adjusts = line.get("adjustment") or line.get("cause") == "adjustment"
    return bool(adjusts) and as_object(line.get("details")).get("source") != "v3-import"


def _lacks_entry(line: JsonObject) -> bool:
    return line.get("kind") == "usage" and not (line.get("entryId") or line.get("adjustment"))


def _queued(line: JsonObject) -> tuple[str | None, JsonObject]:
    """The id that a queued message will get, and the message."""
    if line.get("namespace") == "pi.pending.entry":
        return as_str(line.get("key")), as_object(as_object(line.get("value")).get("payload"))
    target = as_object(line.get("target")) if line.get("type") == "queue_enqueued" else {}
    return as_str(target.get("id")), as_object(target.get("message"))
