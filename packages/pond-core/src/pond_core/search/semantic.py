"""How close each text is to a query in meaning."""

from functools import cached_property

import numpy as np

from pond_core.context import Context
from pond_core.operations.search import Coverage
from pond_core.search.embedding_model import Model, chunks
from pond_core.search.population import Floats, Integers, Mask, Population
from pond_core.store import vectors, where
from pond_core.store.cache import cached
from pond_core.store.schema import CONVERSATION, VECTOR_TABLES
from pond_core.store.table import Table

_UNRELATED = 0.15
"""The cosine below which two texts have nothing to do with each other."""
_MAX_FETCHED = 4000


class Catalog:
    """One model's vectors, in order of row id."""

    def __init__(self, table: Table, model: str) -> None:
        self.table = table
        rows = table.scan(["text_hash", "chunk"], where.equals("model", model), with_row_id=True).sort_by("_rowid")
        self.row_id, self.text_hash, self.chunk = (
            rows[name].to_numpy().astype(np.int64) for name in ("_rowid", "text_hash", "chunk")
        )

    @classmethod
    def of(cls, context: Context, model: str) -> "Catalog":
        catalogs = (_catalog(context.store.table(spec), model) for spec in VECTOR_TABLES)
        first = next(catalogs)
        return first if len(first.row_id) else next((each for each in catalogs if len(each.row_id)), first)

    def compare(self, query: Floats, allowed: Mask, count: int) -> tuple[Integers, Floats]:
        """Indexes and cosines of allowed vectors, among them the `count` nearest."""
        indexes = np.flatnonzero(allowed)
        if len(self.row_id) < vectors.INDEXED_FROM:
            return indexes, np.einsum("ij,j->i", self._matrix, query)[indexes]
        asked = count * len(allowed) // len(indexes)
        while len(indexes) > _MAX_FETCHED and asked < len(allowed) // 2:
            row_ids, cosines = vectors.nearest(self.table, query, asked)
            found = np.minimum(np.searchsorted(self.row_id, row_ids), len(self.row_id) - 1)
            kept = allowed[found] & (self.row_id[found] == row_ids)
            if kept.sum() >= count:
                return found[kept], cosines[kept]
            asked *= 4
        pieces = np.array_split(indexes, len(indexes) // _MAX_FETCHED + 1)
        return indexes, np.concatenate([self._fetch(piece) @ query for piece in pieces])

    @cached_property
    def _matrix(self) -> Floats:
        return self._fetch(np.arange(len(self.row_id)))

    def _fetch(self, indexes: Integers) -> Floats:
        return vectors.as_matrix(self.table.take(self.row_id[indexes].tolist(), ["vector"])["vector"])


class Link:
    """Which vectors belong to which texts of a population. Texts that are equal share a number, and their vectors."""

    def __init__(self, texts: Population, catalog: Catalog) -> None:
        self.catalog = catalog
        said = [table for table in texts.tables if table.spec is CONVERSATION]
        rows = said[0].scan(["text_hash"], with_row_id=True)
        self.places, found = texts.locate(texts.tables.index(said[0]), rows["_rowid"])
        self.hashes, self.number_of_text = np.unique(rows["text_hash"].to_numpy()[found], return_inverse=True)
        self.number_of_vector = np.searchsorted(self.hashes, catalog.text_hash)
        self.number_of_vector[np.append(self.hashes, -1)[self.number_of_vector] != catalog.text_hash] = len(self.hashes)
        has_vector = np.bincount(self.number_of_vector, minlength=len(self.hashes) + 1) > 0
        self.embedded = np.zeros(len(texts), bool)
        self.embedded[self.places] = has_vector[self.number_of_text]
        self.coverage = Coverage(embedded=int(self.embedded.sum()), total=len(self.places))

    @classmethod
    def of(cls, context: Context, texts: Population) -> "Link":
        return _link(texts, Catalog.of(context, Model.configured(context).id))


_catalog, _link = cached()(Catalog), cached()(Link)


def closeness(context: Context, texts: Population, query: str, admitted: Mask, count: int) -> tuple[Floats, Integers]:
    """By how much each of the `count` nearest texts is nearer than all the rest, and which chunk of it is nearest."""
    link, encoded = Link.of(context, texts), Model.configured(context).encode(chunks(query)[:1], query=True)
    close, chunk = np.zeros(len(texts), np.float32), np.zeros(len(texts), np.int64)
    wanted = np.zeros(len(link.hashes) + 1, bool)
    wanted[link.number_of_text[admitted[link.places]]] = True
    if not query.strip() or not (allowed := wanted[link.number_of_vector]).any():
        return close, chunk
    indexes, cosines = link.catalog.compare(vectors.padded(encoded)[0], allowed, count + 1)
    nearest = np.argsort(-cosines, kind="stable")[: count + 1]
    floor = max(_UNRELATED, cosines[nearest[-1]] - 1e-4 if len(nearest) > count else 0)
    numbers, first = np.unique(link.number_of_vector[indexes[nearest]], return_index=True)
    margins, best_chunks = np.zeros(len(wanted), np.float32), np.zeros(len(wanted), np.int64)
    margins[numbers] = np.maximum(cosines[nearest[first]] - floor, 0)
    best_chunks[numbers] = link.catalog.chunk[indexes[nearest[first]]]
    close[link.places], chunk[link.places] = margins[link.number_of_text], best_chunks[link.number_of_text]
    return np.where(admitted, close, 0), chunk
