"""Searching, and its reply as text."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal, TypeAlias

from attrs import Factory, field, frozen

from pond_core.access.repository import Repository
from pond_core.model.json import LOCAL, OMIT_NONE
from pond_core.model.parts import JsonObject
from pond_core.operations.aftermath import Aftermath
from pond_core.operations.blame import BlameResponse
from pond_core.operations.filters import Filters
from pond_core.operations.history import HistoryResponse
from pond_core.operations.messages import PartSummary
from pond_core.operations.notebook import Shown
from pond_core.operations.requests import OpenRequest, between, choice
from pond_core.operations.sessions import SessionsResponse
from pond_core.operations.style import PLAIN, Style, counted, flowed, one_line

Mode: TypeAlias = Literal["fts", "exact", "vector", "hybrid"]
Within: TypeAlias = Literal["conversation", "tools", "reasoning", "all"]
Kind: TypeAlias = Literal["text", "title", "reasoning", "tool_call", "tool_result", "side_file"]
_INDENT = "    "
_MAX_ECHO = 200
_WEAK = 0.5
_KINDS = {"tool_call": "call", "tool_result": "result"}
_PLACES = {None: "the conversation, then tools", "conversation": "the conversation", "all": "all text"}


@frozen
class SearchRequest(Filters, OpenRequest["SearchResponse"]):
    """Find sessions by words, meaning or exact string. Any string is a valid query.

    :param query: Distinctive words, of which any may match. A "quoted phrase" must. Empty lists recent sessions.
    :param mode: `fts` matches words, `exact` a substring, `vector` meaning, and `hybrid` words and meaning. By default
        `hybrid` if embeddings are on, else `fts`.
    :param within: `conversation` is what user and assistant said, and `tools` are commands, edits and their output.
        By default tools follow the conversation.
    :param role: Only what this role wrote.
    :param sort_by: Put the best match first, or the newest.
    :param limit: How many sessions to show.
    :param file: Only sessions that read or changed this file, folder or glob. It needs no query.
    :param commit: Only the session that made the commit with this hash.
    :param blame: Lines copied from `file`: tell which session and prompt wrote each.
    :param at: A message id: give `file` whole as it stood then.
    :param explain: Show what each score is made of.
    :param prefer: Rank the sessions of this repository higher, without leaving out the rest.
    """

    query: str = ""
    mode: Mode | None = field(default=None, kw_only=True, validator=choice)
    within: Within | None = field(default=None, kw_only=True, validator=choice)
    role: Literal["user", "assistant", "tool"] | None = field(default=None, kw_only=True, validator=choice)
    sort_by: Literal["relevance", "recency"] = field(default="relevance", kw_only=True, validator=choice)
    limit: int = field(default=10, kw_only=True, validator=between(1, 200))
    file: str | None = field(default=None, kw_only=True)
    commit: str | None = field(default=None, kw_only=True)
    blame: str | None = field(default=None, kw_only=True)
    at: str | None = field(default=None, kw_only=True)
    explain: bool = field(default=False, kw_only=True)
    prefer: Repository | None = field(default=None, kw_only=True, metadata=LOCAL)


@frozen(kw_only=True)
class Match:
    """An excerpt of a message. `highlights` are the start and end of each stretch of `text` that matched.

    `parts_summary` lists the files that came with a user's message. A `side_file` belongs to no message: its name is in
    `tool_name`, and `message_id` is the session's first. So it is for a `title`, shown if nothing else matched.
    A command that failed has an `aftermath`.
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
    aftermath: Aftermath | None = field(default=None, metadata=OMIT_NONE)
    highlights: tuple[tuple[int, int], ...] = field(default=(), metadata=LOCAL)


@frozen(kw_only=True)
class Explanation:
    """`evidence` sums to a session's score. `terms` says how many of its texts hold each term of the query."""

    evidence: dict[str, float]
    terms: dict[str, int]


