"""The derived tables that search reads. They can be rebuilt from the messages and parts."""

import pyarrow as pa

from pond_core.store.schema import FLAGS, LABELS
from pond_core.store.spec import TIME, IndexSpec, TableSpec, key, packed

TOKENIZER = {"base_tokenizer": "icu/split", "with_position": True, "remove_stop_words": False, "max_token_length": 100}

CONVERSATION = TableSpec(
    "conversation",
    pa.schema(
        [
            key("session_id"),
            key("message_id"),
            packed("terms"),
            ("role", pa.string()),
            ("timestamp", TIME),
            *LABELS,
            *FLAGS,
        ]
    ),
    (IndexSpec("terms", "INVERTED", TOKENIZER, required=True),),
)

DOCUMENT_TABLES: tuple[TableSpec, ...] = (CONVERSATION,)
VECTOR_TABLES: tuple[TableSpec, ...] = ()
