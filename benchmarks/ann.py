"""How many of the ten nearest vectors the index finds, against comparing every vector.

    python benchmarks/ann.py STORE [STORE ...]

The stores must be embedded with the default model; they are only read. Their vectors go into one table of a scratch
store, and 200 that are left out of it are the queries. The status is 1 if recall@10 is below 0.95.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa

from pond_core.store import vectors
from pond_core.store.location import Location
from pond_core.store.store import Store

SPEC = vectors.table_for(384)
QUERIES = 200
TARGET = 0.95


def main() -> int:
    stores = [Store(Location(str(Path(folder).resolve()))) for folder in sys.argv[1:] or sys.exit(__doc__)]
    rows = pa.concat_tables(store.table(SPEC).scan() for store in stores)
    rows = rows.take(np.random.default_rng(0).permutation(rows.num_rows))
    queries, rows = vectors.as_matrix(rows["vector"][:QUERIES]), rows[QUERIES:]
    vectors.INDEXED_FROM = min(vectors.INDEXED_FROM, rows.num_rows)
    with tempfile.TemporaryDirectory() as scratch:
        store = Store.create(Location(scratch))
        with store.lease():
            store.table(SPEC).insert(rows)
        vectors.keep_indexed(store)
        table = store.table(SPEC)
        stored = table.scan(["vector"], with_row_id=True)
        matrix, row_ids = vectors.as_matrix(stored["vector"]), stored["_rowid"].to_numpy()
        found, seconds = 0, []
        for query in queries:
            started = time.perf_counter()
            near, cosines = vectors.nearest(table, query, 200)  # as many as a search asks for
            seconds.append(time.perf_counter() - started)
            found += len({*near[np.argsort(-cosines)[:10]]} & {*row_ids[np.argsort(-(matrix @ query))[:10]]})
    recall = found / (10 * QUERIES)
    print(f"{rows.num_rows:,} vectors: recall@10 {recall:.3f}, median {1000 * statistics.median(seconds):.1f} ms")
    return int(recall < TARGET)


if __name__ == "__main__":
    sys.exit(main())
