"""Matching logged prompts with those of transcripts by words and time, since a history need not name their session."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from pond_core.model.clients import client_of
from pond_core.model.days import EPOCH
from pond_core.model.notices import UNNAMED
from pond_core.model.records import Session
from pond_core.store import where
from pond_core.store.restate import restate
from pond_core.store.schema import MESSAGES, SESSIONS
from pond_core.store.store import Store

_DELIVERY = timedelta(minutes=10)
_AT_ONCE = timedelta(seconds=10)
_FAR_OFF = EPOCH.replace(year=2200)
_COMPARED = 60  # characters
_COLUMNS = ("session_id", "source_agent", "timestamp", "search_text")


class PromptsNear:
    """The archived prompts from about these times."""

    def __init__(self, store: Store, times: Iterable[datetime | None]) -> None:
        self._by_slot: dict[tuple[str, int], list[tuple[str, datetime, str]]] = defaultdict(list)
        if known := [each for each in times if each]:
            first, last = _around(known)
            within = f"role = 'user' AND timestamp BETWEEN {first} AND {last}"
            for row in (row for batch in store.table(MESSAGES).batches(_COLUMNS, within) for row in batch.to_pylist()):
                prompt = row["session_id"], row["timestamp"], _squeezed(row["search_text"])
                self._by_slot[client_of(row["source_agent"]), _slot(row["timestamp"])].append(prompt)

    def holders(self, client: str, time: datetime | None, text: str | None) -> set[str]:
        """The sessions that had this prompt at about its time."""
        if not time:
            return set()
        start, slot = _start(text), _slot(time)
        rivals = (prompt for each in range(slot - 1, slot + 2) for prompt in self._by_slot.get((client, each), ()))
        reach = _DELIVERY if start else _AT_ONCE
        return {name for name, when, words in rivals if abs(when - time) <= reach and words.startswith(start)}


def comes_after(time: datetime | None, text: str | None, last_time: datetime, last_text: str | None) -> bool:
    """Whether a logged prompt is later than a transcript's last, and not that one with a time of its own."""
    if time is None or time <= last_time:
        return False
    return time - last_time > _AT_ONCE or not _squeezed(last_text).startswith(_start(text))


def retire_unnamed(store: Store, sessions: Sequence[Session]) -> None:
    """Supersede the prompts without a session that have turned up in a transcript. One of the two is among these."""
    keys = [(row["session_id"], row["message_id"]) for row, _ in _claimed(store, sessions) if not row["replayed"]]
    restate(store, messages={key: {"superseded": True, "replayed": True} for key in keys})


def logged_apart(store: Store, sessions: Collection[Session]) -> list[dict[str, Any]]:
    """The `head` and `digest` of each of their prompts that also lies in a session of prompts without a name."""
    names = {session.id for session in sessions}
    return [row for row, held in _claimed(store, sessions) if held & names and row["session_id"] not in names]


def _claimed(store: Store, sessions: Collection[Session]) -> Iterator[tuple[dict[str, Any], set[str]]]:
    """Each unnamed prompt from the time of these sessions that transcripts hold, with those."""
    if not (times := [time for session in sessions for time in (session.created_at, session.updated_at) if time]):
        return
    first, last = _around(times)
    meanwhile = where.all_of(
        where.starts_with("session_id", UNNAMED), f"updated_at >= {first} AND created_at <= {last}"
    )
    if not (names := store.table(SESSIONS).scan(["session_id"], meanwhile)["session_id"].to_pylist()):
        return
    columns = (*_COLUMNS, "message_id", "head", "digest", "replayed")
    rows = store.table(MESSAGES).select("session_id", names, columns, "role = 'user'").to_pylist()
    near = PromptsNear(store, (row["timestamp"] for row in rows))
    for row in rows:
        holders = near.holders(client_of(row["source_agent"]), row["timestamp"], row["search_text"])
        if held := {name for name in holders if not name.startswith(UNNAMED)}:
            yield row, held


def _around(times: Sequence[datetime]) -> tuple[str, str]:
    """The bounds of a filter. A client's time may lie at either end of the calendar."""
    first, last = (min(max(time, EPOCH), _FAR_OFF) for time in (min(times), max(times)))
    return where.literal(first - _DELIVERY), where.literal(last + _DELIVERY)


def _start(text: str | None) -> str:
    """From a `[` on, it may be a placeholder for a paste."""
    return _squeezed(text).partition("[")[0]


def _slot(when: datetime) -> int:
    return int(when.timestamp() // _DELIVERY.total_seconds())


def _squeezed(text: str | None) -> str:
    return "".join((text or "")[: 4 * _COMPARED].split())[:_COMPARED]
