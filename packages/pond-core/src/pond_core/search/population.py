"""The texts that a search may see, as arrays. Filters and scopes are applied here, before anything is ranked."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pond_core.context import Context
from pond_core.operations.filters import Filters
from pond_core.operations.search import Within
from pond_core.reading.filters import row_filter
from pond_core.store import where
from pond_core.store.cache import cached
from pond_core.store.rescan import rescan
from pond_core.store.schema import ACTIVITY, CONVERSATION, MESSAGES, SESSIONS
from pond_core.store.table import Table

Integers: TypeAlias = NDArray[np.int64]
Floats: TypeAlias = NDArray[np.floating[Any]]
Mask: TypeAlias = NDArray[np.bool_]

_SOURCES = {
    "conversation": ((CONVERSATION, None),),
    "tools": ((ACTIVITY, "type != 'reasoning'"),),
    "reasoning": ((ACTIVITY, "type = 'reasoning'"),),
    "all": ((CONVERSATION, None), (ACTIVITY, None)),
}
_SESSION_COLUMNS = ("session_id", "project", "source_agent", "title", "preview", "message_count")
_MAX_KEPT = 16
_MAX_KEPT_TEXTS = 750_000


class Population:
    """Texts in order of session and then of message. A text is known by its place, and a session by its number."""

    def __init__(self, directory: pa.Table, sources: Sequence[tuple[Table, str | None]], condition: str | None) -> None:
        self.tables = [table for table, _ in sources]
        self.condition = condition
        """The filter that was applied, for the tables that have the same labels and flags."""
        self.memo: dict[object, Any] = {}
        scans = [_scan(table, where.all_of(condition, own), directory) for table, own in sources]
        columns = {name: np.concatenate([scan[name] for scan in scans]) for name in scans[0]}
        message = columns["session"] << 32 | columns["seq"]
        order = np.argsort(message, kind="stable")
        present, self.starts, self.session = np.unique(
            columns["session"][order], return_index=True, return_inverse=True
        )
        self.sessions = directory.take(pa.array(present.tolist(), pa.int64()))  # an array would load `numpy.ma`
        self.message: Integers = np.cumsum(np.diff(message[order], prepend=-1) != 0)
        self.seq: Integers = columns["seq"][order]
        self.time: Integers = columns["timestamp"][order]
        self.size: Floats = columns["size"][order].astype(np.float32) + 1
        self.row_id: Integers = columns["_rowid"][order]
        self.source = np.repeat(np.arange(len(scans), dtype=np.int8), [len(scan["seq"]) for scan in scans])[order]
        self._by_row_id = [self._sorted_by_row_id(source) for source in range(len(scans))]

    def __len__(self) -> int:
        return len(self.session)

    @property
    def message_count(self) -> int:
        return int(self.message[-1]) if len(self) else 0

    @cached_property
    def relative_size(self) -> Floats:
        return np.asarray(self.size / self.size.mean())

    @cached_property
    def session_size(self) -> Floats:
        return np.bincount(self.session, self.size, len(self.sessions)).astype(np.float64)

    @cached_property
    def relative_session_size(self) -> Floats:
        return np.asarray(self.session_size / self.session_size.mean())

    @cached_property
    def has_next(self) -> Mask:
        """Whether the text after each is of the same session."""
        return np.asarray(np.diff(self.session, append=-1) == 0)

    @cached_property
    def is_said(self) -> Mask:
        """Whether each text is of the conversation."""
        return np.array([table.spec is CONVERSATION for table in self.tables])[self.source]

    def best_of_each_session(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, self.starts) if len(self) else values

    def describe(self, numbers: Sequence[int]) -> list[dict[str, Any]]:
        """Some sessions' ids, labels, titles and sizes, not yet masked."""
        return list(self.sessions.take(pa.array(numbers, pa.int64())).to_pylist())

    def locate(self, source: int, row_ids: pa.ChunkedArray) -> tuple[Integers, Mask]:
        """The places of those of a table's rows that belong here, and which of the rows those are."""
        known, places = self._by_row_id[source]
        wanted = row_ids.to_numpy().astype(np.int64)
        if not len(known):
            return places, np.zeros(len(wanted), bool)
        nearest = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
        found = known[nearest] == wanted
        return places[nearest[found]], found

    def _sorted_by_row_id(self, source: int) -> tuple[Integers, Integers]:
        places = np.flatnonzero(self.source == source)
        places = places[np.argsort(self.row_id[places], kind="stable")]
        return self.row_id[places], places


def in_scope(context: Context, filters: Filters) -> str | None:
    """History that a fork replays is found where it came from, unless the fork itself is being searched."""
    return where.all_of(row_filter(context, filters), None if filters.session_id else "NOT replayed")


def population(context: Context, within: Within, condition: str | None) -> Population:
    sessions = context.store.table(SESSIONS)  # first, as a session's row is written last
    return _population(sessions, condition, *((context.store.table(spec), own) for spec, own in _SOURCES[within]))


def all_messages(context: Context, condition: str | None) -> Population:
    """With those that have no indexed text."""
    return _population(context.store.table(SESSIONS), condition, (context.store.table(MESSAGES), None))


@cached(_MAX_KEPT_TEXTS, size=lambda texts: max(len(texts), _MAX_KEPT_TEXTS // _MAX_KEPT))
def _population(sessions: Table, condition: str | None, *sources: tuple[Table, str | None]) -> Population:
    return Population(_directory(sessions), sources, condition)


@cached()
def _directory(sessions: Table) -> pa.Table:
    return sessions.scan(_SESSION_COLUMNS).combine_chunks()


@cached()
def message_count(texts: Population, others: Population | None = None, /) -> int:
    """How many messages have a text in either."""
    if others is None:
        return texts.message_count
    numbers = pc.index_in(others.sessions["session_id"], texts.sessions["session_id"].combine_chunks())
    theirs = numbers.fill_null(len(texts.sessions)).to_numpy().astype(np.int64)[others.session] << 32 | others.seq
    shared = distinct(others.message[np.isin(theirs, texts.session << 32 | texts.seq)])
    return texts.message_count + others.message_count - len(shared)


def distinct(values: Integers) -> Integers:
    """As `np.unique`, which when asked for nothing else loads `numpy.ma`: a twentieth of a command's time."""
    ordered = np.sort(values)
    return np.asarray(ordered[np.diff(ordered, prepend=-1) != 0])


def microseconds(times: pa.ChunkedArray) -> Integers:
    """A missing time counts as the oldest."""
    return np.asarray(pc.fill_null(times.cast(pa.int64()), -(2**62)).to_numpy())


def _scan(table: Table, condition: str | None, directory: pa.Table) -> dict[str, Integers]:
    size = "part_count" if table.spec is MESSAGES else "size"
    rows = rescan(table, ["session_id", "seq", size, "timestamp"], condition)
    rows = rows.rename_columns({size: "size"})
    rows = rows.append_column("session", pc.index_in(rows["session_id"], directory["session_id"]))
    if rows["session"].null_count:  # of sessions that a sync is still writing
        rows = rows.filter(pc.is_valid(rows["session"]))
    numbers = {name: rows[name].to_numpy().astype(np.int64) for name in ("session", "seq", "size", "_rowid")}
    return numbers | {"timestamp": microseconds(rows["timestamp"])}
