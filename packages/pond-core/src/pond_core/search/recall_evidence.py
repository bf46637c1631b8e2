"""Whether a session bears on a prompt enough to be brought up unasked.

Search asks which session holds most of a query, and some session always does. Here the question is how much a session
dwells on the prompt's telling words, which does not depend on what else there is.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from attrs import frozen

from pond_common.secrets import mask_secrets
from pond_core.context import Context
from pond_core.errors import AmbiguousId, NotFound
from pond_core.operations.recall import RecallRequest
from pond_core.reading.lookup import find_session
from pond_core.search.population import Floats, Integers, Population, population
from pond_core.search.postings import Postings, look_up, rarity
from pond_core.search.recall_errors import printed_errors
from pond_core.search.recall_subject import Subject
from pond_core.store import where
from pond_core.store.cache import cached
from pond_core.store.derived.documents import text_hash
from pond_core.store.fulltext import words
from pond_core.store.schema import CONVERSATION

_ENOUGH = 0.95
"""The weight that a session must hold. A word that is rare, and that a session returns to often, weighs nearly 1."""
_LEAST_SHARE = 0.15
"""A long prompt shares some words with any session, so this share of its weight must be held too."""
_TENFOLD = 0.25
"""How much more it must hold for each tenfold of sessions beyond ten, as the best of many holds more by chance."""
_IMAGINED_TEXTS = 1000
"""Added to every count of texts: in a small archive, a word that is in half of them is not therefore common."""
_USUAL_SIZE = 20_000
_FEW_SESSIONS, _FEW_OF_ALL = 3, 0.03
_COMMON_FOLDERS = frozenset(
    words("backend code demo desktop documents downloads frontend home main projects root server temp user workspace")
)


@frozen
class Lead:
    """A session of `texts`, where the prompt's terms are `found`. `support` is 1 where the evidence just suffices."""

    texts: Population
    session: int
    found: Sequence[Postings]
    kind: Literal["entity", "topic"]
    support: float


def leads(
    context: Context,
    request: RecallRequest,
    subject: Subject,
    said: Population,
    found: Sequence[Postings],
    proposed: Sequence[int],
) -> list[Lead]:
    """One for each session that was proposed, or that has one of the prompt's entities or its error to itself."""
    weights = np.array([_weight(said, postings) for postings in found])
    news = np.ones(len(found)) if subject.looks_back else _news(context, request, subject)
    dwelling = np.array([_dwelling(_holders(said, each.places), said.session_size) for each in found])
    held, needed = (weights * news) @ dwelling, subject.bar * max(_ENOUGH, _LEAST_SHARE * float(weights.sum()))
    held *= dwelling[[each.term.weight >= 1 for each in found]].any(axis=0)  # routine words alone are no topic
    held /= 1 + _TENFOLD * np.log10(max(len(said.sessions) / 10, 1))
    best = {_id(said, number): Lead(said, number, found, "topic", float(held[number] / needed)) for number in proposed}
    numbers = {name: number for number, name in enumerate(said.sessions["session_id"].to_pylist())}
    for index, texts, postings in _entities(context, request, subject, said, found):
        holders = _holders(texts, postings.places)
        for number in np.flatnonzero(holders).tolist():
            name = _id(texts, number)
            topic = held[numbers[name]] if name in numbers else 0
            support = float(topic + news[index] * (1 + holders[number] / holders.max() / 4)) / needed
            if name not in best or support > best[name].support:
                best[name] = Lead(texts, number, found if texts is said else [postings], "entity", support)
    if all(lead.support < 1 for lead in best.values()):
        for texts, place, on_line in printed_errors(context, said, found, weights):
            number, support = int(texts.session[place]), float((weights * news)[on_line].sum() / needed)
            there = [Postings(found[index].term, np.array([place]), np.ones(1)) for index in on_line]
            if (name := _id(texts, number)) not in best or support > best[name].support:
                best[name] = Lead(texts, number, there, "entity", support)
    return [*best.values()]


