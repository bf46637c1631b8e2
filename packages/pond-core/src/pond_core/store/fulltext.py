"""Lance's full-text index: its tokenizer, and the rows that hold a word."""

from typing import Any

import lance
import pyarrow as pa
from lance.query import BooleanQuery, FullTextOperator, FullTextQuery, MatchQuery, Occur, PhraseQuery

from pond_core.errors import InvalidRequest
from pond_core.model.json import valid_text
from pond_core.model.parts import Json
from pond_core.store.search_schema import TOKENIZER
from pond_core.store.table import Table

_OCCURRENCES = {"must": Occur.MUST, "should": Occur.SHOULD, "must_not": Occur.MUST_NOT}
_OPERATORS = {"and": FullTextOperator.AND, "or": FullTextOperator.OR}
_MAX_NESTING = 8
_SHAPES = (
    '{"match": {"terms": "a b", "operator": "And"}}, {"phrase": {"terms": "a b"}} or '
    '{"boolean": {"must": [...], "should": [...], "must_not": [...]}}'
)


def words(text: str) -> list[str]:
    """A text's words as the index splits them, in lower case. They are not stemmed, so they can be asked for."""
    return [token.text for token in lance.tokenize(text, **TOKENIZER, stem=False, ascii_folding=False)]


def stems(text: str) -> list[str]:
    """A text's words as the index stores them."""
    return [token.text for token in lance.tokenize(text, **TOKENIZER)]


def rows_with_words(table: Table, text: str) -> pa.Table:
    """`_rowid` and BM25 `_score` of every row that holds all the words of a text."""
    return _scored(table, MatchQuery(text, "terms", operator=FullTextOperator.AND))


def rows_with_phrase(table: Table, text: str) -> pa.Table:
    """Like `rows_with_words`, for words that follow each other."""
    return _scored(table, PhraseQuery(text, "terms"))


def run_query(table: Table, query: Json, where: str | None = None) -> pa.Table:
    """`session_id`, `message_id` and `_score` of the rows that pass `where` and match a query given as JSON."""
    return table.scan(["session_id", "message_id", "_score"], where, full_text_query=_parse(query, 0), prefilter=True)


def _scored(table: Table, query: FullTextQuery) -> pa.Table:
    return table.scan(["_score"], full_text_query=query, with_row_id=True)


def _parse(query: Json, depth: int) -> FullTextQuery:
    kind, body = next(iter(query.items())) if isinstance(query, dict) and len(query) == 1 else (None, None)
    if isinstance(body, dict) and kind == "boolean" and depth < _MAX_NESTING:
        return _boolean(body, depth)
    if isinstance(body, dict) and isinstance(body.get("terms"), str):
        if body.get("column", "search_text") not in ("search_text", None):
            raise InvalidRequest("a full-text query can search only the column search_text")
        terms, operator = valid_text(body["terms"]), _OPERATORS.get(str(body.get("operator", "or")).lower())
        if kind == "match" and operator:
            return MatchQuery(terms, "terms", operator=operator)
        if kind == "phrase":
            return PhraseQuery(terms, "terms")
    raise InvalidRequest(f"a full-text query is one of {_SHAPES}")


def _boolean(body: dict[str, Any], depth: int) -> FullTextQuery:
    if body.keys() - _OCCURRENCES.keys() or not all(isinstance(clauses, list) for clauses in body.values()):
        raise InvalidRequest("a boolean query holds only the lists must, should and must_not")
    if not body.get("must") and not body.get("should"):
        raise InvalidRequest("a boolean query needs at least one query under must or should")
    return BooleanQuery(
        [(_OCCURRENCES[name], _parse(clause, depth + 1)) for name, clauses in body.items() for clause in clauses]
    )
