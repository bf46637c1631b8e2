"""One version of one Lance table."""

import copy
import re
import threading
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import pyarrow as pa
import pyarrow.compute as pc

from pond_core.errors import Conflict, DamagedFile, StorageError, VersionGone, WriteFailed
from pond_core.store import where as sql
from pond_core.store.cache import cached
from pond_core.store.durability import differs, recorded_checksums, sealing
from pond_core.store.engine import lance
from pond_core.store.location import Location
from pond_core.store.schema import SOURCES, STORAGE_VERSION, TOMBSTONES, IndexSpec, TableSpec
from pond_core.store.witness import Witness

T = TypeVar("T")

FILE_BYTES = 256 * 2**20

_MAX_LISTED = 256  # a longer IN list costs more to plan than one column costs to scan
_INDEXING_MIB = 512  # Lance's own limit is 2 GiB for each core
_BUCKET_READ_BYTES = 2**18  # reads that lie this close are one request
_ROWS_PER_INDEXER = 20_000
_PATCHED_ROWS = 1024
_DAMAGE_HINT = "if this persists, run `pond verify`"


class Connection:
    """Opens a store's tables, with one cache of indexes and metadata between them."""

    def __init__(self, location: Location, check_lease: Callable[[], None], witness: Witness) -> None:
        self.location = location
        self.check_lease = check_lease
        self.witness = witness
        self.written: set[str] = set()
        self.vetted: set[str] = set()
        """The tables that were found fit to write to under the present lease."""
        self.moved: dict[str, int] = {}
        self._opening = threading.Lock()
        self.reset()

    def reset(self) -> None:
        with self._opening:
            self._session = lance.Session(index_cache_size_bytes=128 * 2**20, metadata_cache_size_bytes=32 * 2**20)
            self.lasting: dict[Hashable, dict[Hashable, Any]] = {}
            self._open: dict[str, Table] = {}
            self._current_under: dict[str, object] = {}

    def uri(self, spec: TableSpec) -> str:
        return f"{self.location.uri}/tables/{spec.name}.lance"

    def table(self, spec: TableSpec, lease: object = None) -> "Table":
        """The table's latest version. Under one `lease` nobody else writes, so it is looked up only once."""
        known = self._open.get(spec.name)
        if known and lease and self._current_under.get(spec.name) is lease:
            return known
        with reading(spec, self.location):
            if known is None or (latest := known.dataset.latest_version) != known.version:
                if known and latest < known.version:  # a repair has rolled the table back
                    self._open.pop(spec.name, None)
                options, block = self.location.options or None, None if self.location.folder else _BUCKET_READ_BYTES
                opened = lance.dataset(self.uri(spec), storage_options=options, session=self._session, block_size=block)
                known = self.adopt(spec, opened)
        self._current_under[spec.name] = lease
        return known

    def adopt(self, spec: TableSpec, dataset: lance.LanceDataset) -> "Table":
        """Note a version that was opened or written. A slow reader never puts back an older one."""
        with self._opening:
            known = self._open.get(spec.name)
            if known is None or known.version < dataset.version:
                if known:
                    known.memo.clear()  # its values may refer to it, and would wait for the garbage collector
                known = self._open[spec.name] = Table(spec, dataset, self)
            return known

    def recent(self, spec: TableSpec) -> "Table":
        """The version that this process saw last, which costs no request."""
        return self._open.get(spec.name) or self.table(spec)

    def doubt(self, spec: TableSpec) -> None:
        self._current_under.pop(spec.name, None)

    def end_turn(self) -> None:
        """Before the lease is given up. If this fails, only the loss of the latest commits would go unnoticed."""
        moved, self.moved, self.vetted = self.moved, {}, set()
        if moved:
            with suppress(OSError):
                self.witness.note(moved)

    def create(self, spec: TableSpec) -> None:
        """Make the table unless it exists. Of the ways to do so, only this one has a single winner in a race."""
        with sealing(Path(self.uri(spec))) if self.location.folder else nullcontext(), suppress(OSError):
            empty = lance.LanceOperation.Overwrite(spec.schema, [])
            options = self.location.options or None
            lance.LanceDataset.commit(self.uri(spec), empty, read_version=0, max_retries=0, storage_options=options)
        if (made := self.table(spec)).version == 1 and made.dataset.data_storage_version != STORAGE_VERSION:
            made.overwrite([])
        self.moved[spec.name] = max(self.table(spec).version, self.witness.version(spec.name))
        present = self.table(spec).coverage()
        for index in spec.indexes:
            if index.required and index.name not in present:
                self.table(spec).build_index(index)