def _weight(texts: Population, postings: Postings) -> float:
    """At most 1, for a word that is in one text."""
    total = len(texts) + _IMAGINED_TEXTS
    share = rarity(max(len(postings.places), 1), total) / rarity(1, total)
    return 0 if postings.term.extra else postings.term.weight * share


def _holders(texts: Population, places: Integers) -> Integers:
    return np.bincount(texts.session[places], minlength=len(texts.sessions))


def _dwelling(holders: Integers, sizes: Floats) -> Floats:
    """From 0 towards 1, by how many texts hold a term in a session of so many characters."""
    return np.asarray(holders / (holders + 0.5 + 1.5 * sizes / _USUAL_SIZE))


def _news(context: Context, request: RecallRequest, subject: Subject) -> Floats:
    """How new each term is to the session that asks. What it has been talking about, its model knows already."""
    with suppress(NotFound, AmbiguousId):
        if request.exclude_session:
            own = context.visible(where.equals("session_id", find_session(context, request.exclude_session).id))
            texts = population(context, "conversation", own)
            is_prompt = where.all_of(own, "role = 'user'", where.equals("text_hash", text_hash(request.text.encode())))
            now = min(context.store.table(CONVERSATION).scan(["seq"], is_prompt)["seq"].to_pylist(), default=np.inf)
            uses = [np.count_nonzero(texts.seq[each.places] < now) for each in look_up(context, texts, subject.terms)]
            return 1 / (1 + np.array(uses) / 2)
    return np.ones(len(subject.terms))


def _entities(
    context: Context, request: RecallRequest, subject: Subject, said: Population, found: Sequence[Postings]
) -> Iterator[tuple[int, Population, Postings]]:
    """The terms that name something which few sessions know, by their index, with the texts in which they are."""
    for index, postings in enumerate(found):
        texts, term = said, postings.term
        if term in subject.entities and not len(postings.places):
            # A name in some output was only seen. In a call it was worked on.
            only = None if term.required else "type = 'tool_call'"
            [postings] = look_up(
                context, texts := population(context, "tools", where.all_of(said.condition, only)), [term]
            )
        if term in subject.entities:
            sessions = np.count_nonzero(_holders(texts, postings.places))
            if 0 < sessions <= max(_FEW_SESSIONS, _FEW_OF_ALL * len(texts.sessions)):
                yield index, texts, postings
        elif (latest := _latest_of_project(context, request, said, postings)) is not None and len(found) <= 2:
            yield index, said, Postings(term, said.starts[[latest]], np.ones(1))


def _latest_of_project(context: Context, request: RecallRequest, texts: Population, postings: Postings) -> int | None:
    """Of the other project that a term names, unless the term is mostly used elsewhere."""
    named = _projects_by_name(texts, context.masked).get(postings.term.spellings[0], ())
    if not (projects := [project for project in named if not (request.cwd or "").startswith(project)]):
        return None
    inside = np.flatnonzero(pc.is_in(texts.sessions["project"], pa.array(projects)).to_numpy())
    uses = np.isin(texts.session[postings.places], inside)
    return int(inside[texts.best_of_each_session(texts.time)[inside].argmax()]) if 2 * uses.sum() >= len(uses) else None


@cached(2)
def _projects_by_name(texts: Population, masked: bool) -> dict[tuple[str, ...], list[str]]:
    names: dict[tuple[str, ...], list[str]] = {}
    for project in texts.sessions["project"].drop_null().unique().to_pylist():
        name = re.split(r"[/\\]", (mask_secrets(project) if masked else project).rstrip("/\\"))[-1]
        if len(name) > 3 and name.lower() not in _COMMON_FOLDERS and not name.isdigit():
            names.setdefault(tuple(words(name)), []).append(project)
    return names


def _id(texts: Population, number: int) -> str:
    return str(texts.sessions["session_id"][number].as_py())
