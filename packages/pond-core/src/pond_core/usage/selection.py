"""The rows that a report covers, and their local days."""

from datetime import UTC, date, datetime, timedelta
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc
from attrs import evolve

from pond_core.context import Context
from pond_core.model import days
from pond_core.operations.usage import ActivityRequest, UsageRequest
from pond_core.reading.filters import row_filter
from pond_core.reading.lookup import find_session
from pond_core.store import where
from pond_core.store.schema import SESSIONS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Every zone's midnight, and every change of a price, falls on a quarter of an hour.
_QUARTER = timedelta(minutes=15)


class Selection:
    def __init__(self, context: Context, request: UsageRequest | ActivityRequest) -> None:
        self._context, self._request = context, request
        self._zone = days.time_zone(request.timezone)

    @cached_property
    def condition(self) -> str | None:
        """For the store."""
        request = self._request
        if not (request.session_id and request.include_subagents):
            return where.all_of(row_filter(self._context, request), "NOT replayed")
        chosen = find_session(self._context, request.session_id).id
        family = {chosen, *(child for child in self._starters if chosen in self.lineage(child))}
        others = row_filter(self._context, evolve(request, session_id=None))
        return where.all_of(others, "NOT replayed", where.is_in("session_id", family))

    def dated(self, rows: pa.Table) -> pa.Table:
        """The rows, with their `quarter` of an hour and their local `day`."""
        quarters = pc.divide(rows["timestamp"].cast(pa.int64()), _QUARTER // timedelta(microseconds=1))
        distinct = quarters.unique()
        dates = pa.array([self._day(quarter) for quarter in distinct.to_pylist()], pa.date32())
        return rows.append_column("quarter", quarters).append_column("day", dates.take(pc.index_in(quarters, distinct)))

    def lineage(self, session_id: str) -> list[str]:
        """A session, the one that started it as a subagent, and so on up."""
        line = [session_id]
        while (starter := self._starters.get(line[-1])) and starter not in line:
            line.append(starter)
        return line

    @cached_property
    def _starters(self) -> dict[str, str]:
        columns = ["session_id", "parent_session_id", "relation", "source_agent"]
        rows = self._context.store.table(SESSIONS).scan(columns, self._context.visible()).to_pydict()
        known = set(rows["session_id"])
        return {
            session: parent
            for session, parent, relation, agent in zip(*rows.values(), strict=True)
            if parent in known and (relation == "subagent" or (relation is None and "/" in agent))
        }

    def _day(self, quarter: int | None) -> date | None:
        return None if quarter is None else days.local(start_of(quarter), self._zone).date()


def start_of(quarter: int) -> datetime:
    return _EPOCH + quarter * _QUARTER
