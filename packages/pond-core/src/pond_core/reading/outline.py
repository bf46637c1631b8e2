"""A session's outline: the order of its messages, what kind each is, and which result belongs to which call."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pond_core.context import Context
from pond_core.model.branches import live_branch
from pond_core.model.notices import NOTICES
from pond_core.model.parts import Part, Text, ToolCall, ToolResult
from pond_core.model.records import Message, Session
from pond_core.operations.messages import Show
from pond_core.store import where
from pond_core.store.cache import cached
from pond_core.store.rows import MESSAGE_COLUMNS, PART_COLUMNS, message_from_row, part_from_row
from pond_core.store.schema import MESSAGES, PARTS
from pond_core.store.table import Table

Positions = NDArray[np.intp]
Flags = NDArray[np.bool_]

_TREE = ["message_id", "role", "parent_id", "response_id", "compaction", "superseded"]
_NOTICE = where.any_of(*(f"starts_with(content, {where.literal(mark)})" for mark in NOTICES.values()))
_BULKY = ("payload", "options")
_KEPT_MESSAGES = 40_000
_SAID, _UNSAID = Text(text="said"), Part()


class Outline:
    """It is read from narrow columns, and only the messages that are asked for are loaded in full.

    A message is addressed by its position in source order, from 0. Agents page through that order: see `shown`.
    People read `entries`, where each result stands with its call.
    """

    def __init__(self, messages: Table, parts: Table, message_rows: pa.Table, part_rows: pa.Table) -> None:
        self._message_table, self._part_table = messages, parts
        self._messages = message_rows.sort_by("seq").combine_chunks()
        at = pc.index_in(part_rows["message_id"], self._messages["message_id"].combine_chunks())
        self._parts = part_rows.append_column("at", at).filter(pc.is_valid(at))
        self._at: Positions = self._parts["at"].to_numpy()

    @staticmethod
    def of(context: Context, session: Session) -> "Outline":
        messages = context.store.table(MESSAGES)
        parts = context.store.table(PARTS)  # opened second: parts are written first, so it lacks none of theirs
        return _outline(messages, parts, context.visible(where.equals("session_id", session.id)))

    @staticmethod
    def of_each(context: Context, session_ids: Collection[str]) -> Iterator[tuple[str, "Outline"]]:
        """With one read for them all."""
        tables = context.store.table(MESSAGES), context.store.table(PARTS)
        found = _narrow_rows(*tables, context.visible(where.is_in("session_id", session_ids)), "session_id")
        for name in session_ids:
            yield name, Outline(*tables, *(rows.filter(pc.equal(rows["session_id"], name)) for rows in found))

    def __len__(self) -> int:
        return int(self._messages.num_rows)

    @property
    def ids(self) -> list[str]:
        return list(self._messages["message_id"].to_pylist())

    def position(self, message_id: str) -> int:
        """-1 if the session has no such message."""
        return int(pc.index(self._messages["message_id"], message_id).as_py())

    def shown(self, show: Show) -> Positions:
        """The messages of the kind that a reader asked to see."""
        if show == "all":
            return np.arange(len(self))
        if show == "outline":
            return self.prompts()
        wanted = _texts(self._parts, "conversational")
        if show == "activity":
            wanted = wanted | ~_are(self._parts, "type", "text", "file", "reasoning")
        return np.flatnonzero((self._having(wanted) | self._marked) & ~self._flag("superseded"))

    def prompts(self) -> Positions:
        """What the user said on the live branch."""
        return np.flatnonzero(self._spoken & _are(self._messages, "role", "user"))

    def ending(self) -> list[int]:
        """The last answer on the live branch and, if there is any later, the last thing that happened."""
        answers = self.order[(self._spoken & _are(self._messages, "role", "assistant"))[self.order]]
        happened = self.order[np.isin(self.order, self.shown("activity")) & self.live[self.order]]
        return list(dict.fromkeys([*answers[-1:].tolist(), *happened[-1:].tolist()]))

    def messages(self, positions: Iterable[int], *, whole: bool = False) -> list[Message]:
        """With their parts; unless `whole`, without files' payloads and the options of messages that have parts."""
        chosen = self._messages.take(pa.array(list(positions), pa.int64()))
        parts = self._parts_of(chosen["message_id"], whole)
        bare = any(message_id not in parts for message_id in chosen["message_id"].to_pylist())
        columns = [name for name in MESSAGE_COLUMNS if whole or bare or name not in _BULKY]
        rows = self._message_table.take(chosen["_rowid"].to_pylist(), columns).to_pylist()
        messages = [message_from_row(row) for row in rows]
        for message in messages:
            message.parts = parts[message.id]
        return messages

    def _parts_of(self, message_ids: pa.ChunkedArray, whole: bool) -> dict[str, list[Part]]:
        parts: dict[str, list[Part]] = defaultdict(list)
        row_ids = self._parts["_rowid"].filter(pc.is_in(self._parts["message_id"], message_ids.combine_chunks()))
        columns = ["message_id", *(name for name in PART_COLUMNS if whole or name not in _BULKY)]
        for row in self._part_table.take(row_ids.to_pylist(), columns).sort_by("ordinal").to_pylist():
            parts[row["message_id"]].append(part_from_row(row))
        return parts

    @cached_property
    def live(self) -> Flags:
        """The messages on the live branch."""
        return np.asarray(self._ranks[:-1] >= 0)

    @cached_property
    def abandoned(self) -> Flags:
        """As `is_abandoned` judges a message."""
        return ~self.live & (self._having(np.ones(len(self._at), bool)) | self._flag("superseded"))

    @cached_property
    def order(self) -> Positions:
        """As people read them: the live branch, with each other message after the one that it followed."""
        latest_live = np.maximum.accumulate(np.where(self.live, np.arange(len(self)), -1))
        return np.argsort(self._ranks[latest_live], kind="stable")

    @cached_property
    def pairs(self) -> Positions:
        """A row for each result that has a call: its position and ordinal, and then those of the call."""
        ordinal = self._parts["ordinal"].to_numpy()
        return np.column_stack([of[rows] for rows in self._pair_rows for of in (self._at, ordinal)]).astype(np.intp)

    @cached_property
    def told(self) -> Flags:
        """The messages with something to show as conversation."""
        return self._having(self._unpaired & ~_texts(self._parts, "injected")) | self._marked

    def entries(self, everything: bool) -> Positions:
        """The messages that get an entry, in reading order."""
        folded = self._having(~self._unpaired) & ~self._having(self._unpaired) & ~self.told  # results and nothing else
        return self.order[(~folded if everything else self.live & self.told)[self.order]]

    def passed_over(self) -> Positions:
        """For each message that is shown by default, the dropped ones since the one before. Last, those at the end."""
        repeats = self._flag("superseded") & self._flag("replayed")  # stood in for messages that are there
        dropped = np.cumsum((self.told & ~self.live & ~repeats)[self.order])
        so_far = np.append(dropped[(self.live & self.told)[self.order]], dropped.max(initial=0))
        counts = np.zeros(len(self.order) + 1, np.intp)
        counts[np.append(self.entries(False), -1)] = np.diff(so_far, prepend=0)
        return counts

    def entry_of(self, position: int) -> int:
        """The message in whose entry this one is shown."""
        callers = self.pairs[self.pairs[:, 0] == position, 2]
        return int(callers[0]) if len(callers) and not self.told[position] else position

    def caller(self, call_ids: list[str]) -> tuple[int, str] | None:
        """The message that made one of these calls, and that call's id."""
        calls = self._parts.filter(pc.is_in(self._parts["call_id"], pa.array(call_ids, pa.string())))
        found = [(row["at"], row["call_id"]) for row in calls.to_pylist() if row["type"] == "tool_call"]
        return found[0] if found else None

    def last_before(self, moment: datetime, among: Positions) -> int | None:
        times = self._messages["timestamp"].take(among)
        earlier = np.flatnonzero(pc.less_equal(times, pa.scalar(moment, times.type)).fill_null(False).to_numpy())
        return int(among[earlier[-1]]) if len(earlier) else None

    @cached_property
    def _ranks(self) -> Positions:
        """Each message's place on the live branch, or -1. A last -1 stands for no message."""
        branch, ranks = _live_positions(self._messages, self._parts), np.full(len(self) + 1, -1)
        ranks[branch] = np.arange(len(branch))
        return ranks

    @cached_property
    def _pair_rows(self) -> tuple[Positions, Positions]:
        return _paired(self._parts, np.argsort(self.order)[self._at], self.live[self._at])

    @cached_property
    def _unpaired(self) -> Flags:
        return np.asarray(np.bincount(self._pair_rows[0], minlength=len(self._at)) == 0)

    @cached_property
    def _spoken(self) -> Flags:
        return self._having(_texts(self._parts, "conversational")) & self.live & ~self._flag("compaction")

    @cached_property
    def _marked(self) -> Flags:
        notices: Flags = np.asarray(pc.is_valid(self._messages["content"]).to_numpy(), bool)
        return self._flag("compaction") | notices

    def _having(self, parts: Flags) -> Flags:
        return np.bincount(self._at[parts], minlength=len(self)) > 0

    def _flag(self, column: str) -> Flags:
        return np.asarray(self._messages[column].fill_null(False).to_numpy(), bool)


