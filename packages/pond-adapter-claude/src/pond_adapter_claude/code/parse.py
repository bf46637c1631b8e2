"""A Claude Code transcript as events: one message for each record."""

from collections.abc import Callable, Iterable
from typing import Self, TypeVar

from attrs import Factory, define, evolve

from pond_adapter_claude.code.blocks import ASSISTANT_BLOCKS, PROMPT_BLOCKS, USER_BLOCKS, take_parts
from pond_adapter_claude.code.layout import AGENT, Place
from pond_adapter_claude.code.records import body_of, content_of, digest, drop_role, is_warmup
from pond_core.adapters import (
    Event,
    JsonObject,
    Message,
    Original,
    Part,
    Record,
    RecordParser,
    Relation,
    Session,
    SessionUpdate,
    ToolCall,
    ToolResult,
    as_count,
    as_label,
    as_object,
    as_str,
    mark_injected,
    source_options,
    take_str,
    take_text,
    take_time,
)

RESTORED_FROM = "restoredFrom"
"""The key with which Pond marks the records that it writes from another client's session."""

_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_TITLES = {"summary": (1, "summary"), "ai-title": (2, "aiTitle"), "custom-title": (3, "customTitle")}  # rank, key
_HELPER_AGENTS = ("agent-acompact-", "agent-aprompt_suggestion-")
_CLIENT_MADE = "<synthetic>"
_REMEMBERED = 32  # entries in each table of the state
_REMEMBERED_SIDECHAIN_RECORDS = 128

_Value = TypeVar("_Value")


