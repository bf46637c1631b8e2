"""Running a search."""

from datetime import UTC, datetime, timedelta

from attrs import evolve

from pond_core.context import Context
from pond_core.errors import InvalidRequest, ModelUnavailable
from pond_core.model.json import valid_text
from pond_core.operations.filters import Filters, given
from pond_core.operations.search import Coverage, Mode, SearchRequest, SearchResponse, SessionHit, Within
from pond_core.operations.style import counted
from pond_core.reading.filters import unmatched
from pond_core.reading.listing import recent_sessions
from pond_core.search import ranking
from pond_core.search.by_actions import about_a_file, with_aftermaths
from pond_core.search.exact import find_exact
from pond_core.search.findings import Findings
from pond_core.search.population import Population, all_messages, distinct, in_scope, message_count, population
from pond_core.search.postings import look_up
from pond_core.search.ranked import Ranked, hidden_from_meaning, rank
from pond_core.search.reply import session_hits
from pond_core.search.semantic import Link
from pond_core.search.spelling import completions
from pond_core.search.terms import parse_query
from pond_core.search.touches import find_commit, find_file
from pond_core.store import where
from pond_core.store.last_sync import held_back, last_syncs, was_first_begun

_STALE = timedelta(days=1)
_NO_FILE = "No session in scope read or changed a file that matches {!r}."
_NO_COMMIT = (
    "No session in scope shows that it made the commit {!r}. If its hash was never printed, or has changed in a rebase "
    "or a squash, blame finds its lines."
)


def search(context: Context, request: SearchRequest) -> SearchResponse:
    request, mode = evolve(request, query=valid_text(request.query)), _mode(context, request)
    request = request if request.commit is None else evolve(request, include_subagents=True)
    condition, warnings = in_scope(context, request), _warnings(context)
    if request.blame is not None or request.at is not None:
        return about_a_file(context, request, warnings)
    if (
        not (request.query if mode == "exact" else request.query.strip())
        and request.file is None
        and request.commit is None
    ):
        return _recent(context, request, mode, warnings)
    for find, wanted, nothing in ((find_file, request.file, _NO_FILE), (find_commit, request.commit, _NO_COMMIT)):
        if wanted is None:
            continue
        tools = population(context, "tools", condition)
        touches = find(context, tools, valid_text(wanted))
        if not len(touches.session):
            warnings.append(nothing.format(wanted))
        if not request.query and (find is find_commit or request.commit is None):
            return _warned(context, request, _plain(context, request, "tools", tools, touches), warnings)
        sessions = tools.sessions["session_id"].take(distinct(touches.session))
        condition = where.all_of(condition, where.is_in("session_id", sessions.to_pylist()))
    texts = _texts(context, request, mode, condition)
    if mode == "exact":
        return _warned(context, request, _exact(context, request, texts), warnings)
    try:
        response = _ranked(context, request, texts, mode)
    except ModelUnavailable as error:
        if request.mode:
            raise
        warnings.append(f"Only words were matched: {error.message}.")
        response = _ranked(context, request, texts, "fts")
    return _warned(context, request, response, warnings)


def findings(context: Context, request: SearchRequest) -> Findings:
    """All that matches, before it is fitted to a reply. `request.mode` is fts or exact."""
    texts = _texts(context, request, request.mode or "fts", in_scope(context, request))
    if request.mode == "exact":
        return find_exact(context, texts, request.within or "conversation", request.query)
    return rank(context, texts, request, "fts").findings


def _recent(context: Context, request: SearchRequest, mode: Mode, warnings: list[str]) -> SearchResponse:
    recent = recent_sessions(context, request, request.limit)
    return SearchResponse(
        sessions=[],
        matched_total=0,
        searchable_in_scope=_texts(context, request, mode, in_scope(context, request)).message_count,
        has_more=recent.has_more,
        mode=mode,
        within=request.within,
        warnings=warnings,
        recent=recent,
    )


def _texts(context: Context, request: SearchRequest, mode: Mode, condition: str | None) -> Population:
    condition = where.all_of(condition, request.role and where.equals("role", request.role))
    if mode == "exact" and request.within == "all":
        return all_messages(context, condition)
    return population(context, request.within or "conversation", condition)


def _exact(context: Context, request: SearchRequest, texts: Population) -> SearchResponse:
    def within(place: Within, texts: Population) -> SearchResponse:
        found = find_exact(context, texts, place, request.query) if len(texts) else None
        return _plain(context, request, place, texts, found)

    first = within(request.within or "conversation", texts)
    if first.sessions or first.within != "conversation":
        return first
    if not len(tools := population(context, "tools", texts.condition)):
        return first
    then = within("tools", tools)
    if request.within:
        return evolve(first, tool_matches=then.matched_total or None)
    return evolve(then, within=None, searchable_in_scope=message_count(texts, tools))


def _plain(
    context: Context, request: SearchRequest, within: Within, texts: Population, found: Findings | None
) -> SearchResponse:
    hits, matched_sessions = session_hits(context, texts.sessions, found, request) if found else ([], 0)
    return SearchResponse(
        sessions=hits,
        matched_total=found.message_count if found else 0,
        searchable_in_scope=texts.message_count,
        has_more=matched_sessions > len(hits),
        mode="exact",
        within=within,
    )


