"""A table as a dataset that DataFusion can scan, with the caller's scope built in.

DataFusion is handed visible rows only, so no result, metric or error message can tell of any other. Lance's own table
provider cannot promise that: it evaluates the caller's filter and the scope's in any order, and a failed cast quotes
its value.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.dataset
from attrs import frozen

from pond_core.context import Context
from pond_core.store.schema import SESSIONS
from pond_core.store.table import Table, stream

Noting: TypeAlias = Callable[[], Any]
"""Gives a context manager, also usable as a decorator, that sees failures before DataFusion turns them into text."""


class Scan(pyarrow.dataset.Dataset):  # type: ignore[misc]
    """As much of an Arrow dataset, and of its one fragment, as DataFusion uses. Only plain comparisons are pushed."""

    def __init__(self, table: Table, visible: pc.Expression | None, noting: Noting) -> None:
        self._table = table
        self._visible = visible
        self._noting = noting

    @property
    def schema(self) -> pa.Schema:
        return pa.schema((field.name, field.type) for field in self._table.spec.schema)

    def get_fragments(self, filter: Any = None) -> list["Scan"]:
        return [self]

    def scanner(self, schema: Any = None, columns: Sequence[str] | None = None, filter: Any = None, **_: Any) -> Any:
        names = self.schema.names if columns is None else list(columns)
        projected = pa.schema(map(self.schema.field, names))

        def batches() -> Iterator[pa.RecordBatch]:
            with self._noting():
                for batch in stream(self._table, names, all_of(self._visible, filter)):
                    yield pa.record_batch(batch.columns, schema=projected) if names else batch.select([])

        return _Scanner(projected, batches)


@frozen
class _Scanner:
    projected_schema: pa.Schema
    to_batches: Callable[[], Iterator[pa.RecordBatch]]


def scope_expression(context: Context) -> pc.Expression | None:
    """A scope judges project and agent apart, so the projects and the agents of its sessions spell it out."""
    if (visible := context.visible()) is None:
        return None
    labels = context.store.table(SESSIONS).scan(["project", "source_agent"], visible)
    return all_of(*(among(name, labels[name].unique()) for name in labels.column_names))


def among(column: str, values: pa.Array) -> pc.Expression:
    known = pc.field(column).isin(values.drop_null()) if len(values) > values.null_count else pc.scalar(False)
    return known | pc.field(column).is_null() if values.null_count else known


def all_of(*conditions: pc.Expression | None) -> pc.Expression | None:
    given = [condition for condition in conditions if condition is not None]
    return reduce(operator.and_, given) if given else None
