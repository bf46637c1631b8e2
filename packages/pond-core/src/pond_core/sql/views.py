"""The three views: public columns, some of them computed only when a query names them, over scans of visible rows.

A masked caller's views lie over masked columns, so no function, filter or error of a query meets a credential.
"""

from collections.abc import Callable, Collection, Mapping
from functools import cached_property, partial
from typing import Any

import datafusion
import pyarrow as pa
from datafusion import Expr, col, lit

from pond_core.context import Context
from pond_core.model.json import dump_json
from pond_core.operations.sql_schema import COLUMNS
from pond_core.reading.masked_columns import masked_documents, masked_part_texts, masked_texts
from pond_core.reading.masked_records import masked_title
from pond_core.sql.scans import Noting, Scan, all_of, among, scope_expression
from pond_core.store.rows import VARIANT_COLUMNS, variant_data
from pond_core.store.schema import CONVERSATION, MESSAGES, PARTS, SESSIONS, TIME, VECTOR_TABLES, TableSpec

_KEY = ("session_id", "message_id")
_NEVER_MASKED = {
    *(*_KEY, "id", "parent_id", "parent_session_id", "parent_message_id"),
    *("role", "type", "provenance", "relation"),  # Pond's own words
}
_LABELS = ("project", "source_agent", "tool_name", "model")
_MOST_LOOKED_UP = 2000  # for more ids than this, a scan beats the index


class Views:
    """The views for one query, which has these `words`. Python code that the engine calls back runs inside `noting`."""

    def __init__(self, context: Context, noting: Noting, zone: str, words: Collection[str]) -> None:
        self._zone = zone
        self._words = words
        self._context = context
        self._noting = noting
        self._scope = scope_expression(context)
        self._planner = datafusion.SessionContext()
        # One version of each for the whole query, opened against the order of writing: no row lacks what it holds.
        self._tables = {spec: context.store.table(spec) for spec in (SESSIONS, MESSAGES, PARTS)}

    def all(self) -> dict[str, datafusion.DataFrame]:
        variants = self._computed("variant_data", PARTS, VARIANT_COLUMNS, _variants, pa.string())
        return {
            "sessions": self._view(SESSIONS, {}),
            "messages": self._view(MESSAGES, self._embedding_model()),
            "parts": self._view(PARTS, variants),
        }

    def scored(self, hits: pa.Table) -> datafusion.DataFrame:
        """The messages among `hits`, each with its `_score`."""
        scores = _by_key(hits, hits["_score"].cast(pa.float32()))
        computed = self._embedding_model() | self._computed("_score", MESSAGES, _KEY, scores, pa.float32())
        column = "message_id" if len(hits) <= _MOST_LOOKED_UP else "session_id"
        return self._view(MESSAGES, computed, among(column, hits[column].unique())).filter(col("_score").is_not_null())

    def _view(self, spec: TableSpec, computed: Mapping[str, Expr], near: Any = None) -> datafusion.DataFrame:
        scan = Scan(self._tables[spec], all_of(self._scope, near), self._noting)
        computed = {"options": datafusion.functions.coalesce(col("options"), lit("{}").cast(pa.string())), **computed}
        names = dict.fromkeys((*COLUMNS[spec.name], *computed))
        rows = self._planner.read_table(scan)
        rows = rows.select(*(self._shown(spec, field).alias(field.name) for field in spec.schema))
        return rows.select(*(computed.get(name, col(name)).alias(name) for name in names))

    def _shown(self, spec: TableSpec, field: pa.Field) -> Expr:
        """A stored column as the caller may see it. The engine hands a filter to the scan only if that is as stored."""
        name = field.name
        if field.type == TIME:
            return col(name).cast(pa.timestamp(TIME.unit, self._zone))
        if not self._context.masked or field.type != pa.string() or name in _NEVER_MASKED:
            return col(name)
        if name in _LABELS and name in self._words and self._has_nothing_to_mask(spec, name):
            return col(name)
        titles = partial(masked_texts, mask=partial(masked_title, self._context))
        masks: dict[str, Callable[..., pa.Array]] = {
            "text": masked_part_texts,
            "data": masked_documents,
            "options": masked_documents,
            "title": titles,
            "preview": titles,
        }
        needs, masked = ("text", "data") if name == "text" else (name,), f"masked_{name}"
        return self._computed(masked, spec, needs, masks.get(name, masked_texts), pa.string())[masked]

    def _has_nothing_to_mask(self, spec: TableSpec, label: str) -> bool:
        table, visible = self._tables[spec], self._context.visible()
        if (key := f"nothing to mask in {label} where {visible}") not in table.memo:
            values = table.scan([label], visible)[label].unique()
            table.memo[key] = masked_texts(values).equals(values)
        return bool(table.memo[key])

    def _computed(
        self, name: str, spec: TableSpec, needs: tuple[str, ...], compute: Callable[..., pa.Array], kind: pa.DataType
    ) -> dict[str, Expr]:
        types = [spec.schema.field(need).type for need in needs]
        return {name: datafusion.udf(self._noting()(compute), types, kind, "stable", name)(*map(col, needs))}

    def _embedding_model(self) -> dict[str, Expr]:
        return self._computed("embedding_model", MESSAGES, _KEY, lambda *key: self._models(*key), pa.string())

    @cached_property
    def _models(self) -> Callable[..., pa.Array]:
        store = self._context.store
        vectors = [store.table(spec).scan(["text_hash", "model"], "chunk = 0") for spec in VECTOR_TABLES]
        wanted = self._context.visible() if any(vectors) else "false"
        texts = store.table(CONVERSATION).scan([*_KEY, "text_hash"], wanted)
        embedded = texts.join(pa.concat_tables(vectors), "text_hash", join_type="inner")
        return _by_key(embedded, embedded["model"])


def _variants(*columns: pa.Array) -> pa.Array:
    rows = pa.record_batch(list(columns), names=VARIANT_COLUMNS).to_pylist()
    return pa.array([dump_json(variant_data(row)) for row in rows], pa.string())


def _by_key(messages: pa.Table, values: pa.ChunkedArray) -> Callable[..., pa.Array]:
    """A function from the key columns of any messages to their values, which are null for messages not given here."""
    places = {key: place for place, key in enumerate(zip(*(messages[name].to_pylist() for name in _KEY), strict=True))}
    known = values.combine_chunks()

    def look_up(*key: pa.Array) -> pa.Array:
        wanted = zip(*(column.to_pylist() for column in key), strict=True)
        return known.take(pa.array(list(map(places.get, wanted)), pa.int64()))

    return look_up