@frozen(kw_only=True)
class SessionHit:
    """A session that matched, with its best matches first.

    A score, from 0 to 1, says how much of the query it holds. Below 0.5 it is a guess.
    """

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
class SearchResponse(Shown):
    """`matched_total` and `searchable_in_scope` count messages; `has_more` says that more sessions matched.

    `within` is None if tools were searched because the conversation did not answer. `unmatched_words` are in no text
    that was searched, and `respelled` gives for others like them the words that were tried in their place.
    `coverage` is there while embedding is unfinished, `tool_matches` if only tool text matched a search within the
    conversation, and `term_weights` on request. `warnings` tell of a stale or failed sync. `recent` lists sessions if
    nothing was searched for, and `blame` and `version` answer a request with `blame` or `at`.
    """

    _rows = "sessions"

    sessions: list[SessionHit]
    matched_total: int
    searchable_in_scope: int
    has_more: bool
    mode: Mode
    within: Within | None
    warnings: list[str] = Factory(list)
    unmatched_words: list[str] | None = field(default=None, metadata=OMIT_NONE)
    respelled: dict[str, list[str]] | None = field(default=None, metadata=OMIT_NONE)
    coverage: Coverage | None = field(default=None, metadata=OMIT_NONE)
    tool_matches: int | None = field(default=None, metadata=OMIT_NONE)
    term_weights: dict[str, float] | None = field(default=None, metadata=OMIT_NONE)
    recent: SessionsResponse | None = field(default=None, metadata=OMIT_NONE)
    blame: BlameResponse | None = field(default=None, metadata=OMIT_NONE)
    version: HistoryResponse | None = field(default=None, metadata=OMIT_NONE)
    arguments: JsonObject = field(factory=dict, metadata=LOCAL)

    def render(self, style: Style = PLAIN) -> str:
        if other := self.recent or self.blame or self.version:
            return "\n".join([*map(style.warning, self.warnings), other.render(style)])
        lines = [_summary(self), *map(style.warning, (*self.warnings, *_doubts(self)))]
        if self.term_weights:
            weights = ", ".join(f"{term} {weight:g}" for term, weight in self.term_weights.items())
            lines.append(style.faint(f"Terms by weight: {weights}"))
        shown = 0
        for rank, hit in enumerate(self.sessions, 1):
            lines += ("", *(_for_agents(hit, shown, style) if style.is_plain else _for_people(hit, rank, style)))
            shown += len(hit.matches)
        advice = list(_advice(self, style))
        return "\n".join([*lines, "", *advice] if advice else lines)


def _summary(response: SearchResponse) -> str:
    scope = f"{counted(response.searchable_in_scope, 'searchable message')} in scope"
    how = f"({response.mode}, in {_PLACES.get(response.within, response.within)})"
    if not response.sessions:
        return f"No matches among {scope} {how}."
    sessions = counted(len(response.sessions), "session")
    more = "; more sessions match" if response.has_more else ""
    return f"{response.matched_total:,} of {scope} matched {how}. Showing {sessions}{more}."


def _doubts(response: SearchResponse) -> Iterator[str]:
    for word, meant in (response.respelled or {}).items():
        yield f"Nothing has {word!r}; tried {', '.join(map(repr, meant))} instead."
    if response.unmatched_words:
        yield f"Matched nothing: {one_line(', '.join(response.unmatched_words), _MAX_ECHO)}."
    if response.mode != "exact" and 0 < max((hit.score for hit in response.sessions), default=0) < _WEAK:
        yield "These matches are weak: no session holds much of the query."


def _advice(response: SearchResponse, style: Style) -> Iterator[str]:
    if response.coverage:
        done = f"{response.coverage.embedded:,} of {counted(response.coverage.total, 'message')}"
        yield f"Only {done} are embedded so far; {style.shell('optimize', only='embed')} does the rest."
    if response.tool_matches:
        too_long = {"query": "…"} if len(str(response.arguments.get("query"))) > _MAX_ECHO else {}
        again = style.command("search", **response.arguments | too_long, within="tools")
        yield f"Tool calls and results match, in {counted(response.tool_matches, 'message')}: {again}"
    elif not response.searchable_in_scope:
        yield f"Nothing is in scope: loosen any filters, or see what the archive holds with {style.shell('status')}."
    if response.sessions:
        hit = response.sessions[0]
        yield f"Read the session: {style.command('get_session', id=hit.session_id)}"
        if hit.matches[0].kind != "side_file":
            message = style.command("get_message", id=hit.matches[0].message_id, session_id=hit.session_id)
            yield f"Read the match:   {message}"


