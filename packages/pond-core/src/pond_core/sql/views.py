"""The three views, as datasets that DataFusion scans.

DataFusion is handed only public columns of visible rows, so no plan, metric or error message can hold anything else.
Lance's own table provider cannot promise that: it evaluates the caller's filter and the scope's in any order.
"""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
from attrs import frozen

from pond_core.context import Context
from pond_core.model.json import dump_json
from pond_core.sql.columns import COLUMNS
from pond_core.store.rows import VARIANT_COLUMNS, variant_data
from pond_core.store.schema import MESSAGES, PARTS, SESSIONS
from pond_core.store.search_schema import CONVERSATION, VECTOR_TABLES
from pond_core.store.spec import TableSpec
from pond_core.store.streams import stream

Guard: TypeAlias = Callable[[Iterator[pa.RecordBatch]], Iterator[pa.RecordBatch]]

_KEY = ("session_id", "message_id")
_MOST_LOOKED_UP = 2000  # for more ids than this, a scan beats the index


@frozen
class _Derived:
    """A column that is computed from stored ones, and only when a query names it."""

    needs: tuple[str, ...]
    compute: Callable[[pa.RecordBatch], pa.Array]
    type: pa.DataType = pa.string()  # noqa: RUF009


def _variants(batch: pa.RecordBatch) -> pa.Array:
    rows = batch.select(VARIANT_COLUMNS).to_pylist()
    return pa.array([dump_json(variant_data(row)) for row in rows], pa.string())


_OPTIONS = {"options": _Derived(("options",), lambda batch: batch["options"].fill_null("{}"))}


class Views:
    """The views for one query. `guard` wraps every scan, to see failures before DataFusion turns them into text."""

    def __init__(self, context: Context, guard: Guard) -> None:
        self._context = context
        self._guard = guard
        self._scope = _scope(context)

    def all(self) -> dict[str, "View"]:
        variants = {"variant_data": _Derived(VARIANT_COLUMNS, _variants)}
        return {
            "sessions": self._view(SESSIONS, {}),
            "messages": self._view(MESSAGES, self._embedding_model()),
            "parts": self._view(PARTS, variants),
        }

    def scored(self, hits: pa.Table) -> "View":
        """The messages among `hits`, each with its `_score`."""
        keys, scores = _keys(hits).combine_chunks(), hits["_score"].combine_chunks().cast(pa.float32())
        score = _Derived(_KEY, lambda batch: scores.take(pc.index_in(_keys(batch), keys)), pa.float32())
        column = "message_id" if len(hits) <= _MOST_LOOKED_UP else "session_id"
        near = _among(column, hits[column].unique())
        return self._view(MESSAGES, self._embedding_model() | {"_score": score}, near, only_with="_score")

    def _embedding_model(self) -> dict[str, _Derived]:
        def compute(batch: pa.RecordBatch) -> pa.Array:
            keys, models = self._embedded
            return models.take(pc.index_in(_keys(batch), keys))

        return {"embedding_model": _Derived(_KEY, compute)}

    @cached_property
    def _embedded(self) -> tuple[pa.Array, pa.Array]:
        """The keys of the messages that have a vector, and the model of each."""
        store = self._context.store
        vectors = pa.concat_tables(
            store.table(spec).scan(["text_hash", "model"], "chunk = 0") for spec in VECTOR_TABLES
        )
        if not len(vectors):
            return pa.array([], pa.string()), pa.array([], pa.string())
        said = store.table(CONVERSATION).scan([*_KEY, "text_hash"], self._context.visible()).join(vectors, "text_hash")
        return _keys(said).combine_chunks(), said["model"].combine_chunks()

    def _view(
        self, spec: TableSpec, derived: Mapping[str, _Derived], near: pc.Expression = None, only_with: str | None = None
    ) -> "View":
        derived = {**_OPTIONS, **derived}
        names = dict.fromkeys((*COLUMNS[spec.name], *derived))
        schema = pa.schema((name, (derived.get(name) or spec.schema.field(name)).type) for name in names)
        table = self._context.store.table(spec)  # one version for the whole query

        def read(columns: Sequence[str], condition: pc.Expression | None) -> Iterator[pa.RecordBatch]:
            # Lance cannot filter on a derived column, so a filter that names one is applied to the finished rows.
            named = [name for name in names if condition is not None and name in str(condition)]
            late = any(name in derived for name in named)
            wanted = dict.fromkeys((*columns, *(named if late else ()), *filter(None, [only_with])))
            stored = dict.fromkeys(need for name in wanted for need in getattr(derived.get(name), "needs", [name]))
            for batch in stream(table, list(stored), _all_of(self._scope, near, None if late else condition)):
                if only_with:
                    batch = batch.filter(derived[only_with].compute(batch).is_valid())
                if not batch.num_rows:
                    continue
                if wanted:
                    arrays = [derived[name].compute(batch) if name in derived else batch[name] for name in wanted]
                    batch = pa.record_batch(arrays, schema=pa.schema(map(schema.field, wanted)))
                for kept in pa.table(batch).filter(condition).to_batches() if late else [batch]:
                    yield kept.select(columns).replace_schema_metadata()

        return View(schema, lambda columns, condition: self._guard(read(columns, condition)))


class View(pyarrow.dataset.Dataset):  # type: ignore[misc]
    """As much of an Arrow dataset, and of its one fragment, as DataFusion uses."""

    def __init__(self, schema: pa.Schema, read: Callable[[Sequence[str], Any], Iterator[pa.RecordBatch]]) -> None:
        self._schema = schema
        self._read = read

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    def get_fragments(self, filter: Any = None) -> list["View"]:
        return [self]

    def scanner(self, schema: Any = None, columns: Sequence[str] | None = None, filter: Any = None, **_: Any) -> Any:
        chosen = self._schema.names if columns is None else list(columns)
        return _Scanner(pa.schema(map(self._schema.field, chosen)), lambda: self._read(chosen, filter))


@frozen
class _Scanner:
    projected_schema: pa.Schema
    to_batches: Callable[[], Iterator[pa.RecordBatch]]


def _scope(context: Context) -> pc.Expression | None:
    """The caller's scope as an expression. It judges project and agent apart, so those of its sessions spell it out."""
    if (visible := context.visible()) is None:
        return None
    labels = context.store.table(SESSIONS).scan(["project", "source_agent"], visible)
    return _all_of(*(_among(name, labels[name].unique()) for name in labels.column_names))


def _among(column: str, values: pa.Array) -> pc.Expression:
    known = pc.field(column).isin(values.drop_null()) if len(values) > values.null_count else pc.scalar(False)
    return known | pc.field(column).is_null() if values.null_count else known


def _all_of(*conditions: pc.Expression | None) -> pc.Expression | None:
    given = [condition for condition in conditions if condition is not None]
    return reduce(operator.and_, given) if given else None


def _keys(rows: pa.Table | pa.RecordBatch) -> Any:
    length = pc.utf8_length(rows["session_id"]).cast(pa.string())  # no separator is safe in ids that callers choose
    return pc.binary_join_element_wise(length, rows["session_id"], rows["message_id"], ":")
