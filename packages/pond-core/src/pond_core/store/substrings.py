"""Scanning the parts for a substring."""

import re
from collections.abc import Iterator, Sequence

import pyarrow as pa

from pond_core.store import where as sql
from pond_core.store.table import Table

_TRIGRAM = re.compile("[A-Za-z0-9]{3}")
_MAX_NEEDLE = 200


def parts_containing(parts: Table, needle: str, columns: Sequence[str], where: str | None) -> Iterator[pa.RecordBatch]:
    """`columns`, `text` and `_rowid` of every row whose text holds the needle, and maybe of some others.

    The NGram index knows only runs of three letters and digits, so any other needle takes a scan.
    """
    probe = max(needle.split("\0"), key=len)[:_MAX_NEEDLE]
    with parts.reading():
        yield from parts.dataset.to_batches(
            columns=[*columns, "text"],
            filter=sql.all_of(f"contains(text, {sql.literal(probe)})", where),
            with_row_id=True,
            use_scalar_index=bool(_TRIGRAM.search(probe)),
            batch_size=2048,
            batch_readahead=2,
            fragment_readahead=2,
        )
