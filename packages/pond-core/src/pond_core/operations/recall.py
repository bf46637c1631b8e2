"""Recalling the past sessions that bear on a prompt."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from attrs import field, frozen
from attrs.validators import optional

from pond_common.recall import from_pond, recall_block
from pond_core.operations.filters import Filters
from pond_core.operations.requests import OpenRequest, between
from pond_core.operations.search import (
    _whole_path,
)
from pond_core.operations.style import PLAIN, Style
from pond_core.wire import to_json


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


@frozen
class RecallRequest(Filters, OpenRequest[RecallResponse]):
    """Point to at most `limit` past sessions that bear on a prompt, or to none if the evidence is weak.

    `cwd` is the whole path of the folder that the prompt was typed in. Only the repository around it is then recalled
    from, or outside any that very folder, and what `[recall] also_from` adds. Give the session that the prompt belongs
    to as `exclude_session`; see `Filters` for the other filters.
    """

    text: str
    limit: int = field(default=3, kw_only=True, validator=between(1, 20))
    cwd: str | None = field(default=None, kw_only=True, validator=optional(_whole_path))


def render_block(pointers: Sequence[Pointer]) -> str:
    return recall_block(from_pond({"pointers": to_json(list(pointers))}))
