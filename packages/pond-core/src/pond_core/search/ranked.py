"""Search by words and by meaning: the conversation first, and tool text where that does not answer."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from attrs import evolve, frozen

from pond_core.context import Context
from pond_core.model import days
from pond_core.operations.search import Mode, SearchRequest
from pond_core.reading.repositories import sessions_of
from pond_core.search import ranking
from pond_core.search.dates import date_text, nearness
from pond_core.search.embedding_model import Model
from pond_core.search.excerpts import Highlighter
from pond_core.search.findings import Findings, Passage, load_passages
from pond_core.search.lookup import Lookup
from pond_core.search.masked_words import hides_words, stems_left
from pond_core.search.population import Floats, Integers, Mask, Population, population
from pond_core.search.reply import title_of
from pond_core.search.semantic import Link, closeness
from pond_core.search.terms import parse_query
from pond_core.store.fulltext import words as words_of

_NEAREST = 200
_ANSWERED = 0.85
"""The share of a query that a message or a title must hold for tool text to stay unread."""
_TELLING = 0.5
"""A tool's text is a match if it holds this share, or more than all that was said."""
_PREFERRED = 0.25


@frozen
class Ranked:
    """`directory` describes the sessions that `findings` numbers. `weights` are those of the terms that were found."""

    findings: Findings
    directory: pa.Table
    lookup: Lookup
    weights: dict[str, float]


@frozen
class _Source:
    """A population, the number in the directory of each of its sessions, and a value for each text that matched."""

    texts: Population
    numbers: Integers
    values: Floats

    def keys(self, places: Integers) -> Integers:
        """The same for all texts of a message, in whichever population."""
        return self.numbers[self.texts.session[places]] << 32 | self.texts.seq[places]


def rank(context: Context, texts: Population, request: SearchRequest, mode: Mode) -> Ranked:
    """`texts` are those of `request.within`, or the conversation if that is None."""
    lookup = _look_up(context, texts, request, mode)
    found, weights = lookup.postings(texts), ranking.term_weights(texts, lookup.postings(texts))
    words, title = ranking.by_words(texts, found), _in_titles(texts, lookup)
    evidence: dict[str, Floats] = {}
    values: Floats = np.zeros(len(texts))
    chunks = None
    if mode != "vector":
        evidence = {"best_passage": texts.best_of_each_session(words.passages), "whole_session": words.sessions}
        evidence |= {"title": title} if title.any() else {}
        values = words.texts
    if mode != "fts" and (near := _closeness(context, texts, request, lookup, values)):
        close, chunks = near[0] * (ranking.room_for_meaning(evidence) if evidence else 1), near[1]
        evidence["meaning"] = ranking.by_meaning(texts, close)
        values = values + ranking.WEIGHTS["meaning"] * close
        if mode == "hybrid":
            values = np.where((words.texts > 0) | ranking.by_meaning_alone(values, near[0]), values, 0)
    if (
        mode != "vector"
        and (dated := nearness(texts.time, request.query, days.time_zone(request.timezone))) is not None
    ):
        evidence["date"] = texts.best_of_each_session(dated)
    dated_sessions = evidence.get("date", np.zeros(0))
    only_titled = texts.starts[(title > 0) & ~texts.best_of_each_session(values > 0)]
    values[only_titled] = title[texts.session[only_titled]]
    sources, directory = [_Source(texts, np.arange(len(texts.sessions)), values)], texts.sessions
    held = np.maximum(texts.best_of_each_session(words.held), title)
    for tools in lookup.populations[1:]:
        directory, numbers = _joined(directory, tools.sessions)
        evidence = {kind: np.pad(each, (0, len(directory) - len(each))) for kind, each in evidence.items()}
        held = np.pad(held, (0, len(directory) - len(held)))
        done = ranking.by_words(tools, lookup.postings(tools))
        bar = np.maximum(held[numbers], min(held.max(initial=0), _TELLING))[tools.session]
        held[numbers] = np.maximum(held[numbers], tools.best_of_each_session(done.held))
        sources.append(_Source(tools, numbers, np.where(done.held > bar, done.texts, 0)))
        evidence["tool_text"] = np.zeros(len(directory))
        evidence["tool_text"][numbers] = tools.best_of_each_session(done.passages)
    evidence = ranking.below_one(_with_preference(context, request, directory, ranking.weighed(evidence)), held)
    of_date = _of_date(lookup, request.query) if "date" in evidence else []
    dates = np.pad(dated_sessions, (0, len(directory) - len(dated_sessions)))
    evidence = ranking.capped(evidence, _covered(sources, lookup, weights, dict.fromkeys(of_date, dates), len(held)))
    if dates.max(initial=0) >= _TELLING:
        lookup.unmatched = [label for label in lookup.unmatched if label not in of_date]
    findings = _findings(context, sources, lookup, evidence, chunks, only_titled)
    present = {label for label, counts in findings.holders.items() if counts.any()}
    weighed = {term.label: weight for term, weight in zip(lookup.terms, weights, strict=True) if term.label in present}
    return Ranked(findings, directory, lookup, weighed)


