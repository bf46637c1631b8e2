"""Search requests."""

from typing import Literal, get_args

from attrs import field, frozen
from attrs.validators import optional

from pond_common.paths import is_absolute
from pond_core.context import Context
from pond_core.errors import InvalidRequest
from pond_core.query.bounds import between, one_of
from pond_core.query.filters import Filters
from pond_core.search.responses import (
    Coverage,
    Explanation,
    Match,
    Mode,
    Pointer,
    RecallResponse,
    SearchResponse,
    SessionHit,
    Within,
)

__all__ = [
    "Coverage",
    "Explanation",
    "Match",
    "Pointer",
    "RecallRequest",
    "RecallResponse",
    "SearchRequest",
    "SearchResponse",
    "SessionHit",
]

_LONGEST_PATH = 4096


@frozen
class SearchRequest(Filters):
    """Find sessions. Any string is a valid query, and `limit` counts sessions; see `Filters` for the filters.

    `mode` is `fts` (any word may match, "quoted phrases" must), `exact` (a substring, case and all), `vector`
    (meaning) or `hybrid` (both). The default is `hybrid` if embeddings are on, and else `fts`. `within` is
    `conversation` (what user and assistant said), `tools` (calls and results), `reasoning` or `all`. `file` keeps the
    sessions that read or changed that path, and needs no query. `explain` adds what each score is made of.
    """

    query: str = ""
    mode: Mode | None = field(default=None, kw_only=True, validator=optional(one_of(*get_args(Mode))))
    within: Within = field(default="conversation", kw_only=True, validator=one_of(*get_args(Within)))
    sort_by: Literal["relevance", "recency"] = field(
        default="relevance", kw_only=True, validator=one_of("relevance", "recency")
    )
    limit: int = field(default=10, kw_only=True, validator=between(1, 200))
    file: str | None = field(default=None, kw_only=True)
    explain: bool = field(default=False, kw_only=True)

    def _run(self, context: Context) -> SearchResponse:
        from pond_core.search.engine import search

        return search(context, self)


def _whole_path(_: object, __: object, folder: str) -> None:
    if not is_absolute(folder) or "\0" in folder or len(folder) > _LONGEST_PATH:
        raise InvalidRequest(f"cwd must be the whole path of a folder, not {folder[:200]!r}")


@frozen
class RecallRequest(Filters):
    """Point to at most `limit` past sessions that bear on a prompt, or to none if the evidence is weak.

    `cwd` is the whole path of the folder that the prompt was typed in. Only the repository around it is then recalled
    from, or outside any that very folder, and what `[recall] also_from` adds. Give the session that the prompt belongs
    to as `exclude_session`; see `Filters` for the other filters.
    """

    text: str
    limit: int = field(default=3, kw_only=True, validator=between(1, 20))
    cwd: str | None = field(default=None, kw_only=True, validator=optional(_whole_path))

    def _run(self, context: Context) -> RecallResponse:
        from pond_core.search.recall import recall

        return recall(context, self)
