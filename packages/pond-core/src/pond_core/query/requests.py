"""Requests that read."""

from typing import Literal

from attrs import field, frozen

from pond_core.context import Context
from pond_core.query.bounds import between, one_of
from pond_core.query.filters import Filters, ProjectMatch
from pond_core.query.repository import Repository
from pond_core.query.responses import (
    DEFAULT_PAGE,
    AgentStatus,
    CorpusStatus,
    EmbeddingStatus,
    GetMessageResponse,
    GetSessionResponse,
    HostStatus,
    IndexStatus,
    MessageView,
    PartSummary,
    SessionsResponse,
    SessionSummary,
    Show,
    StatusResponse,
)

__all__ = [
    "AgentStatus",
    "CorpusStatus",
    "EmbeddingStatus",
    "Filters",
    "GetMessageRequest",
    "GetMessageResponse",
    "GetSessionRequest",
    "GetSessionResponse",
    "HostStatus",
    "IndexStatus",
    "MessageView",
    "PartSummary",
    "ProjectMatch",
    "Repository",
    "SessionSummary",
    "SessionsRequest",
    "SessionsResponse",
    "StatusRequest",
    "StatusResponse",
]


@frozen(kw_only=True)
class SessionsRequest(Filters):
    """List sessions, the last active first. `limit=None` lists them all; see `Filters` for the rest."""

    limit: int | None = field(default=DEFAULT_PAGE, validator=between(1))
    offset: int = field(default=0, validator=between(0))

    def _run(self, context: Context) -> SessionsResponse:
        from pond_core.query.listing import list_sessions

        return list_sessions(context, self)


@frozen
class GetSessionRequest:
    """Read a page of a session, in source order. `id` is a session's or a message's, or a unique prefix of either.

    The page lies at the session's start or end, or next to the message that `after_message_id` or `before_message_id`
    names. A message given as `id` opens the page, or with `from_="end"` closes it. `show` picks the messages that are
    paged and counted: `conversation` is what user and assistant said, `activity` adds tool calls and results, and `all`
    adds reasoning, the harness's own records and superseded messages.
    """

    id: str
    limit: int = field(default=DEFAULT_PAGE, kw_only=True, validator=between(1, 1000))
    from_: Literal["start", "end"] = field(default="start", kw_only=True, validator=one_of("start", "end"))
    after_message_id: str | None = field(default=None, kw_only=True)
    before_message_id: str | None = field(default=None, kw_only=True)
    show: Show = field(default="activity", kw_only=True, validator=one_of("conversation", "activity", "all"))

    def _run(self, context: Context) -> GetSessionResponse:
        from pond_core.query.reading import get_session

        return get_session(context, self)


@frozen
class GetMessageRequest:
    """Read one message with all its parts, and what was said around it.

    Message ids recur across sessions: `session_id` says which is meant. The response holds the parts whole; its text
    rendering shows a long message in pieces, and starts `offset` characters into it.
    """

    id: str
    session_id: str | None = field(default=None, kw_only=True)
    context_before: int = field(default=3, kw_only=True, validator=between(0, 100))
    context_after: int = field(default=3, kw_only=True, validator=between(0, 100))
    offset: int = field(default=0, kw_only=True, validator=between(0))

    def _run(self, context: Context) -> GetMessageResponse:
        from pond_core.query.reading import get_message

        return get_message(context, self)


@frozen
class StatusRequest:
    """What the archive holds and how fresh it is. A scoped caller is told of its own rows only."""

    def _run(self, context: Context) -> StatusResponse:
        from pond_core.query.status import status

        return status(context)
