"""Loading sessions and messages by id."""

from collections import defaultdict
from collections.abc import Collection

from pond_core.context import Context
from pond_core.errors import AmbiguousId, NotFound
from pond_core.model.parts import Part
from pond_core.model.records import Message, Session, Transcript
from pond_core.store import where
from pond_core.store.rows import MESSAGE_COLUMNS, PART_COLUMNS, message_from_row, part_from_row, session_from_row
from pond_core.store.schema import MESSAGES, PARTS, SESSIONS

_MAX_CANDIDATES = 10


def load_sessions(context: Context, condition: str | None = None) -> list[Session]:
    rows = context.store.table(SESSIONS).scan(where=context.visible(condition))
    return [session_from_row(row) for row in rows.to_pylist()]


def find_session(context: Context, id_or_prefix: str) -> Session:
    """An exact id wins, and a parent beats its children. Raises `NotFound` or `AmbiguousId`."""
    found = load_sessions(context, where.starts_with("session_id", id_or_prefix)) if id_or_prefix else []
    ids = {session.id for session in found}
    exact = [session for session in found if session.id == id_or_prefix]
    best = exact or [s for s in found if s.relation != "subagent" or s.parent_session_id not in ids] or found
    if not best:
        raise NotFound(f"no session has an id that starts with {id_or_prefix!r}")
    if len(best) > 1:
        candidates = sorted(session.id for session in best)[:_MAX_CANDIDATES]
        raise AmbiguousId(
            f"{len(best)} sessions have an id that starts with {id_or_prefix!r}: {', '.join(candidates)}",
            candidates=candidates,
        )
    return best[0]


def children(context: Context, session_ids: Collection[str]) -> list[Session]:
    """Subagents, forks and continuations of these sessions."""
    return load_sessions(context, where.is_in("parent_session_id", session_ids))


def transcript(context: Context, session: Session) -> Transcript:
    """Every message of a session, superseded ones too, in order and with all its parts."""
    in_session = context.visible(where.equals("session_id", session.id))
    parts: dict[str, list[Part]] = defaultdict(list)
    for row in (
        context.store.table(PARTS).scan(("message_id", *PART_COLUMNS), in_session).sort_by("ordinal").to_pylist()
    ):
        parts[row["message_id"]].append(part_from_row(row))
    messages: list[Message] = []
    for row in context.store.table(MESSAGES).scan(MESSAGE_COLUMNS, in_session).sort_by("seq").to_pylist():
        messages.append(message_from_row(row))
        messages[-1].parts = parts[row["message_id"]]
    return Transcript(session, messages)
