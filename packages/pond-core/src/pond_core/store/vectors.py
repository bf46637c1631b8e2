"""Storing vectors, and finding the nearest."""

import math
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from pond_core.errors import InvalidRequest
from pond_core.store import where
from pond_core.store.cache import cached
from pond_core.store.schema import CONVERSATION, VECTOR_TABLES, TableSpec
from pond_core.store.store import MANIFEST, Store
from pond_core.store.table import Table

INDEXED_FROM = 20_000
"""Fewer vectors than this are compared one by one, which is as quick and misses none."""

_INDEX = "vector_ivf"
_MAX_UNINDEXED = 2000
_PROBED_SHARE = 0.3
_DELETED_AT_ONCE = 5000


def table_for(dimensions: int) -> TableSpec:
    for spec in VECTOR_TABLES:
        if dimensions <= _width(spec):
            return spec
    raise InvalidRequest(
        f"the embedding model has {dimensions} dimensions and Pond stores up to {_width(VECTOR_TABLES[-1])}; "
        "choose another as embeddings.model"
    )


def padded(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.pad(vectors, ((0, 0), (0, _width(table_for(vectors.shape[1])) - vectors.shape[1])))


def as_matrix(column: pa.ChunkedArray) -> NDArray[np.float32]:
    return np.asarray(column.combine_chunks().flatten().to_numpy()).reshape(-1, column.type.list_size)


def adopt_model(store: Store, model: str) -> None:
    """Record the store's model, and drop the vectors of any other. The caller holds the lease."""
    for spec in VECTOR_TABLES:
        if store.table(spec).count(others := f"NOT ({where.equals('model', model)})"):
            _drop_index(store.table(spec))
            store.table(spec).delete(others)
    if (manifest := store.manifest()) and manifest.get("embedding_model") != model:
        store.write_json(MANIFEST, manifest | {"embedding_model": model})


def add_vectors(store: Store, rows: pa.Table) -> None:
    """The caller holds the lease. A text that was erased while it was being embedded gets no vector."""
    texts = store.table(CONVERSATION).scan(["text_hash"])["text_hash"]
    store.table(table_for(rows["vector"].type.list_size)).insert(rows.filter(pc.is_in(rows["text_hash"], texts)))


def forget_vectors(store: Store) -> None:
    """Delete the vectors of texts that no message has any more, and the index that copies them.

    The caller holds the lease.
    """
    texts = store.table(CONVERSATION).scan(["text_hash"])["text_hash"]
    for spec in VECTOR_TABLES:
        stored = store.table(spec).scan(["text_hash"])["text_hash"].unique()
        gone = iter(stored.filter(pc.invert(pc.is_in(stored, texts))).to_pylist())
        while some := list(islice(gone, _DELETED_AT_ONCE)):
            _drop_index(store.table(spec))
            store.table(spec).delete(where.is_in("text_hash", some))


def keep_indexed(store: Store) -> None:
    """Build the index once a table is large, add new rows to it, and train it again when the table has outgrown it."""
    for spec in VECTOR_TABLES:
        if (rows := store.table(spec).count()) < INDEXED_FROM:
            continue
        partitions, unindexed = _index_state(store.table(spec))
        wanted = math.isqrt(rows) // 2
        if wanted >= 2 * partitions:
            with store.lease(), store.table(spec).writing() as dataset:
                dataset.create_index("vector", "IVF_SQ", _INDEX, "cosine", replace=True, num_partitions=wanted)
        elif unindexed >= _MAX_UNINDEXED:
            with store.lease(), store.table(spec).writing() as dataset:
                dataset.optimize.optimize_indices(index_names=[_INDEX], num_indices_to_merge=1)


def nearest(table: Table, vector: NDArray[np.float32], count: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The row ids of about the `count` nearest vectors, and their cosines."""
    probes = max(math.ceil(_index_state(table)[0] * _PROBED_SHARE), 1)
    query = {"column": "vector", "q": vector, "k": count, "metric": "cosine", "nprobes": probes}
    rows = table.scan(["_distance"], nearest=query, with_row_id=True)
    return rows["_rowid"].to_numpy().astype(np.int64), 1 - rows["_distance"].to_numpy()


@cached()
def _index_state(table: Table) -> tuple[int, int]:
    """The index's partitions, none if there is no index, and the rows that it lacks."""
    if _INDEX not in table.coverage():
        return 0, table.count()
    with table.reading():
        stats = table.dataset.stats.index_stats(_INDEX)
    return stats["indices"][0]["num_partitions"], stats["num_unindexed_rows"]


def _drop_index(table: Table) -> None:
    if _INDEX in table.coverage():
        with table.writing() as dataset:
            dataset.drop_index(_INDEX)


def _width(spec: TableSpec) -> int:
    return int(spec.schema.field("vector").type.list_size)
