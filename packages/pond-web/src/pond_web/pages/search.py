"""Search."""

from collections.abc import Iterator
from typing import Any

from pond_core import Archive, InvalidRequest, Match
from pond_web.pages.parameters import Query, client_names, filters, whole_number
from pond_web.templating import render

_STEP = 20
_MOST = 200


def search(archive: Archive, query: Query) -> str:
    limit = min(whole_number(query, "limit", _STEP), _MOST)
    choices: dict[str, Any] = {name: query[name] for name in ("mode", "within", "sort_by") if query.get(name)}
    found = fault = None
    if query.get("q", "").strip():
        try:
            found = archive.search(query["q"], limit=limit, **choices, **filters(query))
        except InvalidRequest as error:
            fault = error.message  # shown below the form, where it can be put right
    return render(
        "search.html",
        query=dict(query),
        clients=client_names(archive, query),
        by_meaning=archive.config.embeddings.enabled,
        narrowed=bool(choices or filters(query)),
        found=found,
        fault=fault,
        stretches=_stretches,
        more=min(limit * 2, _MOST) if limit < _MOST else None,
    )


def _stretches(match: Match) -> Iterator[tuple[str, bool]]:
    """The excerpt in pieces, and whether each matched."""
    done = 0
    for start, end in match.highlights:
        yield match.text[done:start], False
        yield match.text[max(start, done) : end], True
        done = max(end, done)
    yield match.text[done:], False
