"""One version of one Lance table."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import lance
import pyarrow as pa
import pyarrow.compute as pc

from pond_core.errors import StorageError, WriteFailed
from pond_core.store import where as sql
from pond_core.store.files import sealing
from pond_core.store.location import Location
from pond_core.store.spec import IndexSpec, TableSpec

_MAX_LISTED = 256  # a longer IN list costs more to plan than one column costs to scan
_DAMAGE_HINT = "if this persists, run `pond verify`"


class Connection:
    """Opens a store's tables, with one cache of indexes and metadata between them."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._session = lance.Session(index_cache_size_bytes=256 * 2**20, metadata_cache_size_bytes=32 * 2**20)
        self._open: dict[str, Table] = {}

    def uri(self, spec: TableSpec) -> str:
        return f"{self._location.uri}/tables/{spec.name}.lance"

    def table(self, spec: TableSpec) -> "Table":
        """The table's latest version."""
        with reading(spec):
            known = self._open.get(spec.name)
            if known is None or known.dataset.latest_version != known.version:
                options = self._location.options or None
                dataset = lance.dataset(self.uri(spec), storage_options=options, session=self._session)
                known = self._open[spec.name] = Table(spec, dataset, self._location.folder is not None)
            return known

    def create(self, spec: TableSpec) -> None:
        """Make the table unless it exists. Of the ways to do so, only this one has a single winner in a race."""
        with sealing(Path(self.uri(spec))) if self._location.folder else nullcontext(), suppress(OSError):
            empty = lance.LanceOperation.Overwrite(spec.schema, [])
            options = self._location.options or None
            lance.LanceDataset.commit(self.uri(spec), empty, read_version=0, max_retries=0, storage_options=options)
        present = self.table(spec).index_names()
        for index in spec.indexes:
            if index.required and index.name not in present:
                self.table(spec).build_index(index)


class Table:
    """Reads see one fixed version; ask the store for the table again to see a write. Writers hold the store's lease."""

    def __init__(self, spec: TableSpec, dataset: lance.LanceDataset, local: bool) -> None:
        self.spec = spec
        self.dataset = dataset
        self.version: int = dataset.version
        self.memo: dict[str, Any] = {}
        """For values computed from this version alone."""
        self._local = local

    def scan(self, columns: Sequence[str] | None = None, where: str | None = None, **options: Any) -> pa.Table:
        """Rows in no particular order. `options` are those of Lance's scanner, such as `limit`."""
        with reading(self.spec):
            return self.dataset.to_table(columns=None if columns is None else list(columns), filter=where, **options)

    def batches(self, columns: Sequence[str], where: str | None = None, rows: int = 1024) -> Iterator[pa.RecordBatch]:
        """Like `scan`, in bounded memory."""
        with reading(self.spec):
            yield from self.dataset.to_batches(
                columns=list(columns), filter=where, batch_size=rows, batch_readahead=2, fragment_readahead=1
            )

    def count(self, where: str | None = None) -> int:
        with reading(self.spec):
            return int(self.dataset.count_rows(where))

    def select(
        self, column: str, values: Collection[sql.Value], columns: Sequence[str], where: str | None = None
    ) -> pa.Table:
        """The rows whose `column` holds one of `values`, however many those are."""
        if values and len(values) <= _MAX_LISTED:
            return self.scan(columns, sql.all_of(sql.is_in(column, values), where))
        if values:
            found = self.scan([column], where, with_row_id=True)
            wanted = pa.array(list(values), self.spec.schema.field(column).type)
            if len(ids := found["_rowid"].filter(pc.is_in(found[column], wanted))):
                return self.take(ids.to_pylist(), columns)
        return self.spec.schema.empty_table().select(list(columns))

    def take(self, row_ids: Sequence[int], columns: Sequence[str]) -> pa.Table:
        """Rows by the `_rowid` that a scan of this version gave."""
        with reading(self.spec):
            return self.dataset._take_rows(list(row_ids), list(columns))

    def insert(self, rows: pa.Table) -> None:
        """Add the rows whose key is new. Keys must be unique within `rows`."""
        self._merge(rows, insert=True, update=False)

    def upsert(self, rows: pa.Table, condition: str | None = None) -> int:
        """Add or replace rows, replacing only where `condition` holds of `source` and `target`. Says how many."""
        return self._merge(rows, insert=True, update=True, condition=condition)

    def patch(self, rows: pa.Table) -> None:
        """Change some columns of stored rows, given with their key."""
        self._merge(rows, insert=False, update=True)

    def update(self, values: Mapping[str, sql.Value], where: str) -> None:
        with self.writing() as dataset:
            dataset.update({column: sql.literal(value) for column, value in values.items()}, where)

    def delete(self, where: str) -> None:
        """Hide rows. Their bytes stay in the table's files until it is purged."""
        if self.count(where):
            with self.writing() as dataset:
                dataset.delete(where)

    def index_names(self) -> set[str]:
        with reading(self.spec):
            return {index.name for index in self.dataset.describe_indices()}

    def build_index(self, index: IndexSpec) -> None:
        with self.writing() as dataset:
            dataset.create_scalar_index(index.column, index.kind, name=index.name, replace=True, **index.options)

    @contextmanager
    def writing(self) -> Iterator[lance.LanceDataset]:
        """The latest version, to write through. What the block commits is durable when it ends."""
        try:
            with sealing(Path(self.dataset.uri)) if self._local else nullcontext():
                dataset = self.dataset.checkout_version(self.version)  # a copy: Lance moves a handle that it writes to
                dataset.checkout_latest()
                yield dataset
        except OSError as error:
            raise WriteFailed(f"cannot write the table {self.spec.name}: {cause(error)}") from error

    def _merge(self, rows: pa.Table, *, insert: bool, update: bool, condition: str | None = None) -> int:
        if not rows.num_rows:
            return 0
        schema = pa.schema([field for field in self.spec.schema if field.name in rows.column_names])
        with self.writing() as dataset:
            # For many keys, a join on the key columns beats probing an index once for each.
            merge = dataset.merge_insert(self.spec.key).use_index(False)
            merge = merge.when_not_matched_insert_all() if insert else merge
            merge = merge.when_matched_update_all(condition) if update else merge
            done = merge.execute(pa.table([rows[name] for name in schema.names], schema=schema))
        return int(done["num_inserted_rows"] + done["num_updated_rows"])


@contextmanager
def reading(spec: TableSpec) -> Iterator[None]:
    """Turn Lance's failures into `StorageError`."""
    try:
        yield
    except (OSError, ValueError, RuntimeError) as error:
        stale = "not found" in str(error).lower()
        raise StorageError(f"cannot read the table {spec.name}: {cause(error)}; {_DAMAGE_HINT}", stale=stale) from error


def cause(error: BaseException) -> str:
    """Lance's message on one line, without the places in its own source."""
    return re.sub(r",? (location: )?\S+\.rs:\d+:\d+", "", " ".join(str(error).split()))[:500]
