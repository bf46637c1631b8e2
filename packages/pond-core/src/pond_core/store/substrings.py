"""Finding the parts that hold a substring."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from pond_core.store import where as sql
from pond_core.store.derived.trigrams import GRAM, may_hold
from pond_core.store.table import Table

_MAX_NEEDLE = 200
_ROWS_SCANNED_PER_TAKE = 25  # so where candidates are many, a scan is quicker
_CANDIDATES = (1000, 20_000)  # always taken, and the most that are
_CACHED_BYTES = 160 * 2**20


def parts_containing(parts: Table, needle: str, columns: Sequence[str], where: str | None) -> Iterator[pa.RecordBatch]:
    """`columns`, `text` and `_rowid` of every row whose text holds the needle, and maybe of some others."""
    probe = max(needle.split("\0"), key=len)[:_MAX_NEEDLE]
    encoded, among = needle.encode(errors="ignore"), None
    with parts.reading():
        if len(encoded) >= GRAM:
            found = (rows["_rowid"].to_numpy()[may_hold(rows["trigrams"], encoded)] for rows in _signatures(parts))
            candidates = np.concatenate([np.zeros(0, np.uint64), *found])
            if not len(candidates):
                return
            if len(candidates) <= np.clip(parts.count() // _ROWS_SCANNED_PER_TAKE, *_CANDIDATES):
                among = sql.is_in("_rowid", candidates.tolist())
        yield from parts.dataset.to_batches(
            columns=[*columns, "text"],
            filter=sql.all_of(among, where, None if among else f"contains(text, {sql.literal(probe)})"),
            with_row_id=True,
            batch_size=2048,
            batch_readahead=2,
            fragment_readahead=2,
        )


def _signatures(parts: Table) -> Iterator[pa.RecordBatch]:
    """Kept by fragment, as far as memory allows, so that a sync does not make the next search read them all again."""
    cached, kept, room = parts.lasting.get("trigrams", {}), {}, _CACHED_BYTES
    for fragment in parts.dataset.get_fragments():
        key = (fragment.fragment_id, fragment.data_files()[0].path, fragment.num_deletions)
        batches = cached.get(key) or fragment.to_table(["trigrams"], with_row_id=True).combine_chunks().to_batches()
        if (room := room - sum(batch.nbytes for batch in batches)) >= 0:
            kept[key] = batches
        yield from batches
    parts.lasting["trigrams"] = kept
