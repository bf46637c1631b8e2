"""The queries that `fts()` takes: `match`, `phrase` and `boolean`, written as JSON."""

import numpy as np
import pyarrow as pa

from pond_core.context import Context
from pond_core.errors import InvalidRequest
from pond_core.model.json import load_json, valid_text
from pond_core.model.parts import Json
from pond_core.search.population import population
from pond_core.search.postings import look_up, rarity
from pond_core.search.terms import Term
from pond_core.store.fulltext import words

_EXAMPLE = """fts('messages', '{"match": {"column": "search_text", "terms": "retry race"}}')"""
_KEY = ["session_id", "message_id"]
_CLAUSES = ("must", "should", "must_not")


def hits(context: Context, arguments: list[object]) -> pa.Table:
    """The visible messages that match, with their BM25 `_score`. Text that is not JSON is taken as the terms."""
    if len(arguments) != 2 or arguments[0] != "messages" or not isinstance(query := arguments[1], str):
        raise _mistake("it takes the text 'messages' and a query")
    if not query.lstrip().startswith("{"):
        return _matching(context, {"match": {"terms": query}})
    try:
        parsed = load_json(query)
    except ValueError as error:
        raise _mistake(f"its query is not JSON ({error})") from None
    return _matching(context, parsed)


def _matching(context: Context, query: Json) -> pa.Table:
    kind, body = next(iter(query.items())) if isinstance(query, dict) and len(query) == 1 else (None, None)
    if kind not in ("match", "phrase", "boolean") or not isinstance(body, dict):
        raise _mistake("a query is an object with one key: match, phrase or boolean")
    known = _CLAUSES if kind == "boolean" else ("column", "terms", "operator")
    if unknown := sorted(body.keys() - known):
        raise _mistake(f"{kind} takes {', '.join(known)}, and not {', '.join(unknown)}")
    if kind == "boolean":
        return _boolean(context, body)
    operator = str(body.get("operator", "or")).lower()
    if body.get("column", "search_text") != "search_text":
        raise _mistake("only search_text is indexed; for tool input and output, filter on parts.text")
    if not isinstance(body.get("terms"), str) or operator not in ("and", "or"):
        raise _mistake('terms is a string, and operator is "And" or "Or"')
    return _scored(context, body["terms"], every=operator == "and", phrase=kind == "phrase")


def _boolean(context: Context, body: dict[str, Json]) -> pa.Table:
    """All of `must`, else any of `should`, and none of `must_not`. Scores add up."""
    clauses = [body.get(name) or [] for name in _CLAUSES]
    if not all(isinstance(clause, list) for clause in clauses) or not (clauses[0] or clauses[1]):
        raise _mistake("boolean takes lists of queries, with at least one under must or should")
    must, should, must_not = ([_matching(context, query) for query in clause] for clause in clauses)
    found = pa.concat_tables([*must, *should]).group_by(_KEY).aggregate([("_score", "sum")])
    for kind, others in (("left semi", must), ("left anti", must_not)):
        for other in others:
            found = found.join(other.select(_KEY), _KEY, join_type=kind)
    return pa.table({name: found[name] for name in _KEY} | {"_score": found["_score_sum"].cast(pa.float32())})


def _scored(context: Context, terms: str, *, every: bool, phrase: bool) -> pa.Table:
    """`session_id`, `message_id` and BM25 `_score` of all that match in scope, subagents and replays included."""
    texts, asked = population(context, "conversation", context.visible()), words(valid_text(terms))
    spellings = [tuple(asked)] if phrase and asked else [(word,) for word in dict.fromkeys(asked)]
    scores, held = np.zeros(len(texts), np.float32), np.zeros(len(texts), np.int64)
    for postings in look_up(context, texts, [Term(" ".join(spelling), (spelling,)) for spelling in spellings]):
        strength = postings.strength.round(3)  # its last digits still tell of the word's rarity in the whole store
        scores[postings.places] += rarity(len(postings.places), len(texts)) * strength
        held[postings.places] += 1
    places = np.flatnonzero(held >= max(len(spellings) * every, 1))
    [table] = texts.tables
    found = table.take(texts.row_id[places].tolist(), _KEY)
    return found.append_column("_score", pa.array(scores[places]))


def _mistake(cause: str) -> InvalidRequest:
    return InvalidRequest(f"fts(): {cause}; for example: SELECT * FROM {_EXAMPLE}")