@cached(_KEPT_MESSAGES, size=lambda outline: max(len(outline), 500))  # a reader goes to and fro among a search's hits
def _outline(messages: Table, parts: Table, in_session: str | None) -> Outline:
    return Outline(messages, parts, *_narrow_rows(messages, parts, in_session))


def _narrow_rows(messages: Table, parts: Table, condition: str | None, *more: str) -> tuple[pa.Table, pa.Table]:
    rows = messages.scan([*_TREE, "seq", "timestamp", "replayed", *more], condition, with_row_id=True)
    notices = messages.scan(["content"], where.all_of(condition, _NOTICE), with_row_id=True)
    places = pc.index_in(rows["_rowid"], notices["_rowid"].combine_chunks())
    of_parts = ["message_id", "ordinal", "type", "provenance", "call_id", *more]
    return (
        rows.append_column("content", notices["content"].take(places)),  # null unless it is a notice
        parts.scan(of_parts, condition, with_row_id=True),
    )


def _texts(parts: pa.Table, provenance: str) -> Flags:
    return _are(parts, "provenance", provenance) & _are(parts, "type", "text", "file")


def _are(rows: pa.Table, column: str, *values: str) -> Flags:
    return np.asarray(pc.is_in(rows[column], pa.array(values)).to_numpy(), bool)


