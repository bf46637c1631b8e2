"""Plain word matching over the conversation, message by message, for SQL's `fts()`."""

import pyarrow as pa

from pond_core.context import Context
from pond_core.model.json import valid_text
from pond_core.store.fulltext import How, matching
from pond_core.store.search_schema import CONVERSATION


def matching_messages(context: Context, terms: str, *, every: bool = False, phrase: bool = False) -> pa.Table:
    """`session_id`, `message_id` and BM25 `_score` of all that match in scope, subagents and replays included."""
    how: How = "in a row" if phrase else "every word" if every else "any word"
    columns = ("session_id", "message_id")
    found = matching(context.store.table(CONVERSATION), valid_text(terms), how, columns, context.visible())
    return found.select([*columns, "_score"])