@define
class TranscriptParser(RecordParser):
    name: str
    meta: JsonObject
    session_id: str | None = None
    is_agent: bool = False
    helpers: list[str] = Factory(list)  # sessions that the client runs for itself, in which nothing is conversation
    has_project: bool = False
    cwd: str | None = None
    has_branch: bool = False
    has_lineage: bool = False
    title_rank: int = 0
    summaries: dict[str, str] = Factory(dict)  # by the uuid of a record not seen yet
    recent: dict[str, None] = Factory(dict)  # uuids that a summary may yet name
    usage: dict[str, list[int]] = Factory(dict)  # the counts so far, by response
    tasks: dict[str, list[str | None]] = Factory(dict)  # agent type, title and calling message, by prompt
    sidechains: dict[str, str] = Factory(dict)  # the inline subagent's name, by record uuid or agent id

    @classmethod
    def start(cls, original: Original) -> Self:
        return cls(original.name, original.context)

    def is_record(self, value: JsonObject) -> bool:
        return "type" in value and any(key in value for key in ("parentUuid", "sessionId", "leafUuid", "snapshot"))

    def convert(self, record: Record) -> Iterable[Event]:
        value = record.value
        events: list[Event] = []
        session_id = self.session_id or self._open(value, events)
        if value.get("isSidechain") is True and not self.is_agent:
            session_id = self._sidechain(record, session_id, events)
        elif not (self.has_project and self.has_branch):
            self._locate(value, session_id, events)
        if (cwd := value.get("cwd")) != self.cwd and self.has_project and as_label(cwd):
            if not any(type(event) is SessionUpdate and event.project == cwd for event in events):
                events.append(SessionUpdate(session_id=self.session_id or session_id, project=cwd))
            self.cwd = cwd
        uuid = take_str(value, "uuid")
        message = Message(
            id=uuid or f"{session_id}:{record.position}",
            session_id=session_id,
            role="system",
            timestamp=take_time(value, "timestamp"),
            parent_id=take_str(value, "parentUuid") or take_str(value, "logicalParentUuid"),
        )
        self._trace(value, message, uuid, events)
        _READERS.get(as_str(value.get("type")), TranscriptParser._other)(self, value, message, events)
        message.options = source_options(value)
        events.append(message)
        if uuid in self.summaries:
            self._set_title(_TITLES["summary"][0], self.summaries.pop(uuid), events)
        return events

    # Sessions

    def _open(self, first: JsonObject, events: list[Event]) -> str:
        place = Place.of(self.name)
        session = Session(id=place.stem, source_agent=AGENT)
        if place.is_agent:
            parent = place.owner or as_str(first.get("sessionId"))
            session = _subagent(place.child_id(parent) if parent else place.stem, parent, self.meta.get("agentType"))
            session.title = self.meta.get("description")
            session.options = source_options({key: self.meta[key] for key in self.meta.keys() & {"toolUseId"}})
            self.is_agent, self.has_lineage = True, parent is not None
            if place.stem.startswith(_HELPER_AGENTS) or is_warmup(first):
                self.helpers.append(session.id)
        events.append(session)
        self.session_id = session.id
        return session.id

    def _locate(self, value: JsonObject, session_id: str, events: list[Event]) -> None:
        project = None if self.has_project else as_label(value.get("cwd"))
        branch = None if self.has_branch else as_label(value.get("gitBranch"))
        if project or branch:
            self.has_project |= bool(project)
            self.has_branch |= bool(branch)
            events.append(SessionUpdate(session_id=session_id, project=project, git_branch=branch))

    def _sidechain(self, record: Record, parent: str, events: list[Event]) -> str:
        """The child session of a subagent's record that lies in its parent's file."""
        value = record.value
        uuid, above, agent = (as_str(value.get(key)) for key in ("uuid", "parentUuid", "agentId"))
        name = self.sidechains.get(agent or above or "")
        if name is None and above and not agent and self.sidechains:  # the record above it is damaged
            name = next(reversed(self.sidechains.values()))
        if name is None:
            name = agent or uuid or record.position
            events.append(self._open_sidechain(value, f"{parent}/agent-{name}", parent))
        _remember(self.sidechains, agent or uuid or "", name, _REMEMBERED_SIDECHAIN_RECORDS)
        return f"{parent}/agent-{name}"

    def _open_sidechain(self, first: JsonObject, child: str, parent: str) -> Session:
        agent_type, title, caller = self.tasks.pop(digest(content_of(first)), [None, None, None])
        session = _subagent(child, parent, agent_type)
        session.title, session.parent_message_id = title, caller
        session.project, session.git_branch = as_label(first.get("cwd")), as_label(first.get("gitBranch"))
        if is_warmup(first):
            self.helpers = [*self.helpers[-_REMEMBERED:], child]
        return session

    def _trace(self, value: JsonObject, message: Message, uuid: str | None, events: list[Event]) -> None:
        """Note where a record came from. A fork keeps the uuids of the history that it copies, often with no mark."""
        written_for = as_str(value.get("sessionId"))
        if written_for == message.session_id:
            del value["sessionId"]
        if RESTORED_FROM in value and (origin := take_str(value, RESTORED_FROM)):
            message.copied_from = origin
            self._link(origin, "continuation", events)
        elif uuid:
            # The content tells a copy from another record under a reused uuid.
            message.identity = f"{uuid}:{digest(content_of(value))}"
            if self.is_agent:
                self._link(written_for, "subagent", events)
            elif "forkedFrom" in value:
                message.copied_from = as_str(as_object(value["forkedFrom"]).get("sessionId"))
                self._link(message.copied_from, "fork", events)
            elif written_for and written_for != self.session_id:
                message.copied_from = written_for
                self._link(written_for, "continuation", events)
            else:
                self.has_lineage = True  # only the records that open a file say what it descends from

    def _link(self, parent: str | None, relation: Relation, events: list[Event]) -> None:
        if not self.has_lineage and self.session_id and parent and parent != self.session_id:
            self.has_lineage = True
            events.append(SessionUpdate(session_id=self.session_id, parent_session_id=parent, relation=relation))

    def _set_title(self, rank: int, title: str, events: list[Event]) -> None:
        if rank >= self.title_rank and self.session_id:
            self.title_rank = rank
            events.append(SessionUpdate(session_id=self.session_id, title=title))

    # Records, by type

    def _user(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        body = body_of(value)
        parts = take_parts(body, "content", USER_BLOCKS)
        results: list[Part] = [part for part in parts if type(part) is ToolResult]
        if results and len(results) == len(parts):
            message.role, message.parts = "tool", parts
        elif parts:
            if results:
                # The results go first and take the derived id, so that the next record's parent is the last of the two.
                identity = message.identity and f"{message.identity}:results"
                first = evolve(message, id=f"{message.id}:results", role="tool", parts=results, identity=identity)
                events.append(first)
                message.parent_id = first.id
            message.compaction = value.get("isCompactSummary") is True
            self._prompt(value, message, [part for part in parts if type(part) is not ToolResult])
            drop_role(value, body, "user")
        _remember(self.recent, message.id, None)

    def _prompt(self, marks: JsonObject, message: Message, parts: list[Part]) -> None:
        message.role, message.parts = "user", parts
        if (
            message.compaction
            or marks.get("isMeta") is True
            or marks.get("promptSource") == "system"
            or marks.get("commandMode") == "task-notification"
            or as_object(marks.get("origin")).get("kind") == "task-notification"
            or message.session_id in self.helpers
        ):
            mark_injected(parts)

    def _assistant(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        body = body_of(value)
        message.role, message.parts = "assistant", take_parts(body, "content", ASSISTANT_BLOCKS)
        client_made = body.get("model") == _CLIENT_MADE
        if client_made or value.get("isApiErrorMessage") is True or message.session_id in self.helpers:
            mark_injected(message.parts)
        message.response_id = take_str(body, "id")
        if not client_made:
            message.model = take_str(body, "model")
        if usage := as_object(body.get("usage")):
            self._count(usage, message.response_id or as_str(value.get("requestId")), message)
        for part in message.parts:
            if type(part) is ToolCall and part.name == "Task":
                task = as_object(part.params)
                facts = [as_str(task.get("subagent_type")), as_str(task.get("description")), message.id]
                _remember(self.tasks, digest(task.get("prompt")), facts)
        drop_role(value, body, "assistant")
        _remember(self.recent, message.id, None)

    def _count(self, usage: JsonObject, response: str | None, message: Message) -> None:
        """Each record of a response repeats its usage so far. Keep the increase, so that they add up to the last."""
        before = self.usage.get(response or "") or [0, 0, 0, 0]
        counts = [as_count(usage.get(key)) for key in _USAGE]
        now = [count or earlier for count, earlier in zip(counts, before, strict=True)]
        message.input_tokens, message.output_tokens, message.cache_read_tokens, message.cache_write_tokens = (
            None if count is None else total - earlier
            for count, total, earlier in zip(counts, now, before, strict=True)
        )
        if response:
            _remember(self.usage, response, now)

    def _attachment(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        attachment = as_object(value.get("attachment"))
        if attachment.get("type") == "queued_command" and (parts := take_parts(attachment, "prompt", PROMPT_BLOCKS)):
            self._prompt(attachment, message, parts)

    def _system(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        message.content = take_text(value, "content")

    def _title(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        rank, key = _TITLES[value["type"]]
        message.content = take_text(value, key)
        if title := as_label(message.content):
            # A summary is filed under whichever session started next, so it counts only if its leaf is in this file.
            leaf = as_str(value.get("leafUuid")) if key == "summary" else None
            if leaf is None or leaf in self.recent:
                self._set_title(rank, title, events)
            else:
                _remember(self.summaries, leaf, title)

    def _other(self, value: JsonObject, message: Message, events: list[Event]) -> None:
        """Bookkeeping, progress and unknown records stay whole in `options`, with any text that they repeat."""


_READERS: dict[str | None, Callable[[TranscriptParser, JsonObject, Message, list[Event]], None]] = {
    "user": TranscriptParser._user,
    "assistant": TranscriptParser._assistant,
    "attachment": TranscriptParser._attachment,
    "system": TranscriptParser._system,
    **dict.fromkeys(_TITLES, TranscriptParser._title),
}


def _subagent(session_id: str, parent: str | None, agent_type: str | None) -> Session:
    source_agent = f"{AGENT}/{agent_type or 'subagent'}"
    return Session(id=session_id, source_agent=source_agent, parent_session_id=parent, relation="subagent")


def _remember(table: dict[str, _Value], key: str, value: _Value, limit: int = _REMEMBERED) -> None:
    """Keep the state small: the entry that was written longest ago makes room."""
    table.pop(key, None)
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]
