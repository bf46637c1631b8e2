"""Running a search."""

from datetime import UTC, datetime, timedelta

import numpy as np

from pond_core.context import Context
from pond_core.errors import InvalidRequest
from pond_core.model.json import valid_text
from pond_core.search import ranking
from pond_core.search.encoder import ModelUnavailable
from pond_core.search.exact import find_exact
from pond_core.search.files import find_file
from pond_core.search.findings import Findings
from pond_core.search.highlights import Highlighter
from pond_core.search.passages import load_passages
from pond_core.search.population import Population, in_scope, population
from pond_core.search.postings import look_up, with_parts_of_missing
from pond_core.search.reply import session_hits
from pond_core.search.requests import SearchRequest
from pond_core.search.responses import Coverage, Mode, SearchResponse
from pond_core.search.semantic import closeness, coverage_of
from pond_core.search.terms import Term, parse_query
from pond_core.store import where
from pond_core.store.last_sync import last_syncs

_STALE = timedelta(days=1)
_NEAREST = 200


def search(context: Context, request: SearchRequest) -> SearchResponse:
    query, mode, within = valid_text(request.query), _mode(context, request), request.within
    condition, touches, warnings = in_scope(context, request), None, _warnings(context)
    if request.file is not None:
        texts = population(context, "tools", condition)
        touches = find_file(context, texts, valid_text(request.file))
        sessions = texts.sessions["session_id"].take(np.unique(touches.session))
        condition = where.all_of(condition, where.is_in("session_id", sessions.to_pylist()))
    if touches and not query:
        found, mode, within = touches, "exact", "tools"
    else:
        texts = population(context, within, condition)
        try:
            found = _find(context, texts, request, mode)
        except ModelUnavailable as error:
            if request.mode:
                raise
            warnings.append(f"Only words were matched: {error.message}.")
            found, mode = _find(context, texts, request, "fts"), "fts"

    hits, matched_sessions = session_hits(context, texts, found, request) if found else ([], 0)
    postings = found.postings if found and request.explain else ()
    weights = zip(postings, ranking.term_weights(texts, postings), strict=True)
    return SearchResponse(
        sessions=hits,
        matched_total=found.message_count if found else 0,
        searchable_in_scope=texts.message_count,
        has_more=matched_sessions > len(hits),
        mode=mode,
        within=within,
        warnings=warnings,
        coverage=_partial_coverage(context, texts) if mode in ("vector", "hybrid") else None,
        tool_matches=_tool_matches(context, condition, query, mode, found) if within == "conversation" else None,
        term_weights={each.term.label: round(weight, 2) for each, weight in weights} or None,
        query=query,
    )


def _mode(context: Context, request: SearchRequest) -> Mode:
    enabled, has_vectors = context.config.embeddings.enabled, request.within in ("conversation", "all")
    if request.mode in ("vector", "hybrid") and not enabled:
        raise InvalidRequest(
            f"{request.mode} search needs embeddings, which are off; use the mode fts, or set embeddings.enabled "
            "= true in the config (or POND_EMBEDDINGS_ENABLED=1) and run `pond optimize --only embed`"
        )
    if request.mode == "vector" and not has_vectors:
        raise InvalidRequest(f"only the conversation has vectors; search {request.within} with the mode fts or exact")
    mode = request.mode or ("hybrid" if enabled else "fts")
    return "fts" if mode == "hybrid" and not has_vectors else mode


def _find(context: Context, texts: Population, request: SearchRequest, mode: Mode) -> Findings | None:
    if not (query := valid_text(request.query)) or not len(texts):
        return None
    if mode == "exact":
        return find_exact(context, texts, request.within, query)
    terms = parse_query(query)
    asked = [term for term in terms if term.required or mode != "vector"]
    postings = with_parts_of_missing(context, texts, look_up(context, texts, asked))
    halves, chunks = [] if mode == "vector" else [ranking.by_words(texts, postings)], None
    if mode != "fts" and (request.mode or coverage_of(context, texts).embedded):
        wanted = max(_NEAREST, 10 * request.limit)
        close, chunks = closeness(context, texts, query, ranking.admitted(texts, postings), wanted)
        halves.append(ranking.by_meaning(texts, close))
    evidence = ranking.fused(*halves, *(ranking.by_date(texts, query) if mode != "vector" else ()))
    places = np.flatnonzero(evidence.texts)
    return Findings(
        session=texts.session[places],
        message=texts.message[places],
        time=texts.time[places],
        score=evidence.texts[places],
        evidence=evidence.sessions,
        load=lambda chosen: load_passages(context, texts, places[chosen]),
        mark=Highlighter([each.term for each in postings], ranking.term_weights(texts, postings)),
        chunk=None if chunks is None else chunks[places],
        postings=postings,
    )


def _tool_matches(
    context: Context, condition: str | None, query: str, mode: Mode, found: Findings | None
) -> int | None:
    """How many tool messages hold what the conversation lacks: the whole query, or else each identifier in it."""
    terms = [] if mode == "exact" else parse_query(query)
    if found and len(found.score):
        if mode == "fts" or any(len(each.places) for each in found.postings):
            terms = [each.term for each in found.postings if each.term.is_code and not len(each.places)]
        if not terms or mode == "vector":
            return None
    if not query or not len(tools := population(context, "tools", condition)):
        return None
    if mode == "exact":
        return find_exact(context, tools, "tools", query).message_count or None
    return _messages_holding(context, tools, terms) or None


def _messages_holding(context: Context, texts: Population, terms: list[Term]) -> int:
    postings = look_up(context, texts, terms)
    return len(np.unique(texts.message[ranking.by_words(texts, postings).texts > 0]))


def _partial_coverage(context: Context, texts: Population) -> Coverage | None:
    coverage = coverage_of(context, texts)
    return coverage if coverage.embedded < coverage.total else None


def _warnings(context: Context) -> list[str]:
    """Of this machine's last sync, or of the latest if it has had none. A scoped caller is told no paths."""
    syncs = last_syncs(context.store)
    last = next((sync for sync in syncs if sync.host == context.config.sync.host), syncs[0] if syncs else None)
    warnings = []
    if last and last.failure:
        cause = "" if context.scopes else f" ({last.failure[:200]})"
        warnings.append(f"The last sync failed{cause}, so recent sessions may be missing; run `pond sync`.")
    if last and (age := datetime.now(UTC) - last.finished_at) > _STALE:
        hours = int(age.total_seconds() // 3600)
        when = f"{hours} hours" if hours < 48 else f"{age.days} days"
        warnings.append(f"The archive is stale: the last sync was {when} ago; run `pond sync`.")
    return warnings
