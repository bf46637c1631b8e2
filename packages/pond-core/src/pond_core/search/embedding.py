"""Embedding the texts that have no vector yet."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from attrs import frozen

from pond_core.context import Context, Progress
from pond_core.errors import ModelUnavailable
from pond_core.operations.search import Coverage
from pond_core.search.embedding_model import Model, chunks
from pond_core.search.population import microseconds, population
from pond_core.search.semantic import Catalog, Link
from pond_core.store import vectors
from pond_core.store.schema import CONVERSATION
from pond_core.store.upkeep import keep_up

_TEXTS_A_BATCH = 32
_TEXTS_A_READ = 256
_SECONDS_A_COMMIT = 5.0


@frozen
class Batch:
    """Texts by their hash, with all that another process needs to embed them."""

    model: Model
    texts: dict[int, str]


Executor: TypeAlias = Callable[[Callable[[Batch], pa.Table], Iterable[Batch]], Iterable[pa.Table]]
"""Like `map`, though results may come in any order."""


def embed_batch(batch: Batch) -> pa.Table:
    """Rows for a vector table, without their `model`."""
    pieces = [(name, number, piece) for name, text in batch.texts.items() for number, piece in enumerate(chunks(text))]
    names, numbers, texts = zip(*pieces, strict=True)
    matrix = vectors.padded(batch.model.encode(texts))
    return pa.table(
        {
            "text_hash": pa.array(names, pa.int64()),
            "chunk": pa.array(numbers, pa.int32()),
            "vector": pa.FixedSizeListArray.from_arrays(pa.array(matrix.ravel()), matrix.shape[1]),
        }
    )


def embed_pending(
    context: Context, *, progress: Progress | None = None, seconds: float | None = None, executor: Executor = map
) -> int:
    """Embed each distinct text once, newest first, starting no batch after `seconds`. Says how many texts were done.

    What is done is committed every few seconds, and the store's lease is held only for that.
    """
    model = Model.configured(context)
    model_id, started = model.id, time.monotonic()
    pending = _pending(context, model_id)
    if pending and progress:
        progress("Loading the embedding model", 0, 0)
    if pending:
        model.load()
    deadline = None if seconds is None else time.monotonic() + seconds
    done, finished = 0, list[pa.Table]()
    try:
        for rows in executor(embed_batch, _batches(context, model, pending, deadline)) if pending else ():
            finished.append(rows)
            done += len(rows["text_hash"].unique())
            if progress:
                progress("Embedding", done, len(pending))
            if time.monotonic() - started >= _SECONDS_A_COMMIT:
                _commit(context, model_id, finished)
                started = time.monotonic()
    finally:
        _commit(context, model_id, finished)
    vectors.keep_indexed(context.store)
    return done


def coverage(context: Context) -> Coverage:
    """Of every message in the caller's scope. No model is loaded."""
    texts = population(context, "conversation", context.visible())
    try:
        return Link.of(context, texts).coverage
    except ModelUnavailable:
        return Coverage(embedded=0, total=len(texts))


def _pending(context: Context, model_id: str) -> list[int]:
    rows = context.store.table(CONVERSATION).scan(["text_hash", "timestamp"])
    hashes = rows["text_hash"].to_numpy()[np.argsort(-microseconds(rows["timestamp"]), kind="stable")]
    return list(dict.fromkeys(hashes[~np.isin(hashes, Catalog.of(context, model_id).text_hash)].tolist()))


def _batches(context: Context, model: Model, pending: Sequence[int], deadline: float | None) -> Iterator[Batch]:
    """Texts are read as they are needed, from the latest version: an old one may be gone before the work ends."""
    for start in range(0, len(pending), _TEXTS_A_READ):
        wanted = pending[start : start + _TEXTS_A_READ]
        rows = context.store.table(CONVERSATION).select("text_hash", wanted, ("text_hash", "terms", "size"))
        texts = {row["text_hash"]: row["terms"][: row["size"]] for row in rows.to_pylist()}
        for offset in range(0, len(wanted), _TEXTS_A_BATCH):
            if chosen := {name: texts[name] for name in wanted[offset : offset + _TEXTS_A_BATCH] if name in texts}:
                yield Batch(model, chosen)
            if deadline is not None and time.monotonic() >= deadline:
                return


def _commit(context: Context, model_id: str, finished: list[pa.Table]) -> None:
    if finished:
        rows = pa.concat_tables(finished)
        finished.clear()
        with context.store.lease():
            vectors.adopt_model(context.store, model_id)
            vectors.add_vectors(context.store, rows.append_column("model", pa.repeat(model_id, rows.num_rows)))
            keep_up(context.store, context.config.maintenance.retention)
