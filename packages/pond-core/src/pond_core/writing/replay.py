"""Deciding which copies of a message are `replayed`. The answer does not depend on which session came first."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from pond_core.model.records import Session
from pond_core.store.schema import MESSAGES
from pond_core.store.store import Store
from pond_core.writing.sessions import stored_sessions

_NEVER = datetime.max.replace(tzinfo=UTC)


class Occurrence(NamedTuple):
    """A message that may be a copy. The fields are columns of the messages table."""

    session_id: str
    message_id: str
    identity: int | None
    copied_from: str | None
    replayed: bool = False


def replay_changes(
    store: Store,
    unwritten: Iterable[Occurrence] = (),
    *,
    sessions: Mapping[str, Session] | None = None,
    identities: Iterable[int] = (),
    origins: Collection[str] = (),
) -> dict[tuple[str, str], bool]:
    """The messages whose flag must change, with its new value.

    `unwritten` messages and `sessions` are about to be stored. `identities` and `origins` name the messages and the
    sessions whose stored copies need another look, as after they were added or erased.
    """
    unwritten = list(unwritten)
    wanted = {*identities, *(message.identity for message in unwritten if message.identity is not None)}
    table = store.table(MESSAGES)
    found = (
        table.select("identity", wanted, Occurrence._fields),
        table.select("copied_from", origins, Occurrence._fields, "identity IS NULL"),
    )
    stored = [Occurrence(*row) for rows in found for row in zip(*rows.to_pydict().values(), strict=True)]
    groups: dict[int | None, list[Occurrence]] = defaultdict(list)
    for message in {message[:2]: message for message in (*stored, *unwritten)}.values():
        groups[message.identity].append(message)
    marked = groups.pop(None, [])
    contested = [group for group in groups.values() if len(group) > 1 or group[0].replayed]

    involved = {message.session_id for group in contested for message in group}
    involved |= {message.copied_from for message in marked if message.copied_from}
    known = {**stored_sessions(store, involved - (sessions or {}).keys()), **(sessions or {})}
    verdicts = [
        (message, message.copied_from in known and message.copied_from != message.session_id) for message in marked
    ]
    for group in contested:
        owner = min(group, key=lambda message: _rank(message, known.get(message.session_id))).session_id
        verdicts += [(message, message.session_id != owner) for message in group]
    return {(m.session_id, m.message_id): replayed for m, replayed in verdicts if replayed != m.replayed}


def _rank(message: Occurrence, session: Session | None) -> tuple[bool, bool, bool, datetime, str]:
    derived = session is not None and session.parent_session_id is not None
    created = session and session.created_at
    return session is None, message.copied_from is not None, derived, created or _NEVER, message.session_id
