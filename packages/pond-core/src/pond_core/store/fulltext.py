"""Lance's full-text index: its tokenizer, and the rows that hold a word."""

from collections.abc import Sequence

import lance
import pyarrow as pa
from lance.query import FullTextOperator, FullTextQuery, MatchQuery, PhraseQuery

from pond_core.store.search_schema import TOKENIZER
from pond_core.store.table import Table


def words(text: str) -> list[str]:
    """A text's words as the index splits them, in lower case. They are not stemmed, so they can be asked for."""
    return [token.text for token in lance.tokenize(text, **TOKENIZER, stem=False, ascii_folding=False)]


def stems(text: str) -> list[str]:
    """A text's words as the index stores them."""
    return [token.text for token in lance.tokenize(text, **TOKENIZER)]


def any_word(text: str) -> FullTextQuery:
    return MatchQuery(text, "terms")


def every_word(text: str) -> FullTextQuery:
    return MatchQuery(text, "terms", operator=FullTextOperator.AND)


def in_a_row(text: str) -> FullTextQuery:
    return PhraseQuery(text, "terms")


def matching(table: Table, query: FullTextQuery, columns: Sequence[str] = (), where: str | None = None) -> pa.Table:
    """`_rowid`, BM25 `_score` and `columns` of every row that matches."""
    return table.scan([*columns, "_score"], where, full_text_query=query, with_row_id=True, prefilter=bool(where))