def fragment_state(fragment: lance.LanceFragment) -> Hashable:
    """Equal in all versions in which a fragment has the same rows. A change to some columns adds a file to it."""
    facts = fragment.metadata
    return facts.id, *(file.path for file in facts.files), facts.deletion_file and facts.deletion_file.path(facts.id)


class Table:
    """Reads see one fixed version; ask the store for the table again to see a write. Writers hold the store's lease."""

    def __init__(self, spec: TableSpec, dataset: lance.LanceDataset, connection: Connection) -> None:
        self.spec = spec
        self.dataset = dataset
        self.version: int = dataset.version
        self.memo: dict[object, Any] = {}
        """What `cached` functions have computed from this version."""
        self._connection = connection

    def scan(self, columns: Sequence[str] | None = None, where: str | None = None, **options: Any) -> pa.Table:
        """Rows in no particular order. `options` are those of Lance's scanner, such as `limit`."""
        with self.reading():
            return self.dataset.to_table(columns=None if columns is None else list(columns), filter=where, **options)

    def batches(
        self, columns: Sequence[str], where: "str | pc.Expression | None" = None, rows: int = 1024
    ) -> Iterator[pa.RecordBatch]:
        """Like `scan`, in bounded memory."""
        with self.reading():
            yield from self.dataset.to_batches(
                columns=list(columns), filter=where, batch_size=rows, batch_readahead=2, fragment_readahead=1
            )

    def count(self, where: str | None = None) -> int:
        with self.reading():
            return int(self.dataset.count_rows(where))

    def select(
        self, column: str, values: Collection[sql.Value], columns: Sequence[str], where: str | None = None
    ) -> pa.Table:
        """The rows whose `column` holds one of `values`, however many those are."""
        if not (values and self.row_files()):
            return self.take([], columns)
        if len(values) <= _MAX_LISTED:
            return self.scan(columns, sql.all_of(sql.is_in(column, values), where))
        return self.sift(column, values, columns, where)

    def sift(self, column: str, values: Collection[sql.Value], columns: Sequence[str], where: str | None) -> pa.Table:
        """Like `select`, but reads `column` only in the rows that pass `where`."""
        found = self.scan([column], where, with_row_id=True)
        wanted = pa.array(list(values), self.spec.schema.field(column).type)
        return self.take(found["_rowid"].filter(pc.is_in(found[column], wanted)).to_pylist(), columns)

    def take(self, row_ids: Sequence[int], columns: Sequence[str]) -> pa.Table:
        """Rows by the `_rowid` that a scan of this version gave."""
        if not row_ids:
            return _no_rows(self.spec).select(list(columns))
        with self.reading():
            return self.dataset._take_rows(list(row_ids), list(columns))

    def by_fragment(
        self, compute: Callable[[Any], T], room: int = 0, size: Callable[[T], int] = lambda _: 0
    ) -> Iterator[tuple[int, T]]:
        """Each fragment's number, which is the upper half of its row ids, with what `compute` makes of the fragment.

        As far as there is `room`, a value outlasts this version, so that a write does not cost the next reader all.
        """
        known, kept = self.lasting(compute), dict[Hashable, T]()
        with self.reading():
            for fragment in self.dataset.get_fragments():
                key = fragment_state(fragment)
                value = known[key] if key in known else compute(fragment)
                if (room := room - size(value)) >= 0:
                    kept[key] = value
                yield fragment.fragment_id, value
        self._connection.lasting[self.spec, compute] = kept

    def lasting(self, topic: Hashable) -> dict[Hashable, Any]:
        """Like `memo`, but shared by all versions of the table."""
        return self._connection.lasting.setdefault((self.spec, topic), {})

    def insert(self, rows: pa.Table) -> None:
        """Add the rows whose key is new. Keys must be unique within `rows`."""
        if not self._append_if_new(rows):
            self._merge(rows, update=False)

    def upsert(self, rows: pa.Table, condition: str | None = None) -> int:
        """Add or replace rows, replacing only where `condition` holds of `source` and `target`. Says how many."""
        return sum(self._merge(rows, update=True, condition=condition))

    def replace(self, rows: pa.Table) -> int:
        """Like `upsert`, but says how many of the rows were there already."""
        return 0 if self._append_if_new(rows) else self._merge(rows, update=True)[1]

    def overwrite(self, batches: Iterable[pa.RecordBatch]) -> None:
        """Replace all rows, the schema and the file format in one commit. The indexes go."""
        failures: list[Exception] = []

        def watched() -> Iterator[pa.RecordBatch]:
            try:
                yield from batches
            except StorageError as error:  # which Lance would pass off as its own failure to write
                failures.append(error)
                raise

        with self.writing() as dataset:
            rows = pa.RecordBatchReader.from_batches(self.spec.schema, watched())
            try:
                lance.write_dataset(
                    rows, dataset, mode="overwrite", data_storage_version=STORAGE_VERSION, max_bytes_per_file=FILE_BYTES
                )
            except OSError as error:
                raise (failures or [error])[0] from None
            dataset.checkout_latest()

    def remove(self, keys: pa.Table) -> None:
        if keys.num_rows:
            with self.writing() as dataset:
                dataset.merge_insert(self.spec.key).use_index(False).when_matched_delete().execute(keys)

    def patch(self, rows: pa.Table) -> None:
        """Change some columns of stored rows, given with their key. A merge would read every column of every row."""
        latest, key = self._connection.recent(self.spec), self.spec.key
        places = {each: place for place, each in enumerate(zip(*rows.select(key).to_pydict().values(), strict=True))}
        stored = latest.select(key[0], {each[0] for each in places}, ["_rowid", *key]).to_pydict().values()
        found = sorted((row[0], places[row[1:]]) for row in zip(*stored, strict=True) if row[1:] in places)
        if not found:
            return
        kept = [name for name in self.spec.schema.names if name not in rows.column_names]

        def changed() -> Iterator[pa.RecordBatch]:
            for start in range(0, len(found), _PATCHED_ROWS):
                row_ids, given = zip(*found[start : start + _PATCHED_ROWS], strict=True)
                old, new = latest.take(row_ids, kept), rows.take(list(given))
                columns = [(old if name in kept else new)[name] for name in self.spec.schema.names]
                yield from pa.table(columns, schema=self.spec.schema).to_batches()

        with self.writing() as dataset:
            change = _moved(latest.dataset, [row_id for row_id, _ in found], changed())
            dataset._ds = lance.LanceDataset.commit(dataset, change, read_version=latest.version)._ds

    def delete(self, where: str) -> None:
        """Hide rows. Their bytes stay in the table's files until it is purged."""
        if self.count(where):
            with self.writing() as dataset:
                dataset.delete(where)

    def coverage(self) -> dict[str, set[int]]:
        """The ids of the fragments that each index covers, by its name."""
        with self.reading():
            indexes = self.dataset.describe_indices()
        return {index.name: {f for segment in index.segments for f in segment.fragment_ids} for index in indexes}

    def build_index(self, index: IndexSpec) -> None:
        limits = {}
        if index.kind == "INVERTED":  # merging the workers' shares costs more than a small table gains from them
            limits = {"memory_limit": _INDEXING_MIB, "num_workers": 1 + self.count() // _ROWS_PER_INDEXER}
        with self.writing() as dataset:
            dataset.create_scalar_index(
                index.column, index.kind, name=index.name, replace=True, **limits, **index.options
            )

    @contextmanager
    def writing(self) -> Iterator[lance.LanceDataset]:
        """The latest version, to write through. What the block commits is durable when it ends."""
        connection, location = self._connection, self._connection.location
        connection.check_lease()
        before = connection.recent(self.spec)
        if self.spec.name not in connection.vetted:
            before.require_intact()
            connection.vetted.add(self.spec.name)
        connection.written.add(self.spec.name)
        try:
            with sealing(Path(self.dataset.uri)) if location.folder else nullcontext():
                dataset = copy.copy(before.dataset)  # Lance moves a handle that it writes through
                yield dataset
        except BaseException as error:
            connection.doubt(self.spec)
            if isinstance(error, OSError) and "commit conflict" in str(error):  # the lease has lapsed
                raise Conflict(f"another writer changed the table {self.spec.name} meanwhile; try again") from None
            if isinstance(error, OSError):
                raise WriteFailed(f"cannot write the table {self.spec.name}: {cause(error, location)}") from None
            raise
        after = connection.adopt(self.spec, dataset)
        connection.moved[self.spec.name] = after.version
        # The rows of a file that the commit has replaced live on, under a new checksum.
        if location.folder and before.mismatches(before.row_files().keys() - after.row_files().keys()):
            self.suspect()

    @property
    def folder(self) -> Path | None:
        return Path(self._connection.uri(self.spec)) if self._connection.location.folder else None

    @property
    def manifest(self) -> str:
        """Its name within the table's folder."""
        return manifest_name(self.version)

    def row_files(self) -> dict[str, int]:
        """The data and deletion files, by name within the table's folder, each with its fragment."""
        return _row_files(self)

    def index_folders(self) -> tuple[str, ...]:
        with self.reading():
            return tuple(f"_indices/{s.uuid}/" for index in self.dataset.describe_indices() for s in index.segments)

    def mismatches(self, names: Collection[str]) -> list[str]:
        """The files among these, or in these folders, that are missing or changed. A bucket has no checksums."""
        if not (names and (folder := self.folder)):
            return []
        with self.reading():
            sums, folders = recorded_checksums(folder), tuple(name for name in names if name.endswith("/"))
            files = [*(name for name in names if name not in folders), *(n for n in sums if n.startswith(folders))]
            return [name for name in files if differs(folder, name, sums)]

    def flaw(self) -> str | None:
        """What is wrong with this version itself, which the caller has just found to be the latest."""
        with self.reading():
            witnessed = self._connection.witness.version(self.spec.name)
            if witnessed > self.version and witnessed > self.dataset.latest_version:
                return f"its newest manifest, of version {witnessed}, is lost"
        return "its newest manifest does not match its checksum" if self.mismatches([self.manifest]) else None

    def require_intact(self) -> None:
        """A commit would hide damage to the manifest, or to the heads or tombstones that it went by."""
        flaw = self.flaw()
        if not flaw and self.spec in (SOURCES, TOMBSTONES) and (bad := self.mismatches(self.row_files())):
            flaw = f"{bad[0]} is missing or does not match its checksum"
        if flaw:
            raise DamagedFile(f"the table {self.spec.name} is damaged: {flaw}; run `pond verify --repair`")

    def suspect(self) -> None:
        self._connection.witness.suspect(self.spec.name)

    def salvaging_select(self, column: str, values: Collection[str] | None, columns: Sequence[str]) -> list[Any]:
        """Like `select`, as Python rows, but a fragment that cannot be read costs only its own."""
        try:
            with self.reading():
                found = self.scan(columns) if values is None else self.select(column, values, columns)
                return list(found.to_pylist())
        except StorageError:
            if not self.folder or self.dataset.latest_version != self.version:
                raise
        rows, wanted = [], None if values is None else pc.field(column).isin(list(values))
        for fragment in self.dataset.get_fragments():
            with suppress(StorageError), self.reading():
                rows += fragment.to_table(columns=list(columns), filter=wanted).to_pylist()
        return rows

    def reading(self) -> AbstractContextManager[None]:
        return reading(self.spec, self._connection.location)

    def _append_if_new(self, rows: pa.Table) -> bool:
        """A merge would read every key of the table, and note those that it adds in 66 KB, however few they are."""
        if not rows.num_rows:
            return True
        if self._may_hold(rows):
            return False
        with self.writing() as dataset:
            dataset.insert(self._as_stored(rows), max_bytes_per_file=FILE_BYTES)
            if is_overtaken := dataset.version != self.version + 1:  # the lease has lapsed, and only a merge is safe
                earlier = _fragment_ids(dataset.checkout_version(dataset.version - 1))
                dataset.delete(sql.any_of(*(f"_rowid >> 32 = {own}" for own in _fragment_ids(dataset) - earlier)))
        return not is_overtaken

    def _may_hold(self, rows: pa.Table) -> bool:
        """Whether a stored row begins its key as one of these does."""
        first, *rest = names = self.spec.key[:2]
        few = (sql.is_in(name, rows[name].to_pylist()) for name in rest if rows.num_rows <= _MAX_LISTED)
        found = self.select(first, rows[first].unique().to_pylist(), names, sql.all_of(*few))
        return bool(found.num_rows and found.join(rows.select(names), names, join_type="left semi").num_rows)

    def _as_stored(self, rows: pa.Table) -> pa.Table:
        schema = pa.schema([field for field in self.spec.schema if field.name in rows.column_names])
        return pa.table([rows[name] for name in schema.names], schema=schema)

    def _merge(self, rows: pa.Table, *, update: bool, condition: str | None = None) -> tuple[int, int]:
        if not rows.num_rows:
            return 0, 0
        with self.writing() as dataset:
            # For many keys, a join on the key columns beats probing an index once for each.
            merge = dataset.merge_insert(self.spec.key).use_index(False).when_not_matched_insert_all()
            merge = merge.when_matched_update_all(condition) if update else merge
            change, done = merge.execute_uncommitted(self._as_stored(rows))
            if not done["num_inserted_rows"]:  # or the note of the keys that it adds would take 66 KB
                change.operation.inserted_rows_filter = None
            dataset._ds = lance.LanceDataset.commit(dataset, change)._ds  # as its own writes move a handle
        return int(done["num_inserted_rows"]), int(done["num_updated_rows"])


@cache
def _no_rows(spec: TableSpec) -> pa.Table:
    return spec.schema.append(pa.field("_rowid", pa.uint64())).empty_table()


def _moved(dataset: lance.LanceDataset, row_ids: Sequence[int], rows: Iterator[pa.RecordBatch]) -> Any:
    """The operation that puts `rows`, in new fragments, in the place of those with the ascending `row_ids`."""
    reader = pa.RecordBatchReader.from_batches(dataset.schema, rows)
    new = lance.fragment.write_fragments(reader, dataset, max_bytes_per_file=FILE_BYTES)
    left = {
        number: dataset.get_fragment(number).delete_rows(row_id & 0xFFFFFFFF for row_id in own)
        for number, own in groupby(row_ids, lambda row_id: row_id >> 32)
    }
    return lance.LanceOperation.Update(
        removed_fragment_ids=[number for number, fragment in left.items() if fragment is None],
        updated_fragments=[fragment for fragment in left.values() if fragment],
        new_fragments=new,
        update_mode="rewrite_rows",
    )


def _fragment_ids(dataset: lance.LanceDataset) -> set[int]:
    return {fragment.fragment_id for fragment in dataset.get_fragments()}


def manifest_name(version: int) -> str:
    return f"_versions/{2**64 - 1 - version}.manifest"


@cached()
def _row_files(table: Table) -> dict[str, int]:
    found: dict[str, int] = {}
    with table.reading():
        for fragment in (each.metadata for each in table.dataset.get_fragments()):
            found |= {f"data/{file.path}": fragment.id for file in fragment.files}
            found |= {fragment.deletion_file.path(fragment.id): fragment.id} if fragment.deletion_file else {}
    return found


@contextmanager
def reading(spec: TableSpec, location: Location | None = None) -> Iterator[None]:
    """Turn Lance's failures into `StorageError`."""
    try:
        yield
    except BaseException as error:
        if not isinstance(error, OSError | ValueError | RuntimeError) and type(error).__name__ != "PanicException":
            raise
        failure = VersionGone if "not found" in str(error).lower() else StorageError
        raise failure(f"cannot read the table {spec.name}: {cause(error, location)}; {_DAMAGE_HINT}") from None


def cause(error: BaseException, location: Location | None = None) -> str:
    """Lance's message on one line, without the places in its own source."""
    message = re.sub(r",? (location: )?\S+\.rs:\d+:\d+", "", " ".join(str(error).split()))
    return (location.without_secrets(message) if location else message)[:500]