def _for_agents(hit: SessionHit, shown: int, style: Style) -> Iterator[str]:
    """The newest match comes first, as it may overrule the others, unless it is far weaker than the best."""
    yield f"## {hit.title or 'Untitled'} ({_share(hit)})"
    yield from _explanation(hit)
    newest_first = sorted(hit.matches, key=lambda match: (bool(match.timestamp), match.timestamp), reverse=True)
    best = max((match.score for match in hit.matches), default=0)
    newest_first.sort(key=lambda match: match.score < best / 2)
    for number, match in enumerate(newest_first, shown + 1):
        fields = (f"{match.score:.2f}", _speaker(match), style.time(match.timestamp), match.message_id)
        place = (hit.project or "no project", hit.source_agent, hit.session_id)
        yield f"--- [{number}] {' | '.join((*fields, *place))} ---"
        yield from (f" {line}" if line.startswith(("---", "#")) else line for line in _lines(match, style))
        yield from _aftermath(hit, match)


def _for_people(hit: SessionHit, rank: int, style: Style) -> Iterator[str]:
    title = one_line(hit.title or "(untitled)", style.width and style.width - len(_INDENT))
    yield f"{f'{rank}.':<{len(_INDENT) - 1}} {style.strong(title)}"
    yield from map(
        style.faint,
        flowed(
            (hit.session_id, hit.source_agent, f"score {hit.score:.2f}", _share(hit), hit.project), style.width, _INDENT
        ),
    )
    yield from (_INDENT + style.faint(line) for line in _explanation(hit))
    for match in hit.matches:
        lead = _INDENT + _speaker(match)
        first, *rest = flowed((_speaker(match), style.time(match.timestamp), match.message_id), style.width, _INDENT)
        yield lead + style.faint(first.removeprefix(lead))
        yield from map(style.faint, rest)
        for line in _lines(match, style):
            yield from (f"{_INDENT}{style.faint('│')} {piece}" for piece in _wrapped(line, style))
        yield from (_INDENT + piece for line in _aftermath(hit, match) for piece in _wrapped(line, style))


def _aftermath(hit: SessionHit, match: Match) -> Iterator[str]:
    """Told once, though both a command and its result may match."""
    if match.aftermath and match is next(each for each in hit.matches if each.aftermath == match.aftermath):
        yield from match.aftermath.lines(hit.session_id, hit.project)


def _share(hit: SessionHit) -> str:
    place = ", best in tool text" if hit.matches[0].kind in _KINDS else ""
    return f"{hit.matched_message_count:,} of {counted(hit.session_messages_count, 'message')} matched{place}"


def _speaker(match: Match) -> str:
    if match.kind == "side_file":
        speaker = f"side file {one_line(match.tool_name or '')}"
    elif match.kind in _KINDS:
        speaker = f"{match.tool_name or 'tool'} {_KINDS[match.kind]}"
    else:
        speaker = match.role if match.kind == "text" else match.kind
    return f"{speaker} (superseded)" if match.superseded else speaker


def _explanation(hit: SessionHit) -> Iterator[str]:
    if hit.explanation:
        evidence = (f"{kind.replace('_', ' ')} {value:.2f}" for kind, value in hit.explanation.evidence.items())
        terms = ", ".join(f"{term} in {count}" for term, count in hit.explanation.terms.items())
        yield f"score {hit.score:.2f} = {' + '.join(evidence)}" + (f"; {terms}" if terms else "")


def _lines(match: Match, style: Style) -> list[str]:
    """Each word is marked alone, so that a line can be broken at any space."""
    marked, reached = "", 0
    for start, end in match.highlights:
        lines = (" ".join(map(style.hit, line.split(" "))) for line in match.text[start:end].split("\n"))
        marked += match.text[reached:start] + "\n".join(lines)
        reached = end
    lines_ = (marked + match.text[reached:]).splitlines()
    return [line.rstrip() for line in lines_ if line.strip()]


def _wrapped(line: str, style: Style) -> list[str]:
    if style.width is None:
        return [line]
    import textwrap

    width = max(style.width - len(_INDENT) - 2, 20)
    return textwrap.wrap(line.expandtabs(4), width, break_long_words=False, break_on_hyphens=False)
