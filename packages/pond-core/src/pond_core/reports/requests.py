"""Requests for reports, pages and exports."""

from typing import get_args

from attrs import field, frozen

from pond_core.context import Context
from pond_core.query.bounds import between, one_of
from pond_core.query.filters import Filters
from pond_core.reports.responses import (
    ActivityResponse,
    Block,
    DayActivity,
    Entry,
    ExportResponse,
    Grouping,
    ToolActivity,
    ToolUse,
    TranscriptPage,
    UsageResponse,
    UsageRow,
)

__all__ = [
    "ActivityRequest",
    "ActivityResponse",
    "Block",
    "DayActivity",
    "Entry",
    "ExportRequest",
    "ExportResponse",
    "ToolActivity",
    "ToolUse",
    "TranscriptPage",
    "TranscriptPageRequest",
    "UsageRequest",
    "UsageResponse",
    "UsageRow",
]


@frozen
class UsageRequest(Filters):
    """Sum tokens and cost `by` day, week, month, project, model, agent or session. Each response counts once.

    A subagent's tokens go to the client and the session that started it. See `Filters` for the rest.
    """

    by: Grouping = field(default="day", validator=one_of(*get_args(Grouping)))
    include_subagents: bool = field(default=True, kw_only=True)

    def _run(self, context: Context) -> UsageResponse:
        from pond_core.reports.usage import usage

        return usage(context, self)


@frozen(kw_only=True)
class ActivityRequest(Filters):
    """Count prompts by day, and results and failures by tool. Days and filters are those of `UsageRequest`."""

    include_subagents: bool = True

    def _run(self, context: Context) -> ActivityResponse:
        from pond_core.reports.activity import activity

        return activity(context, self)


@frozen
class TranscriptPageRequest:
    """Lay out page `number` of a session for reading, or the page that holds the message `at`.

    `everything` adds what was not the conversation: injected text, the client's own records, abandoned branches and
    superseded messages. It is switched on if `at` is one of those.
    """

    id: str
    number: int = field(default=1, kw_only=True, validator=between(1))
    size: int = field(default=100, kw_only=True, validator=between(1, 1000))
    at: str | None = field(default=None, kw_only=True)
    everything: bool = field(default=False, kw_only=True)

    def _run(self, context: Context) -> TranscriptPage:
        from pond_core.reports.reading import transcript_page

        return transcript_page(context, self)


@frozen
class ExportRequest:
    """Gather a session and its subagents for one file: `render()` gives Markdown, and `render_json()` JSON.

    Likely credentials are masked unless `mask_secrets` is off; a handle that masks them always does. `everything` is
    as in `TranscriptPageRequest`. The JSON has every message either way.
    """

    id: str
    everything: bool = field(default=False, kw_only=True)
    mask_secrets: bool = field(default=True, kw_only=True)

    def _run(self, context: Context) -> ExportResponse:
        from pond_core.reports.reading import export

        return export(context, self)
