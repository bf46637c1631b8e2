"""A pi session file, of any format from 1 to 4: a header, then a tree of entries."""

import re
from collections.abc import Callable, Iterable, Iterator
from typing import ClassVar, Self

import attrs

from pond_adapter_pi.layout import session_id_in
from pond_adapter_pi.messages import fill_compaction, fill_from_body, fill_injected, fill_summary, take_usage
from pond_core.adapters import (
    Event,
    JsonObject,
    Message,
    Original,
    Problem,
    Record,
    RecordParser,
    Session,
    SessionUpdate,
    as_count,
    as_label,
    as_object,
    as_str,
    epoch_ms,
    json_hash,
    source_options,
    split_injected,
    take_str,
    take_time,
)

# What Pond adds to the header and to the entries of a session that it writes from another client's.
RESTORED_FROM = "pondRestoredFrom"
COPIED_FROM = "pondCopiedFrom"

_NEWEST_FORMAT = 4
_ONLY_IN_FORMAT_1_HEADERS = frozenset({"provider", "modelId", "thinkingLevel", "branchedFrom"})
# What pi adds or changes when it migrates or forks a file, and what says only where in the file an entry lies.
_PLACEMENT = frozenset({"id", "parentId", "firstKeptEntryIndex", "firstKeptEntryId", "kind", "lane", "seq"})
_FILLERS: dict[str, Callable[[Message, JsonObject], None]] = {
    "message": lambda message, entry: fill_from_body(message, as_object(entry.get("message"))),
    "custom_message": fill_injected,
    "compaction": fill_compaction,
    "branch_summary": fill_summary,
}


@attrs.define
class EntryParser(RecordParser):
    """Reads pi's entries. A client built on pi overrides `agent`, `injected`, `describe` or `message`.

    Format 1 has no entry ids, and pi gives it random ones when it rewrites the file. So a file that began in format 1
    is `numbered`: its messages are known by their place for good, and `places` maps pi's ids to those.
    """

    agent: ClassVar[str] = "pi-coding-agent"
    injected: ClassVar[re.Pattern[str]] = re.compile(
        r'\A(?:<skill name="[^"\n]+" location="[^"\n]+">\n.*?\n</skill>\s*|<file name="[^"\n]+">.*?</file>\s*)+',
        re.DOTALL,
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

    @classmethod
    def start(cls, original: Original) -> Self:
        return cls(session_id_in(original.name), original.context)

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
        is_name = entry.get("type") == "session_info" or entry.get("fact") == "name"
        if is_name and (title := as_str(entry.get("name"))):
            yield SessionUpdate(session_id=self.session_id, title=title)
        yield self.message(record)

    def describe(self, session: Session, header: JsonObject) -> Session:
        """Complete the session from what is left of its header."""
        if as_label(header.get("cwd")):
            session.project = header.pop("cwd")
        return session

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
        if entry.get("kind", "entry") == "entry":  # the other lines of format 4 repeat what its entries say
            if fill := _FILLERS.get(as_str(entry.get("type")) or ""):
                fill(message, entry)
            take_usage(message, entry)
        if message.role == "user":
            message.parts = split_injected(message.parts, self.injected)
        message.copied_from = take_str(entry, COPIED_FROM)
        if not message.copied_from:
            message.copied_from = self.forked_from if self._precedes_session(message) else None
            message.identity = f"pi:{message.source_hash:016x}{salt}" if message.timestamp else None
        if entry.get("message") == {}:
            del entry["message"]
        if entry.get("type") == "message" and message.role != "system":
            del entry["type"]
        message.options = source_options(entry)
        if message.compaction and (first_kept := self._first_kept(entry)):
            message.options["first_kept_id"] = first_kept
        return message

    def _header(self, record: Record) -> Iterator[Event]:
        header = record.value
        version = header.get("version", 1)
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

    def _place(self, record: Record) -> Message:
        """An empty message with the entry's id and parent."""
        entry = record.value
        if not self.numbered:
            own_id, parent_id = take_str(entry, "id"), take_str(entry, "parentId")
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
