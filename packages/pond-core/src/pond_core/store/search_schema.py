"""The derived tables that search reads. They can be rebuilt from the messages and parts."""

from typing import Any

import pyarrow as pa

from pond_core.store.schema import FLAGS, LABELS
from pond_core.store.spec import TIME, IndexSpec, TableSpec, key, packed

TOKENIZER: dict[str, Any] = {"base_tokenizer": "icu/split", "remove_stop_words": False, "max_token_length": 129}

_WORDS = IndexSpec("terms", "INVERTED", {**TOKENIZER, "with_position": True}, required=True)
_OF_THE_MESSAGE = (("seq", pa.int64()), ("role", pa.string()), ("timestamp", TIME), *LABELS, *FLAGS)

# What was said in a message. `terms` is the text, of `size` characters, and then the parts of its camelCase words.
# `text_hash` names the text's vectors.
CONVERSATION = TableSpec(
    "conversation",
    pa.schema(
        [
            key("session_id"),
            key("message_id"),
            packed("terms", 16 * 1024),
            ("size", pa.int32()),
            ("text_hash", pa.int64()),
            ("has_files", pa.bool_()),
            *_OF_THE_MESSAGE,
        ]
    ),
    (_WORDS,),
)

# A tool call, a tool result or a piece of reasoning. Of an `abridged` text, `terms` holds the start and then each of
# the remaining words once.
ACTIVITY = TableSpec(
    "activity",
    pa.schema(
        [
            key("session_id"),
            key("message_id"),
            key("ordinal", pa.int32()),
            ("type", pa.string()),
            packed("terms"),
            ("size", pa.int32()),
            ("abridged", pa.bool_()),
            *_OF_THE_MESSAGE,
        ]
    ),
    (_WORDS,),
)


def _vectors(width: int) -> TableSpec:
    """Vectors belong to a text, not to a session: a search reaches them only through the rows that it may see."""
    keys = [key("model"), key("text_hash", pa.int64()), key("chunk", pa.int32())]
    return TableSpec(f"vectors_{width}", pa.schema([*keys, ("vector", pa.list_(pa.float32(), width))]))


DOCUMENT_TABLES: tuple[TableSpec, ...] = (CONVERSATION, ACTIVITY)
VECTOR_TABLES: tuple[TableSpec, ...] = (_vectors(384), _vectors(1024))
"""A column has one width, so a model's vectors go to the first table that is wide enough, padded with zeros."""
