"""Settling what a session's total has beyond its messages, where the client deletes messages and keeps the total.

The copy of the session that has come furthest decides, whichever brought the messages and in whatever order. This runs
after they are written, and changes nothing the second time.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa

from pond_core.adapters.fields import epoch_ms
from pond_core.model.days import EPOCH
from pond_core.model.ids import base_id
from pond_core.model.json import dump_json, load_json
from pond_core.model.notices import REMAINDER
from pond_core.model.parts import JsonObject
from pond_core.model.records import TOKEN_FIELDS
from pond_core.store.restate import restate
from pond_core.store.schema import MESSAGES
from pond_core.store.store import Store
from pond_core.writing.counts import Row, marked_counts, token_counts

_COLUMNS = ("session_id", "message_id", "seq", "timestamp", "role", "part_count", "superseded", *TOKEN_FIELDS)


def settle_remainders(store: Store, session_ids: Sequence[str], parsed: pa.Table) -> None:
    """For those of the sessions that have a remainder among the `parsed` messages."""
    marks, table = defaultdict(list), store.table(MESSAGES)
    for row in marked_counts(parsed, REMAINDER).to_pylist():
        if mark := load_json(row["options"]).get(REMAINDER):
            marks[row["message_id"]].append(mark)
    if not marks:
        return
    written = set(session_ids)
    stored = table.select("message_id", marks.keys(), (*_COLUMNS, "options")).to_pylist()
    remainders = {row["session_id"]: row for row in stored if row["session_id"] in written}
    sessions = defaultdict(list)
    for row in table.select("session_id", remainders.keys(), _COLUMNS).to_pylist():
        if row["message_id"] != remainders[row["session_id"]]["message_id"]:
            sessions[row["session_id"]].append(row)
    changes: dict[tuple[str, str], dict[str, object]] = {}
    for name, rest in remainders.items():
        options = load_json(rest["options"])
        known = filter(None, (*reversed(marks[rest["message_id"]]), options.get(REMAINDER)))
        mark = options[REMAINDER] = max(known, key=lambda mark: (mark["total"], mark["as_of"] or 0))
        left, removed = _settled(mark, rest, sessions[name])
        wanted = {"options": dump_json(options).decode(), **dict(zip(TOKEN_FIELDS, left, strict=True))}
        if any(rest[column] != value for column, value in wanted.items()):
            changes[name, rest["message_id"]] = wanted
        changes |= {(name, row["message_id"]): {"superseded": True} for row in removed if not row["superseded"]}
    restate(store, messages=changes)


def _settled(mark: JsonObject, rest: Row, rows: list[Row]) -> tuple[list[int], list[Row]]:
    """The tokens that no message has, and the messages that the client has removed."""
    held = set(mark["held"])
    absent = [row for row in rows if base_id(row["message_id"]) not in held]
    paid = [row for row in absent if (row["timestamp"] or EPOCH) >= (rest["timestamp"] or EPOCH)]  # else a fork's copy
    if min(left := _less(mark, paid)) < 0:  # the total never had them all: another copy went its own way
        return [max(count, 0) for count in _less(mark, [row for row in paid if row["superseded"]])], []
    removed = [row for row in absent if row["timestamp"] and epoch_ms(row["timestamp"]) <= (mark["as_of"] or 0)]
    return left, [*removed, *_unfinished(rows)]


def _unfinished(rows: list[Row]) -> Iterator[Row]:
    """Versions of a message that a copy caught while it was being written."""
    versions = defaultdict(list)
    for row in (row for row in rows if not row["superseded"]):
        versions[base_id(row["message_id"])].append(row)
    for found in versions.values():
        yield from sorted(found, key=lambda row: (sum(token_counts(row)), row["part_count"], row["seq"]))[:-1]


def _less(mark: JsonObject, rows: list[Row]) -> list[int]:
    """The total need not have every kind of token."""
    return [0 if mark[kind] is None else mark[kind] - sum(row[kind] or 0 for row in rows) for kind in TOKEN_FIELDS]
