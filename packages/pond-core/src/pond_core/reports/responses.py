"""What reports, pages and exports hold."""

from datetime import date, datetime
from typing import Literal, TypeAlias

from attrs import Factory, field, frozen

from pond_core.model.records import Message, Role
from pond_core.query.responses import SessionSummary
from pond_core.style import PLAIN, Style
from pond_core.wire import LOCAL, OMIT_NONE

Grouping: TypeAlias = Literal["day", "week", "month", "project", "model", "agent", "session"]
Standing: TypeAlias = Literal["live", "abandoned", "superseded"]
BlockKind: TypeAlias = Literal[
    "prose", "reasoning", "summary", "injected", "code", "diff", "tasks", "output", "image", "file"
]


@frozen(kw_only=True)
class UsageRow:
    """`key` is None for tokens without a time, a project or a model, and in the total. A week's is its Monday.

    `cost_usd` is that of the tokens that have a price, and None if none has. `input_tokens` leaves cached ones out.
    """

    key: str | None
    title: str | None = field(default=None, metadata=OMIT_NONE)
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    total_tokens: int
    cost_usd: float | None
    unpriced_tokens: int
    models: list[str]


@frozen(kw_only=True)
class UsageResponse:
    """Periods come in order, and other rows the largest first. `unpriced_models` has None for unnamed ones.

    `warnings` name a filter or a scope that no session at all matches.
    """

    by: Grouping
    rows: list[UsageRow]
    total: UsageRow
    unpriced_models: list[str | None]
    warnings: list[str] = Factory(list)

    def render(self, style: Style = PLAIN) -> str:
        from pond_core.reports.usage_table import render_usage

        return render_usage(self, style)


@frozen
class DayActivity:
    day: date
    prompts: int


@frozen
class ToolActivity:
    """`failures` are those of the `results` that the client marked as failed."""

    name: str | None
    results: int
    failures: int


@frozen(kw_only=True)
class ActivityResponse:
    """`sessions` counts those with a prompt, and `prompts` includes the undated. A subagent's task is no prompt."""

    sessions: int
    prompts: int
    days: list[DayActivity]
    tools: list[ToolActivity]


@frozen
class Block:
    """A piece of a message, free of control characters. `label` names a file, a parameter or a medium.

    `prose`, `reasoning` and `summary` are Markdown. A `diff` has a sign before each line, `tasks` has `[x] `, `[~] ` or
    `[ ] `, and an `image` is a `data:` URL of a bitmap. `language` is a language's name, or a file's.
    """

    kind: BlockKind
    text: str
    label: str | None = None
    language: str | None = None


@frozen(kw_only=True)
class ToolUse:
    """A call with its results, which the messages `result_ids` hold. `input` is None for a result without a call."""

    kind: Literal["tool"] = "tool"
    name: str
    headline: str
    input: list[Block] | None
    output: list[Block]
    failed: bool
    result_ids: list[str]
    subagents: list[SessionSummary] = Factory(list)


@frozen(kw_only=True)
class Entry:
    """A message as it is read. `passed_over` counts the abandoned and superseded ones that are left out before it.

    `subagents` started at about this time, from a call that is not known.
    """

    id: str
    role: Role
    timestamp: datetime | None
    model: str | None
    standing: Standing
    replayed: bool
    passed_over: int
    pieces: list[Block | ToolUse]
    subagents: list[SessionSummary] = Factory(list)


@frozen(kw_only=True)
class TranscriptPage:
    """Page `number` of `pages`. `hidden` counts the messages that only `everything` shows; `at` is a full id.

    `passed_over` is like an entry's, for the end of the session.
    """

    session: SessionSummary
    parent: SessionSummary | None
    children: list[SessionSummary]
    entries: list[Entry]
    passed_over: int
    number: int
    pages: int
    everything: bool
    hidden: int
    at: str | None


@frozen(kw_only=True)
class ExportResponse:
    """`messages` are all of the session's, in source order; `abandoned` names those on branches that it left.

    `subagents` are those at any depth, each without subagents of its own. `page` is the whole session laid out.
    """

    session: SessionSummary
    masked: bool
    messages: list[Message]
    abandoned: list[str]
    subagents: list["ExportResponse"]
    page: TranscriptPage = field(metadata=LOCAL)

    def render(self, style: Style = PLAIN) -> str:
        """As Markdown in which archived text is no HTML, loads no image and links only to the web."""
        from pond_core.reports.markdown import render_markdown

        return render_markdown(self)

    def render_json(self) -> str:
        """As JSON in which every control character is escaped."""
        from pond_core.reports.inert import inert_json

        return inert_json(self)
