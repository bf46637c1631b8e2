"""From the texts that matched to the sessions that matter."""

from collections.abc import Mapping, Sequence
from datetime import tzinfo

import numpy as np
from attrs import frozen

from pond_core.search.dates import named_date, nearness
from pond_core.search.population import Floats, Mask, Population
from pond_core.search.postings import Postings, rarity, saturated

_NEIGHBOUR = 0.7
"""What a term in the text before or after counts for: a question and its answer seldom repeat each other's words."""
_CONVINCING = 0.7
_WEIGHTS = {"best_passage": 0.5, "whole_session": 0.5, "meaning": 0.4, "date": 0.4}


@frozen
class Evidence:
    """A score from 0 to 1 for each text, 0 unless it matched, and each kind of evidence for each session."""

    texts: Floats
    sessions: Mapping[str, Floats]


def term_weights(texts: Population, found: Sequence[Postings]) -> list[float]:
    return [postings.term.weight * rarity(len(postings.places), len(texts)) for postings in found]


def admitted(texts: Population, found: Sequence[Postings]) -> Mask:
    """The texts that hold every quoted phrase."""
    required = [postings.places for postings in found if postings.term.required]
    held = np.bincount(np.concatenate([np.zeros(0, np.int64), *required]), minlength=len(texts))
    return np.asarray(held == len(required))


def by_words(texts: Population, found: Sequence[Postings], *, beside_meaning: bool = False) -> Evidence:
    """BM25 twice: of a session's best passage, and of the session as one document.

    Neither grows with a session's size alone, so a huge session does not crowd out the rest. `beside_meaning`, words
    count only as far as the best passage holds the query: a stray word of a paraphrase should not outvote its sense.
    """
    own, around = np.zeros(len(texts), np.float32), np.zeros(len(texts), np.float32)
    whole, asked = np.zeros(len(texts.sessions)), 0.0
    for postings, weight in zip(found, term_weights(texts, found), strict=True):
        own[postings.places] += weight * postings.strength
        around += weight * with_neighbours(texts, postings)
        whole += postings.term.weight * _in_sessions(texts, postings)
        asked += weight if len(postings.places) or len(postings.term.spellings[0]) == 1 else 0
    matched = admitted(texts, found) & (own > 0)
    passages = np.where(matched, around, 0)
    best = texts.best_of_each_session(passages)
    trust = min(best.max() / (_CONVINCING * asked), 1) if beside_meaning and asked else 1
    evidence = {"best_passage": trust * _scaled(best), "whole_session": trust * _scaled(np.where(best > 0, whole, 0))}
    return Evidence(trust * _scaled(passages), evidence)


def by_meaning(texts: Population, closeness: Floats, stand_in: Floats) -> Evidence:
    """A text that is close in meaning counts for more if the one beside it is too.

    `stand_in` scores the texts that have no vector, so that tool output and the newest messages are not held back.
    """
    after = np.where(texts.has_next, np.roll(closeness, -1), 0)
    before = np.roll(np.where(texts.has_next, closeness, 0), 1)
    passages = closeness + np.maximum(before, after) / 2
    best = texts.best_of_each_session(np.maximum(_scaled(passages), stand_in))
    return Evidence(np.maximum(_scaled(closeness), stand_in), {"meaning": best})


def by_date(texts: Population, query: str, zone: tzinfo | None) -> list[Evidence]:
    """If the query names a day or a month, how near to it each session was held. That alone makes no match."""
    if (named := named_date(query)) is None or not (near := nearness(texts.time, zone, *named)).any():
        return []
    return [Evidence(np.zeros(len(texts)), {"date": texts.best_of_each_session(near)})]


def fused(*sources: Evidence) -> Evidence:
    """The evidence weighed, so that each session's sums to at most 1."""
    kinds = {kind: values for source in sources for kind, values in source.sessions.items()}
    total = sum(_WEIGHTS[kind] for kind in kinds)
    shares = [sum(_WEIGHTS[kind] for kind in source.sessions) / total for source in sources]
    scores = np.sum([share * source.texts for share, source in zip(shares, sources, strict=True)], axis=0)
    return Evidence(scores, {kind: values * _WEIGHTS[kind] / total for kind, values in kinds.items()})


def with_neighbours(texts: Population, postings: Postings) -> Floats:
    """A term's strength in each text, or a share of its strength next door if that is more."""
    strength, places = np.zeros(len(texts), np.float32), postings.places
    strength[places] = postings.strength
    for step, has_one in ((1, texts.has_next[places]), (-1, texts.has_next[places - 1])):
        beside = places[has_one] + step
        strength[beside] = np.maximum(strength[beside], _NEIGHBOUR * postings.strength[has_one])
    return strength


def _in_sessions(texts: Population, postings: Postings) -> Floats:
    holders = np.bincount(texts.session[postings.places], minlength=len(texts.sessions))
    return rarity(int(np.count_nonzero(holders)), len(holders)) * saturated(holders, texts.relative_session_size)


def _scaled(values: Floats) -> Floats:
    return values / (values.max(initial=0) or 1)
