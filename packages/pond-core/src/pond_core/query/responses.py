"""What reading returns. A masked caller's text is already masked here; only the text renderings cut it."""

from datetime import datetime
from typing import Literal, TypeAlias

from attrs import Factory, field, frozen

from pond_core.model.parts import JsonObject, Part
from pond_core.model.records import Relation, Role
from pond_core.style import PLAIN, Style
from pond_core.wire import LOCAL, OMIT_NONE

Show: TypeAlias = Literal["conversation", "activity", "all"]
DEFAULT_PAGE = 20


@frozen(kw_only=True)
class SessionSummary:
    """`id` and `session_id` are the same: listings are read by one name, pages by the other.

    `preview` is the start of the first prompt. `message_count` counts every record.
    """

    session_id: str
    id: str = field(init=False, default=Factory(lambda self: self.session_id, takes_self=True))
    source_agent: str
    project: str | None
    title: str | None
    preview: str | None
    created_at: datetime | None
    updated_at: datetime | None
    message_count: int
    git_branch: str | None
    repository: str | None
    host: str | None
    parent_session_id: str | None
    parent_message_id: str | None
    relation: Relation | None


@frozen(kw_only=True)
class SessionsResponse:
    """`total` counts all the sessions that the filters leave. `arguments` are those that the request set.

    `warnings` name a filter or a scope that no session at all matches.
    """

    sessions: list[SessionSummary]
    total: int
    has_more: bool
    warnings: list[str] = Factory(list)
    arguments: JsonObject = field(factory=dict, metadata=LOCAL)

    def render(self, style: Style = PLAIN) -> str:
        from pond_core.query.text.listing import render_sessions

        return render_sessions(self, style)


@frozen(kw_only=True)
class PartSummary:
    """A part other than text or reasoning. `label` names the tool or the file; `preview` starts its input or output."""

    kind: str
    label: str | None = field(default=None, metadata=OMIT_NONE)
    call_id: str | None = field(default=None, metadata=OMIT_NONE)
    is_failure: bool | None = field(default=None, metadata=OMIT_NONE)
    preview: str | None = field(default=None, metadata=OMIT_NONE)


@frozen(kw_only=True)
class MessageView:
    """A message in brief. `text` is what was said, and `content` is system text or what a harness injected.

    An `abandoned` one is on a branch that the user left, as by editing a prompt or rewinding.
    """

    id: str
    role: Role
    timestamp: datetime | None
    seq: int
    text: str | None = field(default=None, metadata=OMIT_NONE)
    content: str | None = field(default=None, metadata=OMIT_NONE)
    reasoning: str | None = field(default=None, metadata=OMIT_NONE)
    parts_summary: list[PartSummary] | None = field(default=None, metadata=OMIT_NONE)
    model: str | None = field(default=None, metadata=OMIT_NONE)
    compaction: bool = False
    abandoned: bool = False
    superseded: bool = False
    replayed: bool = False


@frozen(kw_only=True)
class GetSessionResponse:
    """The remaining counts are of messages that `show` admits; `hidden` counts the session's other records.

    `children` (subagents, forks and continuations) come with every page that was not reached by paging.
    """

    session: SessionSummary
    scope: Literal["session"] = "session"
    messages: list[MessageView]
    before_remaining: int
    after_remaining: int
    show: Show
    hidden: int
    children: list[SessionSummary]
    resolved_from_message_id: str | None = field(default=None, metadata=OMIT_NONE)
    limit: int = field(default=DEFAULT_PAGE, metadata=LOCAL)
    backwards: bool = field(default=False, metadata=LOCAL)

    def render(self, style: Style = PLAIN) -> str:
        from pond_core.query.text.transcript import render_page

        return render_page(self, style)


@frozen(kw_only=True)
class GetMessageResponse:
    """`siblings` are the messages said before and after the target, in order; `seq` tells which side each is on."""

    session: SessionSummary
    scope: Literal["message"] = "message"
    target: MessageView
    target_parts: list[Part]
    target_parts_remaining: int = 0
    target_options: JsonObject
    siblings: list[MessageView]
    context_before: int
    context_after: int
    offset: int = field(default=0, metadata=LOCAL)

    def render(self, style: Style = PLAIN) -> str:
        from pond_core.query.text.transcript import render_message

        return render_message(self, style)


@frozen(kw_only=True)
class CorpusStatus:
    """`sessions` includes `subagent_sessions`."""

    sessions: int
    subagent_sessions: int
    projects: int
    messages: int
    searchable_messages: int
    parts: int


@frozen(kw_only=True)
class AgentStatus:
    """One client's sessions, with those of its subagents."""

    source_agent: str
    sessions: int
    messages: int
    updated_at: datetime | None


@frozen(kw_only=True)
class HostStatus:
    """A machine that writes to the archive. `problems` and `failure` are of its last sync."""

    host: str
    sessions: int
    last_sync: datetime | None
    problems: int | None = None
    failure: str | None = None


@frozen(kw_only=True)
class IndexStatus:
    """Rows that an index does not cover yet are still found, by a scan."""

    table: str
    name: str
    unindexed_rows: int


@frozen(kw_only=True)
class EmbeddingStatus:
    """`embedded` of `total` messages have a vector."""

    enabled: bool
    model: str | None
    embedded: int
    total: int


@frozen(kw_only=True)
class StatusResponse:
    """`location`, `size_bytes` and `indices` describe the whole store, so a scoped caller gets none of them."""

    location: str | None
    size_bytes: int | None
    corpus: CorpusStatus
    source_agents: list[AgentStatus]
    hosts: list[HostStatus]
    last_sync: datetime | None
    embeddings: EmbeddingStatus
    indices: list[IndexStatus]

    def render(self, style: Style = PLAIN) -> str:
        from pond_core.query.text.status import render_status

        return render_status(self, style)