def hidden_from_meaning(context: Context, texts: Population) -> Mask:
    """The messages whose vectors were made with a credential in them, and so would favour a right guess."""
    hidden = np.zeros(len(texts), bool)
    if hides_words(context):
        hidden[list(stems_left(context, texts, np.flatnonzero(texts.is_said)))] = True
    return hidden


def _look_up(context: Context, texts: Population, request: SearchRequest, mode: Mode) -> Lookup:
    terms = [term for term in parse_query(request.query) if term.required or mode != "vector"]
    has_titles = mode != "vector" and request.within in (None, "all") and not (request.role or request.session_id)
    lookup = Lookup(context, [texts], terms, has_titles)
    if mode == "vector":
        return lookup
    if request.within is None:
        held = (ranking.held_by(texts, lookup.postings(texts)), _in_titles(texts, lookup))
        is_answered = max(each.max(initial=0) for each in held) >= _ANSWERED and not lookup.missing()
        if not is_answered and len(tools := population(context, "tools", texts.condition)):
            lookup.populations.append(tools)
    has_model = mode == "hybrid" and bool(lookup.missing()) and Link.of(context, texts).embedded.any()
    lookup.forgive(Model.configured(context).knows if has_model else lambda _: False)
    lookup.add_pairs(request.query)
    return lookup


def _in_titles(texts: Population, lookup: Lookup) -> Floats:
    """The share of the query that each session's title holds, if it has every quoted phrase."""
    found, held = lookup.postings(texts), np.zeros(len(texts.sessions))
    weights, admitted = ranking.term_weights(texts, found), np.ones(len(held), bool)
    for term, weight in zip(lookup.terms, weights, strict=True):
        if not term.extra:
            held[lookup.titled(term)] += weight
        if term.required:
            admitted &= np.bincount(lookup.titled(term), minlength=len(held)) > 0
    return np.asarray(held * admitted / ranking.asked_for(found, weights))


def _of_date(lookup: Lookup, query: str) -> list[str]:
    """The labels of the terms that spell the query's date."""
    named = {*words_of(date_text(query))}
    return [term.label for term in lookup.terms if named.issuperset(term.spellings[0])]


def _covered(
    sources: Sequence[_Source], lookup: Lookup, weights: Sequence[float], met: Mapping[str, Floats], sessions: int
) -> Floats:
    """The share of the query as typed that each session has anywhere. Some terms, by label, are `met` without words.

    It is the lesser of the shares by rarity and by count, as one rare word is not most of a question.
    """
    covered, asked = np.zeros((2, sessions)), np.full((2, 1), 1e-9)
    for index, term in ((index, term) for index, term in enumerate(lookup.terms) if not term.extra):
        has = met.get(term.label, np.zeros(sessions)).copy()
        has[lookup.titled(term)] = 1
        for source in sources:
            has[source.numbers[source.texts.session[lookup.postings(source.texts)[index].places]]] = 1
        worth = np.array([[weights[index]], [term.weight]])
        covered, asked = covered + worth * term.trust * has, asked + worth
    return np.asarray((covered / asked).min(axis=0))


