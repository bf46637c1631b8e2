"""Plain word matching over the conversation, message by message, for SQL's `fts()`."""

import numpy as np
import pyarrow as pa

from pond_core.context import Context
from pond_core.model.json import valid_text
from pond_core.search.population import population
from pond_core.search.postings import look_up, rarity
from pond_core.search.terms import Term
from pond_core.store.fulltext import words


def matching_messages(context: Context, terms: str, *, every: bool = False, phrase: bool = False) -> pa.Table:
    """`session_id`, `message_id` and BM25 `_score` of all that match in scope, subagents and replays included."""
    texts, asked = population(context, "conversation", context.visible()), words(valid_text(terms))
    spellings = [tuple(asked)] if phrase and asked else [(word,) for word in dict.fromkeys(asked)]
    scores, held = np.zeros(len(texts), np.float32), np.zeros(len(texts), np.int64)
    for postings in look_up(context, texts, [Term(" ".join(spelling), (spelling,)) for spelling in spellings]):
        strength = postings.strength.round(3)  # its last digits still tell of the word's rarity in the whole store
        scores[postings.places] += rarity(len(postings.places), len(texts)) * strength
        held[postings.places] += 1
    places = np.flatnonzero(held >= max(len(spellings) * every, 1))
    [table], key = texts.tables, ["session_id", "message_id"]
    found = (
        table.take(texts.row_id[places].tolist(), key) if len(places) else table.spec.schema.empty_table().select(key)
    )
    return found.append_column("_score", pa.array(scores[places]))
