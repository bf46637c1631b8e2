"""Lance's full-text index: its tokenizer, and the rows that hold a word."""

from functools import partial

import pyarrow as pa

from pond_core.store.cache import cached
from pond_core.store.derived.accents import folded, without_marks
from pond_core.store.engine import lance
from pond_core.store.schema import TOKENIZER
from pond_core.store.table import Table

_FEW_UNINDEXED_ROWS = 100


def words(text: str) -> list[str]:
    """A text's words as the index splits them, in lower case. They are not stemmed, so they can be asked for."""
    return [token.text for token in lance.tokenize(without_marks(text), **TOKENIZER, stem=False, ascii_folding=False)]


def stems(text: str) -> list[str]:
    """A text's words as the index stores them."""
    return [token.text for token in lance.tokenize(folded(text), **TOKENIZER)]


def stop_words_in(text: str, language: str) -> set[str]:
    """Those of a text's words, in lower case, that Lance lists as stop words of a language, such as German."""
    tokens = partial(lance.tokenize, text, base_tokenizer="simple", language=language, stem=False, ascii_folding=False)
    every, kept = ({token.text for token in tokens(remove_stop_words=removes)} for removes in (False, True))
    return every - kept


def matching(table: Table, text: str, *, in_a_row: bool = False, indexed: bool = False) -> pa.Table:
    """`_rowid` and BM25 `_score` of every row that holds all the text's words, or of the `indexed` ones."""
    text, every = folded(text), lance.query.FullTextOperator.AND
    query = (
        lance.query.PhraseQuery(text, "terms") if in_a_row else lance.query.MatchQuery(text, "terms", operator=every)
    )
    return table.scan(["_score"], full_text_query=query, with_row_id=True, prefilter=False, fast_search=indexed)


def count_in_unindexed(table: Table, text: str) -> dict[int, int] | None:
    """How often the text's words stand in a row in each row that no index covers, by row id. None if those are many.

    Lance would tokenize these rows anew for every query, which doubles the time of most.
    """
    if (rows := _unindexed_stems(table)) is None:
        return None
    wanted = spaced_stems(text) if rows else ""
    return {row_id: found.count(wanted) for row_id, found in rows.items() if wanted and wanted in found}


@cached()
def _unindexed_stems(table: Table) -> dict[int, str] | None:
    covered = set().union(*table.coverage().values())
    loose = [fragment for fragment in table.dataset.get_fragments() if fragment.fragment_id not in covered]
    if not loose:
        return {}
    if sum(fragment.metadata.num_rows for fragment in loose) > _FEW_UNINDEXED_ROWS:
        return None
    with table.reading():
        rows = table.dataset.scanner(["terms"], fragments=loose, with_row_id=True).to_table()
    return {row["_rowid"]: spaced_stems(row["terms"]) for row in rows.to_pylist()}


def spaced_stems(text: str) -> str:
    """In this form, a phrase is in a text if it is a substring of it."""
    return "".join(f" {stem} " for stem in stems(text))
