"""A session's skeleton: the order of its messages and what kind each is, read from narrow columns only."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from attrs import frozen
from numpy.typing import NDArray

from pond_core.context import Context
from pond_core.model.parts import Part
from pond_core.model.records import Message, Session
from pond_core.operations.messages import Show
from pond_core.store import where
from pond_core.store.rows import MESSAGE_COLUMNS, PART_COLUMNS, message_from_row, part_from_row
from pond_core.store.schema import MESSAGES, PARTS
from pond_core.store.table import Table

_OUTLINES_KEPT = 8
_SAID = pa.array(["text", "file"])
_UNTOOLED = pa.array(["text", "file", "reasoning"])
_BULKY = ("payload", "options")


@frozen(eq=False)
class Outline:
    """Messages are addressed by position, from 0. Only those that are asked for are read in full."""

    _message_table: Table
    _part_table: Table
    _messages: pa.Table
    _parts: pa.Table

    @classmethod
    def of(cls, context: Context, session: Session) -> Self:
        table = context.store.table(MESSAGES)
        parts = context.store.table(PARTS)  # opened second: parts are written first, so it lacks none of theirs
        in_session = context.visible(where.equals("session_id", session.id))
        # A reader pages through one session, so the latest outlines are kept until either table changes.
        kept, key = table.memo.get("outlines", {}), (parts.version, in_session)
        if key not in kept:
            kept = dict([*kept.items()][1 - _OUTLINES_KEPT :]) | {key: _read(table, parts, in_session)}
            table.memo["outlines"] = kept
        return cls(table, parts, *kept[key])

    def __len__(self) -> int:
        return int(self._messages.num_rows)

    def position(self, message_id: str) -> int:
        return int(pc.index(self._messages["message_id"], message_id).as_py())

    def shown(self, show: Show) -> NDArray[np.intp]:
        """The positions of the messages that a reader asked to see."""
        return np.arange(len(self)) if show == "all" else np.flatnonzero(self._messages[show].to_numpy())

    def messages(self, positions: Iterable[int], *, whole: bool = False) -> list[Message]:
        """With their parts; unless `whole`, without files' payloads and the options of messages that have parts."""
        chosen = self._messages.take(pa.array(list(positions), pa.int64()))
        if not chosen.num_rows:
            return []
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
        if len(row_ids):
            columns = ["message_id", *(name for name in PART_COLUMNS if whole or name not in _BULKY)]
            for row in self._part_table.take(row_ids.to_pylist(), columns).sort_by("ordinal").to_pylist():
                parts[row["message_id"]].append(part_from_row(row))
        return parts


def _read(message_table: Table, part_table: Table, in_session: str | None) -> tuple[pa.Table, pa.Table]:
    messages = message_table.scan(["message_id", "seq", "compaction", "superseded"], in_session, with_row_id=True)
    parts = part_table.scan(["message_id", "type", "provenance"], in_session, with_row_id=True)

    def having(wanted: pa.ChunkedArray) -> pa.ChunkedArray:
        return pc.is_in(messages["message_id"], parts["message_id"].filter(wanted).combine_chunks())

    said = having(pc.and_(pc.is_in(parts["type"], _SAID), pc.equal(parts["provenance"], "conversational")))
    said = pc.or_(said, messages["compaction"].fill_null(False))
    acted = having(pc.invert(pc.is_in(parts["type"], _UNTOOLED)))
    standing = pc.invert(messages["superseded"].fill_null(False))
    kinds = {"conversation": pc.and_(standing, said), "activity": pc.and_(standing, pc.or_(said, acted))}
    outline = pa.table({name: messages[name] for name in ("message_id", "seq", "_rowid")} | kinds)
    return outline.sort_by("seq").combine_chunks(), parts.select(["message_id", "_rowid"])
