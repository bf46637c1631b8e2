"""The rules that every event meets before it is stored. A bad event is refused alone, with its reason."""

from collections.abc import Iterable
from datetime import datetime
from operator import attrgetter

from pond_core.model.events import SessionUpdate
from pond_core.model.parts import Part
from pond_core.model.records import TOKEN_FIELDS, Message, Session

REASONS = {
    "invalid_field": "a field is empty or of the wrong type",
    "empty_source_agent": "source_agent is empty",
    "empty_project": "project is empty; leave it out if it is unknown",
    "parent_message_without_session": "parent_message_id needs parent_session_id",
    "session_is_own_parent": "parent_session_id is the session's own id",
    "message_before_session": "the message's session must come first",
    "message_session_mismatch": "the message names another session than the one before it",
    "duplicate_message_id": "the batch already holds a message with this id",
    "content_on_non_system_message": "only system messages have content; use a text part",
    "part_before_message": "the part's message must come first",
    "part_message_mismatch": "the part names another message than the one before it",
    "duplicate_part_key": "the message already holds a part with this id or ordinal",
    "part_role_mismatch": "a message of this role cannot hold a part of this type",
    "invalid_provenance": "provenance must be conversational or injected",
    "erased": "the session was erased; lift its tombstone to archive it again",
    "excluded": "the configuration excludes this project; what was stored of the session stays until it is erased",
    "held_by_client": "a client's own file holds the session; ingest a session of your own, or a fork of that one",
    "out_of_scope": "the session lies outside the caller's scope",
}

_PARTS_BY_ROLE = {
    "system": frozenset[str](),
    "user": frozenset({"text", "file"}),
    "tool": frozenset({"tool_result", "tool_approval_response"}),
    "assistant": frozenset({"text", "file", "reasoning", "tool_call", "tool_result", "tool_approval_request"}),
}
_MAX_TOKENS = 2**53
_TEXTS = attrgetter("content", "parent_id", "model", "response_id", "identity", "copied_from")
_COUNTS = attrgetter(*TOKEN_FIELDS)


class Refusal(Exception):
    """An event breaks a rule; `reason` is a key of `REASONS`."""

    def __init__(self, reason: str, detail: str | None = None) -> None:
        super().__init__(f"{reason}: {detail or REASONS[reason]}")
        self.reason = reason


class Validator:
    """Checks one stream of events. `sessions` are those that earlier streams declared."""

    def __init__(self, sessions: Iterable[str] = ()) -> None:
        self.sessions = set(sessions)

    def session(self, session: Session) -> None:
        _require_id(session.id)
        if not isinstance(session.source_agent, str) or not session.source_agent.strip():
            raise Refusal("empty_source_agent")
        labels = (session.project, session.title, session.git_branch, session.repository)
        _require(str, *labels, session.parent_session_id, session.parent_message_id)
        _require(datetime, session.created_at)
        if session.project is not None and not session.project.strip():
            raise Refusal("empty_project")
        if session.relation not in (None, "subagent", "fork", "continuation"):
            raise Refusal("invalid_field", "relation must be subagent, fork or continuation")
        if session.parent_message_id is not None and session.parent_session_id is None:
            raise Refusal("parent_message_without_session")
        if session.parent_session_id == session.id:
            raise Refusal("session_is_own_parent")
        session.options.pop("pond", None)
        self.sessions.add(session.id)

    def update(self, update: SessionUpdate) -> None:
        labels = (update.project, update.title, update.git_branch, update.repository)
        _require(str, update.session_id, *labels, update.parent_session_id, update.parent_message_id)
        _require(datetime, update.created_at)
        if update.project is not None and not update.project.strip():
            raise Refusal("empty_project")
        if update.parent_session_id == update.session_id:
            raise Refusal("session_is_own_parent")

    def message(self, message: Message) -> None:
        """Check a message, but not its parts, and drop any `options.pond`: that stamp is Pond's alone."""
        _require_id(message.id)
        if message.session_id not in self.sessions:
            raise Refusal("message_session_mismatch" if self.sessions else "message_before_session")
        if message.role not in _PARTS_BY_ROLE:
            raise Refusal("invalid_field", "role must be system, user, assistant or tool")
        if message.content is not None and message.role != "system":
            raise Refusal("content_on_non_system_message")
        _require(str, *_TEXTS(message))
        _require(datetime, message.timestamp)
        for count in _COUNTS(message):
            if count is not None and not (type(count) is int and abs(count) < _MAX_TOKENS):
                raise Refusal("invalid_field", "a count of tokens must be a whole number below 2^53")
        message.options.pop("pond", None)

    def part(self, part: Part, message: Message | None) -> None:
        if message is None:
            raise Refusal("part_before_message")
        if part.provenance != "conversational" and part.provenance != "injected":
            raise Refusal("invalid_provenance")
        if part.type not in _PARTS_BY_ROLE[message.role]:
            raise Refusal("part_role_mismatch", f"a {message.role} message cannot hold a {part.type} part")
        _require(str, getattr(part, "text", None), getattr(part, "name", None), getattr(part, "call_id", None))
        for other in message.parts if part.id is not None or part.ordinal is not None else ():
            if other is not part and (
                (part.id is not None and other.id == part.id)
                or (part.ordinal is not None and other.ordinal == part.ordinal)
            ):
                raise Refusal("duplicate_part_key")


def _require_id(value: object) -> None:
    if not isinstance(value, str) or not value:
        raise Refusal("invalid_field", "id must be a non-empty string")


def _require(kind: type, *values: object) -> None:
    for value in values:
        if value is not None and not isinstance(value, kind):
            raise Refusal("invalid_field", f"expected {kind.__name__}, found {type(value).__name__}")
