"""Counting prompts and tool results."""

import pyarrow.compute as pc

from pond_core.context import Context
from pond_core.operations.usage import ActivityRequest, ActivityResponse, DayActivity, ToolActivity
from pond_core.reading.filters import no_subagents
from pond_core.reading.masked_records import masked_value
from pond_core.store import where
from pond_core.store.schema import PARTS
from pond_core.usage.selection import Selection

_PROMPTS = "type = 'text' AND role = 'user' AND provenance = 'conversational'"


def activity(context: Context, request: ActivityRequest) -> ActivityResponse:
    selection, parts = Selection(context, request), context.store.table(PARTS)
    standing = where.all_of(selection.condition, "NOT superseded")
    keys = ["session_id", "message_id", "timestamp"]
    typed = parts.scan(keys, where.all_of(standing, _PROMPTS, no_subagents(context)))
    prompts = selection.dated(typed.group_by(keys).aggregate([]))
    days = prompts.group_by("day").aggregate([([], "count_all")]).drop_null().sort_by("day")

    results = parts.scan(["tool_name", "is_failure", "timestamp"], where.all_of(standing, "type = 'tool_result'"))
    tools = selection.dated(results).group_by("tool_name").aggregate([([], "count_all"), ("is_failure", "sum")])
    return ActivityResponse(
        sessions=pc.count_distinct(prompts["session_id"]).as_py(),
        prompts=prompts.num_rows,
        days=[DayActivity(row["day"], row["count_all"]) for row in days.to_pylist()],
        tools=[
            ToolActivity(masked_value(context, row["tool_name"]), row["count_all"], row["is_failure_sum"] or 0)
            for row in tools.sort_by([("count_all", "descending"), ("tool_name", "ascending")]).to_pylist()
        ],
    )
