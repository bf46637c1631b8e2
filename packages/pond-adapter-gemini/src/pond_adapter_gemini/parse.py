"""A Gemini session: one JSON object that is rewritten, or a log of changes to replay."""

import io
import re
from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath
from typing import Self

from attrs import define, evolve

from pond_adapter_gemini.messages import ORIGIN, History
from pond_adapter_gemini.projects import project_among
from pond_core.adapters import (
    Checkpoint,
    Event,
    Json,
    JsonObject,
    Message,
    Original,
    Problem,
    Record,
    RecordParser,
    Session,
    SessionUpdate,
    Text,
    ToolCall,
    as_list,
    as_object,
    as_str,
    as_time,
    dump_json,
    load_json,
    source_options,
    take_str,
    take_time,
    unknown_record,
)

AGENT = "gemini-cli"
_LISTED_FOLDER = re.compile(r"^ *- (\S.*)$|working in the directory: (.+)$", re.MULTILINE)
_MAX_PATH = 4096


def parse(original: Original) -> Iterator[Event]:
    if original.name.endswith(".json"):
        data = original.stream.read()
        try:
            document = load_json(data)
        except ValueError as error:
            if data.strip():
                yield Problem(f"invalid JSON ({error})")
            return
        if "messages" not in as_object(document):
            yield Problem("not a Gemini CLI session: it has no messages")
            return
        original = evolve(original, stream=io.BytesIO(dump_json(document) + b"\n"))
    # No checkpoints: any line may refer to any earlier message, so the state would be as long as the session.
    yield from (event for event in LogParser.parse(original) if not isinstance(event, Checkpoint))


@define
class LogParser(RecordParser):
    name: str
    project: str | None
    session_id: str | None = None
    project_hash: str | None = None
    origin: str | None = None
    history: History | None = None

    @classmethod
    def start(cls, original: Original) -> Self:
        return cls(original.name, as_str(original.context.get("project")))

    def is_record(self, value: JsonObject) -> bool:
        return {"id", "type"} <= value.keys() or bool({"$set", "$patch", "$rewindTo", "sessionId"} & value.keys())

    def convert(self, record: Record) -> Iterator[Event]:
        value = record.value
        if self.history is None:
            is_header = bool(as_str(value.get("sessionId")))
            yield from self._open(value if is_header else {}, record)
            if is_header:
                return
        assert self.history and self.session_id
        changes = as_object(value.get("$set"))
        if target := as_str(value.get("$rewindTo")):
            yield from self.history.rewind(target)
        elif patch := as_object(value.get("$patch")):
            known = [each for each in (patch, *as_list(patch.get("updates"))) if (_id(each) or "") in self.history]
            yield from self._state(known)
            if removed := [id for id in as_list(patch.get("removeIds")) if as_str(id)]:
                yield from self.history.remove(removed)
        elif _id(value):
            yield from self._state([value])
        elif type(changes.get("messages")) is list:
            kept = set(map(_id, changes["messages"]))
            yield from self._state(changes["messages"])
            yield from self.history.remove([id for id in self.history.ids() if id not in kept])
        else:
            yield from self._state(as_list(value.get("messages")))
        if (title := as_str(changes.get("summary"))) and not self._parent():
            yield SessionUpdate(session_id=self.session_id, title=title)
        if value:
            rest = unknown_record(self.session_id, record)
            rest.timestamp = as_time(value.get("timestamp"))
            yield rest

    def _open(self, header: JsonObject, record: Record) -> Iterator[Event]:
        if not header:
            yield Problem("the header is missing, so the session is named after its file", record.line)
        self.session_id = take_str(header, "sessionId") or PurePosixPath(self.name).stem
        self.project_hash = as_str(header.get("projectHash"))
        self.history = History(self.session_id)
        messages = header.pop("messages") if type(header.get("messages")) is list else []
        self._find_project(filter(as_str, as_list(header.get("directories"))))
        session = Session(id=self.session_id, source_agent=AGENT, project=self.project)
        if self._parent() or header.get("kind") == "subagent":
            session.source_agent = f"{AGENT}/subagent"
            session.parent_session_id, session.relation = self._parent(), "subagent"
        else:
            session.title = take_str(header, "summary")  # a subagent's is its whole answer
        session.created_at = take_time(header, "startTime")
        session.options = source_options(header)
        yield session
        yield from self._state(messages)
        for index, rest in enumerate(messages):
            if rest != {}:
                yield unknown_record(self.session_id, Record({"message": rest}, record.line, f"message:{index}"))

    def _state(self, records: list[Json]) -> Iterator[Event]:
        assert self.history and self.session_id
        for record in filter(_id, records):
            # Messages bear the mark, since `gemini --session-file` copies them under a new header.
            if not self.origin and (origin := as_str(record.get(ORIGIN))) and origin != self.session_id:
                self.origin = origin
                yield SessionUpdate(session_id=self.session_id, parent_session_id=origin, relation="continuation")
            for event in self.history.state(record):
                yield event
                if not self.project and isinstance(event, Message) and self._find_project(_paths(event)):
                    yield SessionUpdate(session_id=self.session_id, project=self.project)

    def _find_project(self, paths: Iterable[str]) -> str | None:
        if not self.project and self.project_hash:
            self.project = project_among(paths, self.project_hash)
        return self.project

    def _parent(self) -> str | None:
        """A subagent's file lies in a folder named after its parent."""
        folder = PurePosixPath(self.name).parent
        return folder.name if folder.parent.name == "chats" and folder.name not in ("chats", self.session_id) else None


def _id(record: Json) -> str | None:
    return as_str(as_object(record).get("id"))


def _paths(message: Message) -> Iterator[str]:
    """Strings in a message that may be paths within the project."""
    for part in message.parts:
        if isinstance(part, ToolCall):
            yield from (value for value in as_object(part.params).values() if as_str(value) and len(value) < _MAX_PATH)
        elif isinstance(part, Text) and part.provenance == "injected":
            yield from (listed or named for listed, named in _LISTED_FOLDER.findall(part.text or ""))
