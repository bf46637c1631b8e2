"""Scans for a query engine, which brings its filters as Arrow expressions rather than as text."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from pond_core.store.table import Table, reading


def stream(table: Table, columns: Sequence[str], condition: pc.Expression | None) -> Iterator[pa.RecordBatch]:
    """The rows that meet the condition, in bounded memory. Lance serves it from an index where there is one."""
    with reading(table.spec):
        yield from table.dataset.to_batches(
            columns=list(columns), filter=condition, batch_size=2048, batch_readahead=2, fragment_readahead=1
        )
