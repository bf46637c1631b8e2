"""Pointing to the past sessions that bear on a prompt. Search proposes them, and each must then earn its place."""

from collections.abc import Sequence

import numpy as np
from attrs import evolve

from pond_core.context import Context
from pond_core.errors import ModelUnavailable
from pond_core.model.json import valid_text
from pond_core.operations.recall import Pointer, RecallRequest, RecallResponse, render_block
from pond_core.reading.filters import unmatched
from pond_core.reading.masked_records import masked_value
from pond_core.search import ranking
from pond_core.search.population import Population, in_scope, population
from pond_core.search.postings import Postings, look_up
from pond_core.search.recall_changes import changed_since
from pond_core.search.recall_evidence import Lead, leads
from pond_core.search.recall_meaning import judged
from pond_core.search.recall_passage import quotation
from pond_core.search.recall_scope import ambient_filter
from pond_core.search.recall_subject import readings, subject_of
from pond_core.search.reply import title_of
from pond_core.store import where

_CANDIDATES = 3
_RIVAL = 0.75
"""A session with less than this share of the best one's support is left out."""


def recall(context: Context, request: RecallRequest) -> RecallResponse:
    """What is recalled goes to a model unasked, so credentials are masked even for the operator."""
    context = evolve(context, masked=context.masked or context.config.secrets.mask)
    request = evolve(request, text=valid_text(request.text), cwd=request.cwd and valid_text(request.cwd))
    condition = where.all_of(in_scope(context, request), request.cwd and ambient_filter(context, request.cwd))
    warnings = unmatched(context, request, found=True)
    found = (_strong(context, request, text, condition, warnings) for text in readings(request.text))
    strong = next(filter(None, found), [])
    pointers: dict[str, Pointer] = {}
    for lead in (lead for lead in strong[: request.limit] if lead.support >= _RIVAL * strong[0].support):
        pointer = _pointer(context, lead, condition)
        pointers.setdefault(pointer.preview, pointer)
    ordered = sorted(pointers.values(), key=lambda pointer: pointer.kind != "entity")
    return RecallResponse(pointers=ordered, block=render_block(ordered), warnings=[*dict.fromkeys(warnings)])


def _strong(
    context: Context, request: RecallRequest, text: str, condition: str | None, warnings: list[str]
) -> list[Lead]:
    """The leads with enough support, the best first."""
    if not (subject := subject_of(text)).terms:
        return []
    said = population(context, "conversation", condition)
    found = look_up(context, said, subject.terms)
    weighed = leads(context, request, subject, said, found, _proposed(said, found, max(request.limit, _CANDIDATES)))
    try:
        weighed = [judged(context, lead, text) for lead in weighed] if subject.is_english else weighed
    except ModelUnavailable as error:
        warnings.append(f"Only words were matched: {error.message}.")
    return sorted((lead for lead in weighed if lead.support >= 1), key=lambda lead: -lead.support)


def _proposed(texts: Population, found: Sequence[Postings], count: int) -> list[int]:
    """The sessions that search would put first, the newest among equals."""
    words = ranking.by_words(texts, [evolve(each, term=evolve(each.term, required=False)) for each in found])
    evidence = ranking.weighed(
        {"best_passage": texts.best_of_each_session(words.passages), "whole_session": words.sessions}
    )
    scores = np.sum([*evidence.values()], axis=0).round(6)
    order = np.lexsort((-texts.best_of_each_session(texts.time), -scores))
    return [number for number in order[:count].tolist() if scores[number] > 0]


def _pointer(context: Context, lead: Lead, condition: str | None) -> Pointer:
    passage, preview = quotation(context, lead)
    [session] = lead.texts.describe([lead.session])
    return Pointer(
        session_id=session["session_id"],
        message_id=passage.message_id,
        preview=preview,
        title=title_of(context, session),
        project=masked_value(context, session["project"]),
        source_agent=context.mask(session["source_agent"]),
        timestamp=passage.timestamp,
        kind=lead.kind,
        score=round(1 - 0.4 / lead.support, 3),
        changed_since=changed_since(context, session["session_id"], passage.timestamp, condition),
    )
