"""Every table of a store, grouped by how it is written."""

from pond_core.store.schema import MESSAGES, ORIGINALS, PARTS, SESSIONS, SOURCES, TOMBSTONES
from pond_core.store.search_schema import DOCUMENT_TABLES, TOKENIZER, VECTOR_TABLES

__all__ = ["ALL_TABLES", "LABELLED_TABLES", "MESSAGE_TABLES", "TOKENIZER"]

MESSAGE_TABLES = (PARTS, MESSAGES, *DOCUMENT_TABLES)
"""Tables whose rows belong to one message and carry its labels and flags, in the order in which they are written."""

ALL_TABLES = (ORIGINALS, *MESSAGE_TABLES, *VECTOR_TABLES, SESSIONS, SOURCES, TOMBSTONES)

LABELLED_TABLES = tuple(spec for spec in (*MESSAGE_TABLES, *VECTOR_TABLES) if "session_id" in spec.schema.names)
"""Tables that may repeat a session's labels or a message's flags."""
