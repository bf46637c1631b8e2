"""The order in which a session is read, and which result belongs to which call, from narrow columns only."""

from datetime import datetime
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from attrs import frozen
from numpy.typing import NDArray

from pond_core.context import Context
from pond_core.model.branches import live_branch
from pond_core.model.parts import Part, Text, ToolCall, ToolResult
from pond_core.model.records import Message, Session
from pond_core.store import where
from pond_core.store.schema import MESSAGES, PARTS

Positions = NDArray[np.intp]
Flags = NDArray[np.bool_]

_LAYOUTS_KEPT = 8
_TREE = ["message_id", "role", "parent_id", "response_id", "compaction", "superseded"]
_SAID, _UNSAID = Text(text="said"), Part()


@frozen(eq=False)
class Layout:
    """Messages are addressed by their position in source order, as in an `Outline`.

    `order` lists them as they are read: the live branch, with each other message after the one that it followed.
    `told` marks those with something to show as conversation, and `folded` those that hold only results of calls.
    `pairs` has a row for each such result: its position and ordinal, and then those of its call.
    """

    order: Positions
    live: Flags
    told: Flags
    folded: Flags
    pairs: Positions
    _messages: pa.Table
    _parts: pa.Table

    @classmethod
    def of(cls, context: Context, session: Session) -> Self:
        table = context.store.table(MESSAGES)
        parts = context.store.table(PARTS)
        in_session = context.visible(where.equals("session_id", session.id))
        kept: dict[object, Self] = table.memo.get("layouts", {})
        if (key := (parts.version, in_session)) not in kept:
            layout = cls._build(
                table.scan([*_TREE, "seq", "timestamp"], in_session).sort_by("seq").combine_chunks(),
                parts.scan(["message_id", "ordinal", "type", "provenance", "call_id"], in_session),
            )
            kept = table.memo["layouts"] = dict([*kept.items()][1 - _LAYOUTS_KEPT :]) | {key: layout}
        return kept[key]

    @classmethod
    def _build(cls, messages: pa.Table, parts: pa.Table) -> Self:
        parts = parts.append_column("at", pc.index_in(parts["message_id"], messages["message_id"].combine_chunks()))
        parts = parts.filter(pc.is_valid(parts["at"]))
        at, count = parts["at"].to_numpy(), messages.num_rows

        def having(wanted: Flags) -> Flags:
            return np.bincount(at[wanted], minlength=count) > 0

        branch = _live_positions(messages, parts)
        ranks = np.full(count + 1, -1)
        ranks[branch] = np.arange(len(branch))
        live = ranks[:count] >= 0
        order = np.argsort(ranks[np.maximum.accumulate(np.where(live, np.arange(count), -1))], kind="stable")
        results, calls = _paired(parts, np.argsort(order)[at], live[at])
        unpaired = np.ones(len(at), bool)
        unpaired[results] = False
        injected = _are(parts, "provenance", "injected") & _are(parts, "type", "text", "file")
        told = having(unpaired & ~injected) | messages["compaction"].fill_null(False).to_numpy()
        ordinal = parts["ordinal"].to_numpy()
        pairs = np.column_stack([at[results], ordinal[results], at[calls], ordinal[calls]]).astype(np.intp)
        return cls(order, live, told, having(~unpaired) & ~having(unpaired) & ~told, pairs, messages, parts)

    def shown(self, everything: bool) -> Positions:
        """The messages that get an entry, in reading order."""
        return self.order[(~self.folded if everything else self.live & self.told)[self.order]]

    def passed_over(self) -> Positions:
        """For each message that is shown by default, the dropped ones since the one before. Last, those at the end."""
        dropped = np.cumsum((self.told & ~self.live)[self.order])
        so_far = np.append(dropped[(self.live & self.told)[self.order]], dropped.max(initial=0))
        counts = np.zeros(len(self.order) + 1, np.intp)
        counts[np.append(self.shown(False), -1)] = np.diff(so_far, prepend=0)
        return counts

    def position(self, message_id: str | None) -> int | None:
        at = int(pc.index(self._messages["message_id"], message_id or "").as_py())
        return at if at >= 0 else None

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


def _are(rows: pa.Table, column: str, *values: str) -> Flags:
    return np.asarray(pc.is_in(rows[column], pa.array(values)).to_numpy(), bool)


def _paired(parts: pa.Table, ranks: Positions, live: Flags) -> tuple[Positions, Positions]:
    """The rows of results, and of their calls. Clients reuse call ids, so a result is that of the latest such call."""
    ids = parts["call_id"].combine_chunks().dictionary_encode().indices.fill_null(-1).to_numpy()
    keys = np.where(ids < 0, -1, ids.astype(np.intp) * 2 + live)
    rows = np.lexsort((parts["ordinal"].to_numpy(), ranks, keys))
    latest = np.maximum.accumulate(np.where(_are(parts, "type", "tool_call")[rows], np.arange(len(rows)), -1))
    calls = rows[latest]
    answers = _are(parts, "type", "tool_result")[rows] & (latest >= 0) & (keys[rows] >= 0) & (keys[calls] == keys[rows])
    return rows[answers], calls[answers]


def _live_positions(messages: pa.Table, parts: pa.Table) -> Positions:
    parents, ids = messages["parent_id"], messages["message_id"]
    in_line = pc.all(pc.equal(parents[1:], ids[:-1]).fill_null(False)).as_py() or parents.null_count == len(parents)
    if in_line and not pc.any(messages["superseded"]).as_py():
        return np.arange(len(ids))
    tree = [
        Message(
            id=id, session_id="", role=role, parent_id=parent, response_id=response, compaction=summary, superseded=old
        )
        for id, role, parent, response, summary, old in zip(*messages.select(_TREE).to_pydict().values(), strict=True)
    ]
    said = _are(parts, "provenance", "conversational") & _are(parts, "type", "text", "file")
    columns = (parts[name].to_pylist() for name in ("at", "type", "call_id"))
    for at, kind, call_id, is_said in zip(*columns, said.tolist(), strict=True):
        tool = ToolCall if kind == "tool_call" else ToolResult if kind == "tool_result" else None
        tree[at].parts.append(tool(call_id=call_id) if tool else _SAID if is_said else _UNSAID)
    for at, message in enumerate(tree):
        message.seq = at
    return np.array([message.seq for message in live_branch(tree)], np.intp)
