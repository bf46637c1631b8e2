"""Plain word matching over the conversation, message by message, for SQL's `fts()`."""

import pyarrow as pa

from pond_core.context import Context
from pond_core.model.json import valid_text
from pond_core.store.fulltext import any_word, every_word, in_a_row, matching
from pond_core.store.search_schema import CONVERSATION


def matching_messages(context: Context, terms: str, *, every: bool = False, phrase: bool = False) -> pa.Table:
    """`session_id`, `message_id` and BM25 `_score` of all that match in scope, subagents and replays included."""
    query = (in_a_row if phrase else every_word if every else any_word)(valid_text(terms))
    columns = ("session_id", "message_id")
    return matching(context.store.table(CONVERSATION), query, columns, context.visible()).select([*columns, "_score"])
