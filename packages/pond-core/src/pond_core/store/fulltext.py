"""Lance's full-text index: its tokenizer, and the rows that hold a word."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import lance
import pyarrow as pa
from lance.query import FullTextOperator, MatchQuery, PhraseQuery

from pond_core.store.search_schema import TOKENIZER
from pond_core.store.table import Table

How: TypeAlias = Literal["any word", "every word", "in a row"]

_FEW_UNINDEXED_ROWS = 100


def words(text: str) -> list[str]:
    """A text's words as the index splits them, in lower case. They are not stemmed, so they can be asked for."""
    return [token.text for token in lance.tokenize(text, **TOKENIZER, stem=False, ascii_folding=False)]


def stems(text: str) -> list[str]:
    """A text's words as the index stores them."""
    return [token.text for token in lance.tokenize(text, **TOKENIZER)]


def matching(table: Table, text: str, how: How, columns: Sequence[str] = (), where: str | None = None) -> pa.Table:
    """`_rowid`, BM25 `_score` and `columns` of every row that holds the text's words."""
    operator = FullTextOperator.OR if how == "any word" else FullTextOperator.AND
    query = PhraseQuery(text, "terms") if how == "in a row" else MatchQuery(text, "terms", operator=operator)
    # Lance tokenizes the rows that no index covers anew for each query, which doubles the time of most.
    unindexed = _unindexed_stems(table)
    index_only = unindexed is not None and unindexed.isdisjoint(stems(text))
    options = {"full_text_query": query, "with_row_id": True, "prefilter": bool(where), "fast_search": index_only}
    return table.scan([*columns, "_score"], where, **options)


def _unindexed_stems(table: Table) -> set[str] | None:
    """Unless there are too many such rows to read them."""
    if "unindexed stems" not in table.memo:
        covered = set().union(*table.coverage().values())
        loose = [fragment for fragment in table.dataset.get_fragments() if fragment.fragment_id not in covered]
        found = None
        if sum(fragment.metadata.num_rows for fragment in loose) <= _FEW_UNINDEXED_ROWS:
            with table.reading():
                texts = table.dataset.scanner(["terms"], fragments=loose).to_table()[0].to_pylist() if loose else []
            found = {stem for text in texts for stem in stems(text)}
        table.memo["unindexed stems"] = found
    known: set[str] | None = table.memo["unindexed stems"]
    return known
