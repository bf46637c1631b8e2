"""The filters that listing, search and usage share, and what they mean to Lance."""

from contextlib import suppress
from datetime import UTC, date, datetime, time
from pathlib import Path

from attrs import field, frozen

from pond_core.context import Context
from pond_core.errors import AmbiguousId, InvalidRequest, NotFound
from pond_core.model.json import valid_text
from pond_core.query.repository import Repository
from pond_core.store import where
from pond_core.wire import LOCAL


def _day(value: date | str | None) -> date | None:
    if isinstance(value, str):
        try:
            return date.fromisoformat(value)
        except ValueError:
            raise InvalidRequest(f"{value!r} is not a date; write it as YYYY-MM-DD") from None
    return value.date() if isinstance(value, datetime) else value


@frozen(kw_only=True)
class Filters:
    """What narrows a listing, a search or a report. Their requests inherit these fields.

    `project` is a substring, or a regular expression after `re:`; `lit:` makes the rest a substring whatever it starts
    with. `.` is the repository around the current folder, and `repository` names any other. `source_agent` matches
    itself and its subagents. Dates are inclusive, in UTC. Subagent sessions are left out unless `include_subagents`,
    a `session_id` or a subagent's `source_agent` asks for them. `exclude_session` covers its subagents too.
    """

    project: str | None = None
    repository: Repository | None = field(default=None, metadata=LOCAL)
    session_id: str | None = None
    source_agent: str | None = None
    from_date: date | None = field(default=None, converter=_day)
    to_date: date | None = field(default=None, converter=_day)
    include_subagents: bool = False
    exclude_session: str | None = None


@frozen(kw_only=True)
class ProjectMatch:
    """A project filter as HTTP requests spell it."""

    contains: str | None = None
    regex: str | None = None

    def as_filter(self) -> str:
        """The same, as a value of `Filters.project`."""
        if (self.contains is None) == (self.regex is None):
            raise InvalidRequest("filters.project takes either `contains` or `regex`")
        return f"lit:{self.contains}" if self.regex is None else f"re:{self.regex}"


def row_filter(context: Context, filters: Filters) -> str | None:
    """For any table with `session_id`, `timestamp` and the labels. The caller's scope is part of it."""
    return context.visible(*_labels(context, filters), *_period(filters, "timestamp", "timestamp"))


def session_filter(context: Context, filters: Filters) -> str | None:
    """For the sessions table, where dates select the sessions that were open on any of those days."""
    period = _period(filters, "coalesce(created_at, updated_at)", "coalesce(updated_at, created_at)")
    return context.visible(*_labels(context, filters), *period)


def _labels(context: Context, filters: Filters) -> list[str]:
    from pond_core.query.records import find_session

    conditions = []
    if filters.project:
        conditions.append(_project(context, filters.project))
    if filters.repository:
        conditions.append(_in_repository(context, filters.repository))
    if filters.session_id:
        conditions.append(where.equals("session_id", find_session(context, filters.session_id).id))
    if filters.source_agent:
        conditions.append(where.at_or_below("source_agent", filters.source_agent.rstrip("/")))
    if not (filters.include_subagents or filters.session_id or "/" in (filters.source_agent or "")):
        conditions.append("NOT contains(source_agent, '/')")
    if filters.exclude_session:
        conditions.append(f"NOT ({where.is_in('session_id', _with_subagents(context, filters.exclude_session))})")
    return conditions


def _period(filters: Filters, start: str, end: str) -> list[str]:
    first, last = filters.from_date, filters.to_date
    if first and last and first > last:
        raise InvalidRequest(f"from_date ({first}) is after to_date ({last}); swap them")
    bounds = ((end, ">=", first, time.min), (start, "<=", last, time.max))
    return [
        f"{column} {relation} {where.literal(datetime.combine(_comparable(day), moment, UTC))}"
        for column, relation, day, moment in bounds
        if day
    ]


def _comparable(day: date) -> date:
    """Lance reads a time in a filter as nanoseconds, which reach only so far."""
    return min(max(day, date(1678, 1, 1)), date(2261, 12, 31))


def _project(context: Context, pattern: str) -> str:
    if pattern == ".":
        if context.scopes:
            raise InvalidRequest("project '.' has no meaning to a server; give the project's path or a part of it")
        return _in_repository(context, Repository.around(Path.cwd()))
    if pattern.startswith("re:"):
        return where.is_in("project", _projects_matching(context, pattern.removeprefix("re:")))
    return f"contains(project, {where.literal(pattern.removeprefix('lit:'))})"


def _projects_matching(context: Context, expression: str) -> list[str]:
    """Matched here by RE2, which takes linear time and whose complaint cannot be mistaken for a failing store."""
    import pyarrow as pa
    import pyarrow.compute as pc

    from pond_core.store.schema import SESSIONS

    projects = context.store.table(SESSIONS).scan(["project"], context.visible())["project"].unique()
    try:
        pc.match_substring_regex(pa.array([""]), valid_text(expression))  # an empty array would not compile it
        return list(projects.filter(pc.match_substring_regex(projects, valid_text(expression))).to_pylist())
    except pa.ArrowInvalid as error:
        raise InvalidRequest(f"cannot use the project pattern {expression!r}: {error}") from None


def _in_repository(context: Context, repository: Repository) -> str:
    """Worktrees that are gone, and clones on other machines, are known by the remote that their sessions recorded."""
    from pond_core.store.schema import SESSIONS

    options = [where.at_or_below("project", folder) for folder in repository.folders]
    if repository.remote:
        recorded = context.visible("repository IS NOT NULL AND project IS NOT NULL")
        pairs = context.store.table(SESSIONS).scan(["repository", "project"], recorded)
        rows = pairs.group_by(["repository", "project"]).aggregate([]).to_pylist()
        options.append(where.is_in("project", {row["project"] for row in rows if repository.is_at(row["repository"])}))
    return where.any_of(*options)


def _with_subagents(context: Context, session_id: str) -> set[str]:
    from pond_core.query.records import children, find_session

    with suppress(NotFound, AmbiguousId):  # the caller's own session may not be archived yet
        session_id = find_session(context, session_id).id
    found, newest = {session_id}, {session_id}
    while newest := {child.id for child in children(context, newest) if child.relation == "subagent"} - found:
        found |= newest
    return found
