"""What search and recall return."""

from datetime import datetime
from typing import Literal, TypeAlias

from attrs import Factory, field, frozen

from pond_core.query.responses import PartSummary
from pond_core.style import PLAIN, Style
from pond_core.wire import LOCAL, OMIT_NONE

Mode: TypeAlias = Literal["fts", "vector", "hybrid", "exact"]
Within: TypeAlias = Literal["conversation", "tools", "reasoning", "all"]
Kind: TypeAlias = Literal["text", "reasoning", "tool_call", "tool_result"]


@frozen(kw_only=True)
class Match:
    """An excerpt of a message. `highlights` are the start and end of each stretch of `text` that matched.

    `parts_summary` lists the files that came with a user's message.
    """

    message_id: str
    role: str
    timestamp: datetime | None
    text: str
    score: float
    kind: Kind = "text"
    tool_name: str | None = field(default=None, metadata=OMIT_NONE)
    superseded: bool | None = field(default=None, metadata=OMIT_NONE)
    parts_summary: list[PartSummary] | None = field(default=None, metadata=OMIT_NONE)
    highlights: tuple[tuple[int, int], ...] = field(default=(), metadata=LOCAL)


@frozen(kw_only=True)
class Explanation:
    """`evidence` sums to a session's score. `terms` says how many of its texts hold each term of the query."""

    evidence: dict[str, float]
    terms: dict[str, int]


@frozen(kw_only=True)
class SessionHit:
    """A session that matched, with its best matches first. Scores run from 0 to 1, and compare within one reply."""

    session_id: str
    project: str | None
    source_agent: str
    title: str | None
    score: float
    session_messages_count: int
    matched_message_count: int
    matches: list[Match]
    explanation: Explanation | None = field(default=None, metadata=OMIT_NONE)


@frozen(kw_only=True)
class Coverage:
    """`embedded` of `total` messages can be found by meaning."""

    embedded: int
    total: int


@frozen(kw_only=True)
class SearchResponse:
    """`matched_total` and `searchable_in_scope` count messages; `has_more` says that more sessions matched.

    `coverage` is there while embedding is unfinished, `tool_matches` if only tool text matched a search of the
    conversation, and `term_weights` on request. `warnings` tell of a stale or failed sync.
    """

    sessions: list[SessionHit]
    matched_total: int
    searchable_in_scope: int
    has_more: bool
    mode: Mode
    within: Within
    warnings: list[str] = Factory(list)
    coverage: Coverage | None = field(default=None, metadata=OMIT_NONE)
    tool_matches: int | None = field(default=None, metadata=OMIT_NONE)
    term_weights: dict[str, float] | None = field(default=None, metadata=OMIT_NONE)
    query: str = field(default="", metadata=LOCAL)

    def render(self, style: Style = PLAIN) -> str:
        from pond_core.search.rendering import render_search

        return render_search(self, style)


@frozen(kw_only=True)
class Pointer:
    """A past message that bears on a prompt: it shares an `entity` with it, such as a path, or its `topic`."""

    session_id: str
    message_id: str
    preview: str
    title: str | None
    project: str | None
    source_agent: str
    timestamp: datetime | None
    kind: Literal["entity", "topic"]
    score: float


@frozen(kw_only=True)
class RecallResponse:
    """`block` quotes the pointers for a model's context. It is empty if there are none."""

    pointers: list[Pointer]
    block: str

    def render(self, style: Style = PLAIN) -> str:
        return self.block
