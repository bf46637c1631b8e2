"""Retiring the messages that stood in for a conversation or a prompt, once any source has brought the real ones."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import datetime, timedelta
from typing import Any

from pond_core.model.notices import ASIDE, STAND_IN
from pond_core.model.records import Session
from pond_core.store.restate import restate
from pond_core.store.schema import MESSAGES
from pond_core.store.store import Store
from pond_core.writing.logged_prompts import comes_after

_COLUMNS = ("session_id", "message_id", "part_count", "search_text", "superseded", "replayed", "timestamp")
_QUEUED = ":queued"
"""Is in the id of a prompt that waits in a queue."""
_LOGGED_LATE = timedelta(seconds=1)  # a delivered prompt may keep the time at which it was typed


def retire_stand_ins(store: Store, sessions: Iterable[Session]) -> None:
    """They are superseded, and also replayed unless they have words that the real conversation lacks.

    A prompt from after the end of that conversation stands, unless it is a side question.
    """
    prefixes = {session.id: session.options[STAND_IN] for session in sessions if STAND_IN in session.options}
    if not prefixes:
        return
    stand_ins, real = [], defaultdict[str, list[dict[str, Any]]](list)
    for row in store.table(MESSAGES).select("session_id", prefixes.keys(), (*_COLUMNS, "role")).to_pylist():
        prefix = prefixes[row["session_id"]]
        if row["message_id"].startswith(str(prefix)) if prefix else row["superseded"]:
            stand_ins.append(row)
        elif row["part_count"]:
            real[row["session_id"]].append(row)
    said = {name: " ".join(filter(None, map(_words, rows))) for name, rows in real.items()}
    asked = {name: [_timed(row) for row in rows if row["role"] == "user"] for name, rows in real.items()}
    ends = {name: max(found) for name, found in asked.items() if found and all(time for time, _ in found)}
    changes = {}
    for row in (row for row in stand_ins if row["session_id"] in said):
        end = ends.get(row["session_id"]) if row["role"] == "user" and prefixes[row["session_id"]] else None
        gives_way = ASIDE in row["message_id"] or not (end and comes_after(*_timed(row), *end))
        state = {"superseded": gives_way, "replayed": gives_way and _words(row) in said[row["session_id"]]}
        if any(row[name] != value for name, value in state.items()):
            changes[row["session_id"], row["message_id"]] = state
    restate(store, messages=changes)


def retire_queued(store: Store, message_ids: Mapping[str, Iterable[str]]) -> None:
    """A queued prompt is superseded and replayed once it is delivered. For the sessions with one among these ids."""
    if not (names := [name for name, ids in message_ids.items() if any(_QUEUED in each for each in ids)]):
        return
    queued, prompts = list[dict[str, Any]](), defaultdict[str, list[dict[str, Any]]](list)
    columns = (*_COLUMNS, "head")
    for row in store.table(MESSAGES).select("session_id", names, columns, "role = 'user'").to_pylist():
        (queued if _QUEUED in row["message_id"] else prompts[row["session_id"]]).append(row)
    delivered = (row for row in queued if any(_delivers(prompt, row) for prompt in prompts[row["session_id"]]))
    keys = [(row["session_id"], row["message_id"]) for row in delivered if not (row["superseded"] and row["replayed"])]
    restate(store, messages={key: {"superseded": True, "replayed": True} for key in keys})


def _delivers(prompt: dict[str, Any], queued: dict[str, Any]) -> bool:
    """If a copy has both and the prompt still waits, the user has said the same twice."""
    times = prompt["timestamp"], queued["timestamp"]
    is_later = prompt["head"] != queued["head"] and (None in times or times[0] >= times[1] - _LOGGED_LATE)
    return bool(queued["superseded"] or is_later) and f" {_words(queued)} " in f" {_words(prompt)} "


def _timed(row: dict[str, Any]) -> tuple[datetime, str]:
    return row["timestamp"], _words(row)


def _words(row: dict[str, Any]) -> str:
    return " ".join((row["search_text"] or "").split())
