"""From the texts that matched to the sessions that matter: by words, by meaning, and by a date in the query."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, timedelta, tzinfo

import numpy as np
from attrs import frozen

from pond_core.model import days
from pond_core.model.days import EPOCH, MICROSECOND
from pond_core.search.population import Floats, Integers, Mask, Population
from pond_core.search.postings import Postings, rarity, saturated

_NEIGHBOUR = 0.7
"""What a term in the text before or after counts for: a question and its answer seldom repeat each other's words."""
_CONVINCING = 0.7
_WEIGHTS = {"best_passage": 0.5, "whole_session": 0.5, "meaning": 0.4, "date": 0.4}
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})\b"
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r",? ?(?P<year>[0-9]{4})\b"
_FORMS = (
    r"\b(?P<year>[0-9]{4})-(?P<month>[0-9]{2})-(?P<day>[0-9]{2})\b",
    rf"\b{_DAY} (?:of )?{_MONTH}(?:{_YEAR})?",
    rf"\b{_MONTH} {_DAY}(?:{_YEAR})?",
    rf"\b{_MONTH}{_YEAR}",
    rf"\b(?:in|during|last|of) {_MONTH}",
)
_HINT = re.compile(rf"{_MONTH}|[0-9]-[0-9]{{2}}-", re.IGNORECASE)
_DAY_IN_MICROSECONDS = 86_400 * 10**6
_DATABLE = (-100_000, 100_000)
_HALF_LIFE_DAYS = 7
"""People speak of a day's events for a while after it."""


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
    if (named := _named_date(query)) is None or not (near := _nearness(texts.time, zone, *named)).any():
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


def _named_date(query: str) -> tuple[int | None, int, int | None] | None:
    """The year, month and day of the first date, as far as they are given."""
    for form in _FORMS if _HINT.search(query) else ():
        if found := re.search(form, query, re.IGNORECASE):
            year, day = (int(given) if (given := found.groupdict().get(name)) else None for name in ("year", "day"))
            month = found["month"].lower()
            number = int(month) if month.isdigit() else _MONTHS.index(month) + 1
            with suppress(ValueError):
                date(2000 if year is None else year, number, 1 if day is None else day)
                return year, number, day
    return None


def _nearness(times: Integers, zone: tzinfo | None, year: int | None, month: int, day: int | None) -> Floats:
    """1 for a time within the period on the user's clock, fading after it. Without a year, any year will do."""
    held = _local_days(times, zone).astype("datetime64[D]")
    years = np.full(len(held), year - 1970) if year else held.astype("datetime64[Y]").astype(np.int64)
    months = (years * 12 + month - 1).astype("datetime64[M]")
    first = months.astype("datetime64[D]") + np.timedelta64((day or 1) - 1, "D")
    last = first if day else (months + np.timedelta64(1, "M")).astype("datetime64[D]") - np.timedelta64(1, "D")
    late = np.maximum((held - last).astype(np.int64), 0)
    return np.where(held >= first, 0.5 ** np.minimum(late / _HALF_LIFE_DAYS, 60), 0)


def _local_days(times: Integers, zone: tzinfo | None) -> Integers:
    """Each time's day, counted from 1970. It is the day in UTC, or the one before or after."""
    in_utc, places = np.unique(np.clip(times // _DAY_IN_MICROSECONDS, *_DATABLE), return_inverse=True)
    starts, ends = (
        np.array([(edge(EPOCH.date() + timedelta(day), zone) - EPOCH) // MICROSECOND for day in in_utc.tolist()])
        for edge in (days.start_of, days.end_of)
    )
    return np.asarray(in_utc[places] - (times < starts[places]) + (times >= ends[places]), np.int64)
