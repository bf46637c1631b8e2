"""What the filters that listing, search and usage share mean to Lance."""

from contextlib import suppress

from pond_core.context import Context
from pond_core.errors import AmbiguousId, InvalidRequest, NotFound
from pond_core.model import days
from pond_core.operations.filters import Filters
from pond_core.store import where


def row_filter(context: Context, filters: Filters) -> str | None:
    """For any table with `session_id`, `timestamp` and the labels. The caller's scope is part of it."""
    return context.visible(*_labels(context, filters), *_period(filters, "timestamp", "timestamp"))


def session_filter(context: Context, filters: Filters) -> str | None:
    """For the sessions table, where dates select the sessions that were open on any of those days."""
    period = _period(filters, "coalesce(created_at, updated_at)", "coalesce(updated_at, created_at)")
    return context.visible(*_labels(context, filters), *period)


def unmatched(context: Context, filters: Filters) -> list[str]:
    """A sentence for each name in the scope or the filters that no session has: a slip must not read as "none"."""
    from pond_core.reading import typed

    if not context.labels():
        return typed.empty_scope(context)
    return [
        *(typed.unknown_project(context, filters.project) if filters.project else ()),
        *(typed.unknown_repository(context, filters.repository) if filters.repository else ()),
        *(typed.unknown_agent(context, filters.source_agent) if filters.source_agent else ()),
    ]


def _labels(context: Context, filters: Filters) -> list[str]:
    from pond_core.reading import typed
    from pond_core.reading.records import find_session

    conditions = []
    if filters.project:
        conditions.append(where.is_in("project", typed.projects(context, filters.project)))
    if filters.repository:
        conditions.append(where.is_in("project", filters.repository.projects(context.labels())))
    if filters.session_id:
        conditions.append(where.equals("session_id", find_session(context, filters.session_id).id))
    if agent := filters.source_agent and typed.source_agent(context, filters.source_agent):
        conditions.append(where.at_or_below("source_agent", agent))
    if not (filters.include_subagents or filters.session_id or "/" in (agent or "")):
        conditions.append("NOT contains(source_agent, '/')")
    if filters.exclude_session:
        conditions.append(f"NOT ({where.is_in('session_id', _with_subagents(context, filters.exclude_session))})")
    return conditions


def _period(filters: Filters, start: str, end: str) -> list[str]:
    first, last, zone = filters.from_date, filters.to_date, days.time_zone(filters.timezone)
    if first and last and first > last:
        raise InvalidRequest(f"from_date ({first}) is after to_date ({last}); swap them")
    return [
        *([f"{end} >= {where.literal(days.start_of(first, zone))}"] if first else ()),
        *([f"{start} < {where.literal(days.end_of(last, zone))}"] if last else ()),
    ]


def _with_subagents(context: Context, session_id: str) -> set[str]:
    from pond_core.reading.records import children, find_session

    with suppress(NotFound, AmbiguousId):  # the caller's own session may not be archived yet
        session_id = find_session(context, session_id).id
    found, newest = {session_id}, {session_id}
    while newest := {child.id for child in children(context, newest) if child.relation == "subagent"} - found:
        found |= newest
    return found