def _paired(parts: pa.Table, ranks: Positions, live: Flags) -> tuple[Positions, Positions]:
    """The rows of results, and of their calls. Clients reuse call ids, so a result is that of the latest such call.

    One that was written before its call is that of the next, unless that has a result of its own.
    """
    ids = parts["call_id"].combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()
    keys = np.where(ids < 0, -1, ids.astype(np.intp) * 2 + live)
    rows = np.lexsort((parts["ordinal"].to_numpy(), ranks, keys))
    keys, places, is_call = keys[rows], np.arange(len(rows)), _are(parts, "type", "tool_call")[rows]
    latest = np.maximum.accumulate(np.where(is_call, places, 0))
    following = np.minimum.accumulate(np.where(is_call, places, len(rows) - 1)[::-1])[::-1]
    results = _are(parts, "type", "tool_result")[rows] & (keys >= 0)
    late, early = (results & is_call[calls] & (keys[calls] == keys) for calls in (latest, following))
    answers = late | (early & ~np.isin(following, latest[late]))
    return rows[answers], rows[np.where(late, latest, following)[answers]]


def _live_positions(messages: pa.Table, parts: pa.Table) -> Positions:
    parents, ids = messages["parent_id"], messages["message_id"]
    in_line = pc.all(pc.equal(parents[1:], ids[:-1]).fill_null(False)).as_py() or parents.null_count == len(parents)
    if in_line and not pc.any(messages["superseded"]).as_py():
        return np.arange(len(ids))
    tree = [
        Message(id=row.pop("message_id"), session_id="", seq=at, **row)
        for at, row in enumerate(messages.select([*_TREE, "content"]).to_pylist())
    ]
    said = _texts(parts, "conversational")
    columns = (parts[name].to_pylist() for name in ("at", "type", "call_id"))
    for at, kind, call_id, is_said in zip(*columns, said.tolist(), strict=True):
        tool = ToolCall if kind == "tool_call" else ToolResult if kind == "tool_result" else None
        tree[at].parts.append(tool(call_id=call_id) if tool else _SAID if is_said else _UNSAID)
    return np.array([message.seq for message in live_branch(tree)], np.intp)