def _ranked(context: Context, request: SearchRequest, texts: Population, mode: Mode) -> SearchResponse:
    ranked = rank(context, texts, request, mode)
    hits, matched_sessions = session_hits(context, ranked.directory, ranked.findings, request)
    searched = ranked.lookup.populations
    warnings = [] if hits else _beyond_the_index(context, searched[-1], request)
    if mode == "vector" and (hidden := int(hidden_from_meaning(context, texts).sum())):
        warnings.append(f"Left out: {counted(hidden, 'message')} with a credential, which only words can find.")
    weights = {label: round(weight, 2) for label, weight in ranked.weights.items()}
    is_empty = not any(map(len, searched))
    return SearchResponse(
        sessions=hits,
        matched_total=ranked.findings.message_count,
        searchable_in_scope=message_count(*searched),
        has_more=matched_sessions > len(hits),
        mode=mode,
        within=None if len(searched) > 1 else request.within or "conversation",
        warnings=warnings,
        unmatched_words=None if is_empty else ranked.lookup.unmatched or None,
        respelled=ranked.lookup.respelled | _completed(context, ranked, hits) or None,
        coverage=_partial_coverage(context, texts) if mode != "fts" else None,
        tool_matches=_tool_matches(context, request, ranked) if request.within == "conversation" else None,
        term_weights=weights if request.explain and weights else None,
    )


def _completed(context: Context, ranked: Ranked, hits: list[SessionHit]) -> dict[str, list[str]]:
    marked = [match.text[start:end] for hit in hits for match in hit.matches for start, end in match.highlights]
    typed = (term.label for term in ranked.lookup.terms if term.trust == 1)
    return {word: longer for word in typed if (longer := completions(context, ranked.lookup.populations, word, marked))}


def _warned(context: Context, request: SearchRequest, response: SearchResponse, warnings: list[str]) -> SearchResponse:
    slips = unmatched(context, request, found=response.searchable_in_scope > 0)
    again = {"query": request.query} | given(request, Filters) | ({"mode": "exact"} if request.mode == "exact" else {})
    return evolve(
        response,
        sessions=with_aftermaths(context, response.sessions),
        warnings=[*slips, *warnings, *response.warnings],
        arguments=again,
    )


def _mode(context: Context, request: SearchRequest) -> Mode:
    enabled, has_vectors = context.config.embeddings.enabled, request.within in (None, "conversation", "all")
    if request.mode in ("vector", "hybrid") and not enabled:
        raise InvalidRequest(
            f"{request.mode} search needs embeddings, which are off; use the mode fts, or set embeddings.enabled "
            "= true in the config (or POND_EMBEDDINGS_ENABLED=1) and run `pond optimize --only embed`"
        )
    if request.mode == "vector" and not has_vectors:
        raise InvalidRequest(f"only the conversation has vectors; search {request.within} with the mode fts or exact")
    mode = request.mode or ("hybrid" if enabled else "fts")
    return "fts" if mode == "hybrid" and not has_vectors else mode


def _beyond_the_index(context: Context, texts: Population, request: SearchRequest) -> list[str]:
    """The word index lacks the middle of a huge tool result, so no match there does not prove a word absent."""
    within = request.within or ("conversation" if texts.is_said.all() else "tools")
    if within == "conversation" or not len(texts) or not (needle := request.query.strip().strip('"')):
        return []
    texts = all_messages(context, texts.condition) if within == "all" else texts
    if not (count := find_exact(context, texts, within, needle).message_count):
        return []
    return [f"The text is in {counted(count, 'message')}, though not as indexed words; use the mode exact."]


def _tool_matches(context: Context, request: SearchRequest, ranked: Ranked) -> int | None:
    """How many tool messages hold what the conversation lacks: the whole query, or else a word of it."""
    lookup, terms = ranked.lookup, parse_query(request.query)
    if len(ranked.findings.score):
        terms = [term for term in terms if term.label in (*lookup.unmatched, *lookup.respelled)]
    if not terms or not len(tools := population(context, "tools", lookup.populations[0].condition)):
        return None
    return len(distinct(tools.message[ranking.by_words(tools, look_up(context, tools, terms)).passages > 0])) or None


def _partial_coverage(context: Context, texts: Population) -> Coverage | None:
    coverage = Link.of(context, texts).coverage
    return coverage if coverage.embedded < coverage.total else None


def _warnings(context: Context) -> list[str]:
    """Of this machine's last sync, or of the latest if it has had none. A scoped caller is told no paths."""
    syncs = last_syncs(context.store)
    last = next((sync for sync in syncs if sync.host == context.config.sync.host), syncs[0] if syncs else None)
    warnings = held_back(syncs)
    if not last and was_first_begun(context.store):
        warnings.append("The first sync has not finished, so sessions may be missing.")
    if last and last.failure and not held_back([last]):
        cause = "" if context.scopes else f" ({context.mask(last.failure)[:200]})"
        warnings.append(f"The last sync failed{cause}, so recent sessions may be missing; run `pond sync`.")
    if last and (age := datetime.now(UTC) - last.finished_at) > _STALE:
        hours = int(age.total_seconds() // 3600)
        when = f"{hours} hours" if hours < 48 else f"{age.days} days"
        warnings.append(f"The archive is stale: the last sync was {when} ago; run `pond sync`.")
    return warnings
