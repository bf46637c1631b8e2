"""What the steps that settle token counts after a write have in common."""

from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pond_core.adapters.fields import as_count
from pond_core.model.records import TOKEN_FIELDS
from pond_core.store import where

Row = dict[str, Any]

HAS_TOKENS = where.any_of(*(f"{name} > 0" for name in TOKEN_FIELDS))


def marked_counts(parsed: pa.Table, mark: str) -> pa.Table:
    """The system messages with tokens whose options may have this key."""
    counted = pc.is_valid(pc.coalesce(*(parsed[name] for name in TOKEN_FIELDS)))
    is_system = pc.equal(parsed["role"], "system")
    columns = ["session_id", "message_id", "identity", "copied_from", "options"]
    systems = parsed.select(columns).filter(pc.and_(counted, is_system))
    return systems.filter(pc.match_substring(systems["options"], f'"{mark}":'))


def token_counts(holder: Row) -> list[int]:
    return [as_count(holder.get(name)) or 0 for name in TOKEN_FIELDS]


def take_off(one: Row, other: Row) -> None:
    """Lower both by the tokens of each kind that both have."""
    for kind in TOKEN_FIELDS:
        if shared := min(one[kind] or 0, other[kind] or 0):
            one[kind], other[kind] = one[kind] - shared, other[kind] - shared
