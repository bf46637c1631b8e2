"""Activity, tokens, tools and the health of the sync."""

from datetime import UTC, date, datetime, timedelta
from typing import Any

from pond_core import ActivityRequest, Archive, HostStatus, InvalidRequest, ToolActivity
from pond_web.charts import over_time
from pond_web.pages.parameters import Query, filters, project_filter
from pond_web.templating import render

_PERIODS = {"7": "7 days", "30": "30 days", "90": "90 days", "365": "Year", "all": "All time"}
_TOKENS = {
    "Input": "input_tokens",
    "Output": "output_tokens",
    "Cache write": "cache_write_tokens",
    "Cache read": "cache_read_tokens",
}
_FEW_RESULTS = 10
_STALE = timedelta(days=1)


def overview(archive: Archive, query: Query) -> str:
    """Of the last 30 days, unless another period is asked for or nothing happened in them."""
    if (asked := query.get("days") or None) not in (None, *_PERIODS):
        raise InvalidRequest(f"`days` must be one of {', '.join(_PERIODS)}")
    for period in [asked] if asked else ["30", "all"]:
        narrowed = _dates(period) | filters(query)
        request = ActivityRequest(**narrowed)
        if (activity := archive.run(request)).prompts:
            break
    usage = {by: archive.usage(by, **narrowed) for by in ("day", "model", "project", "agent")}
    prompts = {day.day: [day.prompts] for day in activity.days}
    tokens = {
        date.fromisoformat(row.key): [getattr(row, field) for field in _TOKENS.values()]
        for row in usage["day"].rows
        if row.key
    }
    days = [*prompts, *tokens, *filter(None, (request.from_date, request.to_date))] or [date.today()]
    return render(
        "overview.html",
        query=dict(query),
        periods=_PERIODS,
        period=period,
        activity=activity,
        usage=usage,
        prompts=over_time(["Prompts"], prompts, min(days), max(days)),
        tokens=over_time(list(_TOKENS), tokens, min(days), max(days)),
        tools=sorted(activity.tools, key=_worst_first),
        status=archive.status(),
        health=_health,
        project_filter=project_filter,
    )


def _dates(period: str) -> dict[str, Any]:
    return {} if period == "all" else {"from_date": date.today() - timedelta(int(period) - 1), "to_date": date.today()}


def _worst_first(tool: ToolActivity) -> tuple[bool, bool, float]:
    """A rate says little of a tool that was hardly used."""
    return not tool.failures, tool.results < _FEW_RESULTS, -tool.failures / tool.results


def _health(host: HostStatus) -> str:
    if host.failure:
        return "failed"
    if host.last_sync is None:
        return "never synced"
    return "stale" if datetime.now(UTC) - host.last_sync > _STALE else "healthy"
