"""The rows that a report covers, and their local days."""

from datetime import UTC, date, datetime, timedelta
from functools import cached_property
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import pyarrow as pa
import pyarrow.compute as pc
from attrs import evolve

from pond_core.context import Context
from pond_core.errors import InvalidRequest
from pond_core.query.filters import row_filter
from pond_core.query.records import find_session
from pond_core.reports.requests import ActivityRequest, UsageRequest
from pond_core.store import where
from pond_core.store.schema import SESSIONS

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# Every zone's midnight, and every change of a price, falls on a quarter of an hour.
_QUARTER = timedelta(minutes=15)
_LAST_DAY = date.max.toordinal()


class Selection:
    def __init__(self, context: Context, request: UsageRequest | ActivityRequest) -> None:
        self._context, self._request = context, request
        self._days: dict[int | None, date | None] = {None: None}
        try:
            self._zone = ZoneInfo(request.timezone) if request.timezone else None
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise InvalidRequest(f"{request.timezone!r} is not a time zone; name one such as Europe/Oslo") from None
        if request.from_date and request.to_date and request.from_date > request.to_date:
            raise InvalidRequest(f"from_date ({request.from_date}) is after to_date ({request.to_date}); swap them")

    @cached_property
    def condition(self) -> str | None:
        """For the store. It knows only UTC, so this takes in a day more at each end, which `dated` drops."""
        request = self._request
        first, last = _shifted(request.from_date, -1), _shifted(request.to_date, 1)
        wider = evolve(request, from_date=first, to_date=last)
        if not (request.session_id and request.include_subagents):
            return where.all_of(row_filter(self._context, wider), "NOT replayed")
        chosen = find_session(self._context, request.session_id).id
        family = {chosen, *(child for child in self._starters if chosen in self.lineage(child))}
        others = row_filter(self._context, evolve(wider, session_id=None))
        return where.all_of(others, "NOT replayed", where.is_in("session_id", family))

    def dated(self, rows: pa.Table) -> pa.Table:
        """The rows in the period, with their `quarter` of an hour and their local `day`."""
        quarters = pc.divide(rows["timestamp"].cast(pa.int64()), _QUARTER // timedelta(microseconds=1))
        distinct = quarters.unique()
        days = pa.array([self._day(quarter) for quarter in distinct.to_pylist()], pa.date32())
        rows = rows.append_column("quarter", quarters).append_column("day", days.take(pc.index_in(quarters, distinct)))
        for compare, bound in ((pc.greater_equal, self._request.from_date), (pc.less_equal, self._request.to_date)):
            rows = rows.filter(compare(rows["day"], bound)) if bound else rows
        return rows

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
        if quarter is not None and quarter not in self._days:
            try:
                self._days[quarter] = start_of(quarter).astimezone(self._zone).date()
            except (OverflowError, ValueError, OSError):
                self._days[quarter] = start_of(quarter).date()
        return self._days[quarter]


def start_of(quarter: int) -> datetime:
    return _EPOCH + quarter * _QUARTER


def _shifted(day: date | None, days: int) -> date | None:
    return day and date.fromordinal(min(max(day.toordinal() + days, 1), _LAST_DAY))