def _closeness(
    context: Context, texts: Population, request: SearchRequest, lookup: Lookup, by_words: Floats
) -> tuple[Floats, Integers] | None:
    """And each text's closest chunk. Unasked, the model is loaded only if there are vectors.

    Words stand in for the vector of a text that has none, so that tool output and new messages are not held back.
    """
    has_vector = Link.of(context, texts).embedded & ~(hidden := hidden_from_meaning(context, texts))
    if not len(texts) or not (request.mode or has_vector.any()):
        return None
    admitted = ranking.admitted(texts, lookup.postings(texts)) & ~hidden
    close, chunks = closeness(context, texts, request.query, admitted, max(_NEAREST, 10 * request.limit))
    return np.where(has_vector, close, close.max() * np.minimum(by_words, 1)), chunks


def _joined(directory: pa.Table, more: pa.Table) -> tuple[pa.Table, Integers]:
    """The directory with the sessions that it lacks, and the number in it of each of `more`."""
    new = more.filter(pc.invert(pc.is_in(more["session_id"], directory["session_id"].combine_chunks())))
    joined = pa.concat_tables([directory, new])
    return joined, pc.index_in(more["session_id"], joined["session_id"].combine_chunks()).to_numpy().astype(np.int64)


def _with_preference(
    context: Context, request: SearchRequest, directory: pa.Table, evidence: dict[str, Floats]
) -> dict[str, Floats]:
    evidence = evidence or {"meaning": np.zeros(len(directory))}
    if not request.prefer:
        return evidence
    here = pa.array(sessions_of(context, request.prefer), pa.string())
    is_here = pc.is_in(directory["session_id"], here).to_numpy()
    if is_here.all() or not is_here.any():
        return evidence
    return evidence | {"project": _PREFERRED * is_here * np.sum([*evidence.values()], axis=0)}


def _findings(
    context: Context,
    sources: Sequence[_Source],
    lookup: Lookup,
    evidence: dict[str, Floats],
    chunks: Integers | None,
    only_titled: Integers,
) -> Findings:
    """A session's best text has the session's score, and its others less."""

    def gathered(column: Callable[[_Source, Integers], Floats | Integers]) -> Integers:
        return np.concatenate(list(map(column, sources, matched)))

    def load(chosen: Integers) -> list[Passage]:
        loaded: dict[int, Passage] = {}
        for number, source in enumerate(sources):
            own = chosen[origin[chosen] == number]
            loaded |= zip(own.tolist(), load_passages(context, source.texts, places[own]), strict=True)
        for index in chosen[(origin[chosen] == 0) & np.isin(places[chosen], only_titled)].tolist():
            [titled] = sources[0].texts.describe([int(session[index])])
            title = title_of(context, titled, whole=True) or ""
            loaded[index] = evolve(loaded[index], kind="title", text=title, may_have_files=False)
        return [loaded[index] for index in chosen.tolist()]

    matched = [np.flatnonzero(source.values != 0) for source in sources]  # five times as quick as on floats
    places, message = gathered(lambda _, places: places), gathered(_Source.keys)
    origin = np.repeat(np.arange(len(sources)), list(map(len, matched)))
    session, values = message >> 32, gathered(lambda source, places: source.values[places])
    scores = np.sum([*evidence.values()], axis=0)
    best, holders = np.zeros(len(scores)), {term.label: np.zeros(len(scores), np.int64) for term in lookup.terms}
    np.maximum.at(best, session, values)
    for source in sources:
        for each in lookup.postings(source.texts):
            holding = source.numbers[source.texts.session[each.places]]
            holders[each.term.label] += np.bincount(holding, minlength=len(scores))
    texts = sources[-1].texts
    return Findings(
        session=session,
        message=message,
        time=gathered(lambda source, places: source.texts.time[places]),
        score=scores[session] * values / best[session],
        evidence=evidence,
        load=load,
        mark=Highlighter(lookup.terms, ranking.term_weights(texts, lookup.postings(texts))),
        chunk=None if chunks is None else np.pad(chunks[places[origin == 0]], (0, int(np.count_nonzero(origin)))),
        holders=holders,
    )
