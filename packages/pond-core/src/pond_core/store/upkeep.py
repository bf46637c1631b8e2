"""Keeping tables quick and small: merging fragments, folding new rows into indexes, dropping old versions.

Rows that no index covers are still found, by a scan, so each step waits until it is worth its cost. Fragments are
merged before they are indexed where possible, because merging indexed ones rewrites the index.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

from attrs import astuple, define

from pond_core.errors import DamagedFile
from pond_core.store.cache import cached
from pond_core.store.durability import prune_checksums
from pond_core.store.schema import ACTIVITY, ALL_TABLES, IndexSpec, TableSpec
from pond_core.store.store import Store
from pond_core.store.table import Table, reading

_SMALL_FRAGMENT_BYTES = 4 * 2**20
_MAX_LOOSE_FRAGMENTS = 12
_MAX_SMALL_FRAGMENTS = 64
_MAX_UNINDEXED_ROWS = {"INVERTED": 64}  # an unindexed row is tokenized on every search
_MANY_ROWS = 4000
_MAX_LATER_SEGMENTS = 3
_MAX_VERSIONS = 8
_BURST_VERSIONS, _BURST_SHARE = 48, 1 / 8
_OUTWEIGHS = 2


@define
class Upkeep:
    fragments_merged: int = 0
    rows_indexed: int = 0
    bytes_freed: int = 0


def keep_up(
    store: Store,
    retention: timedelta,
    *,
    thorough: bool = False,
    everywhere: bool = True,
    progress: Callable[[str, int, int], None] | None = None,
) -> Upkeep:
    """Do what is due, or with `thorough` all there is to do. Versions younger than `retention` stay.

    Unless told to look `everywhere`, only the tables that this process has written are opened.
    """
    connection = store.connection
    specs = [
        spec
        for spec in ALL_TABLES
        if thorough or ((everywhere or spec.name in connection.written) and _is_due(connection.recent(spec), retention))
    ]
    if not specs:
        return Upkeep()
    # Each build ends on one core, so the tables are done side by side, the one with the largest index first.
    specs.sort(key=lambda spec: spec is not ACTIVITY)
    with store.lease(), ThreadPoolExecutor(4, "pond-upkeep") as pool:
        if progress and any(rows > _MANY_ROWS for spec in specs for rows in unindexed_rows(store.table(spec)).values()):
            progress("Indexing", 0, 0)
        done = list(pool.map(lambda spec: _keep_up_table(store, spec, retention, thorough), specs))
    return Upkeep(*map(sum, zip(*map(astuple, done), strict=True)))


def _keep_up_table(store: Store, spec: TableSpec, retention: timedelta, thorough: bool) -> Upkeep:
    due = _due_indexes(store.table(spec), thorough)
    chosen = _to_merge(store.table(spec), thorough=thorough, folding=bool(due))
    if (chosen or due) and _would_copy_damage(store.table(spec), chosen, every_index=thorough):
        store.table(spec).suspect()
        return Upkeep()
    merged = _compact(store.table(spec), chosen)
    for index, rows in due:
        _fold(store.table(spec), index, rows, thorough)
    return Upkeep(merged, max((rows for _, rows in due), default=0), _clean(store, spec, retention))


def unindexed_rows(table: Table) -> dict[str, int]:
    """By index name."""
    covered, rows = table.coverage(), _rows_by_fragment(table)
    return {
        index.name: sum(count for fragment, count in rows.items() if fragment not in covered.get(index.name, ()))
        for index in table.spec.indexes
    }


def _rows_by_fragment(table: Table) -> dict[int, int]:
    return {fragment.fragment_id: fragment.metadata.num_rows for fragment in table.dataset.get_fragments()}


def _is_due(table: Table, retention: timedelta) -> bool:
    return _is_untidy(table) or _age(table, _MAX_VERSIONS) > retention


@cached()
def _is_untidy(table: Table) -> bool:
    return bool(_due_indexes(table, False) or _to_merge(table, thorough=False, folding=False))


def _due_indexes(table: Table, thorough: bool) -> list[tuple[IndexSpec, int]]:
    unindexed, due = unindexed_rows(table), []
    for index in table.spec.indexes:
        limit = _MAX_UNINDEXED_ROWS.get(index.kind, _MANY_ROWS)
        rows = unindexed[index.name]
        # Ranking takes its word statistics from the indexed rows, so a small table is always indexed.
        if rows and (thorough or rows >= limit or (index.required and rows * 10 >= table.count())):
            due.append((index, rows))
    return due


def _to_merge(table: Table, *, thorough: bool, folding: bool) -> set[int]:
    fragments = table.dataset.get_fragments()
    if thorough:
        return {fragment.fragment_id for fragment in fragments}
    sizes = {each.fragment_id: sum(file.file_size_bytes or 0 for file in each.data_files()) for each in fragments}
    small = {number for number, size in sizes.items() if size < _SMALL_FRAGMENT_BYTES}
    if len(small) > _MAX_SMALL_FRAGMENTS:
        # To move a single row that the bulk of an index covers would rewrite all of that.
        later = small.difference(*(index.segments[0].fragment_ids for index in table.dataset.describe_indices()))
        return later if 2 * len(later) > _MAX_SMALL_FRAGMENTS else small
    loose = small.difference(*table.coverage().values())
    if folding:  # to merge the large batches of a first sync would leave a second copy of them for a while
        loose &= {fragment.fragment_id for fragment in fragments if fragment.physical_rows < _MANY_ROWS // 4}
    # What an earlier merge made is not written again for the sake of a few more rows.
    for number in sorted(loose, key=sizes.__getitem__, reverse=True):
        if sizes[number] <= _OUTWEIGHS * sum(sizes[other] for other in loose - {number}):
            break
        loose.remove(number)
    # Only neighbours merge, so fragments that lie alone between large ones do not count.
    ids = [fragment.fragment_id for fragment in fragments]
    neighbours = sum(a in loose and b in loose for a, b in pairwise(ids))
    return loose if neighbours >= (1 if folding else _MAX_LOOSE_FRAGMENTS) else set()


def _would_copy_damage(table: Table, fragments: set[int], *, every_index: bool) -> bool:
    """A merge gives what it read a new checksum. It reads the bulk of an index only if it moves rows that it covers."""
    names = [name for name, fragment in table.row_files().items() if fragment in fragments]
    for index in table.dataset.describe_indices():
        for place, segment in enumerate(index.segments):
            if place or every_index or fragments.intersection(segment.fragment_ids):
                names.append(f"_indices/{segment.uuid}/")
    return bool(table.mismatches(names))


def _compact(table: Table, chosen: set[int]) -> int:
    if not chosen:
        return 0
    with table.writing() as dataset:
        others = [fragment.fragment_id for fragment in dataset.get_fragments() if fragment.fragment_id not in chosen]
        metrics = dataset.optimize.compact_files(
            excluded_fragment_ids=others, max_bytes_per_file=256 * 2**20, batch_size=1024
        )
    return int(metrics.fragments_removed)


def _fold(table: Table, index: IndexSpec, rows: int, thorough: bool) -> None:
    segments = [found.segments for found in table.dataset.describe_indices() if found.name == index.name]
    if not segments or rows * 2 >= table.count():
        table.build_index(index)
        return
    counts = _rows_by_fragment(table)
    sizes = [sum(counts.get(number, 0) for number in segment.fragment_ids) for segment in segments[0]]
    merged = len(sizes) if thorough else _segments_to_merge(sizes[1:], rows)
    with table.writing() as dataset:
        dataset.optimize.optimize_indices(index_names=[index.name], num_indices_to_merge=merged)


def _segments_to_merge(sizes: list[int], new: int) -> int:
    """How many of the last segments take in the new rows. These are the ones after the bulk of the index.

    Each is larger than the next by the same factor, so that a fold rewrites little, however much has been added.
    """
    if len(sizes) < _MAX_LATER_SEGMENTS:
        return 0
    factor, merged = (sum(sizes) / new) ** (1 / _MAX_LATER_SEGMENTS), len(sizes) - _MAX_LATER_SEGMENTS + 1
    while merged < len(sizes) and sizes[-merged - 1] <= factor * (sum(sizes[-merged:]) + new):
        merged += 1
    return merged


def _age(table: Table, back: int) -> timedelta:
    """Of the version so many commits ago, or nothing if it is gone."""
    with suppress(OSError, ValueError):
        if table.version > back:
            made: datetime = table.dataset.checkout_version(table.version - back).get_version()["timestamp"]
            return datetime.now(UTC) - made.astimezone(UTC)
    return timedelta(0)


def _clean(store: Store, spec: TableSpec, retention: timedelta) -> int:
    """In a burst of commits, old versions go sooner, or they would outweigh the store."""
    if timedelta(0) < _age(store.table(spec), _BURST_VERSIONS) < retention:
        retention *= _BURST_SHARE
    with store.table(spec).writing() as dataset:
        freed = int(dataset.cleanup_old_versions(older_than=retention).bytes_removed)
        if freed and store.location.folder:
            prune_checksums(Path(store.connection.uri(spec)), store.table(spec).index_folders())
    return freed


def store_bytes(store: Store) -> int:
    """Every file of a local store. An object store is not listed: only its tables' current data and indexes count."""
    if not store.location.folder:
        return sum(_table_bytes(store.table(spec)) for spec in ALL_TABLES)
    total = 0
    for folder, _, names in os.walk(store.location.folder):
        for name in names:
            with suppress(FileNotFoundError):  # another process's cleanup
                total += Path(folder, name).stat().st_size
    return total


def _table_bytes(table: Table) -> int:
    with reading(table.spec):
        files = (file for fragment in table.dataset.get_fragments() for file in fragment.data_files())
        data = sum(file.file_size_bytes or 0 for file in files)
        return data + sum(index.total_size_bytes or 0 for index in table.dataset.describe_indices())


def purge(store: Store, spec: TableSpec) -> None:
    """Make deleted rows vanish from a table's files. The caller holds the lease: files that no version names go too.

    Deleting and optimizing is not enough: a lightly deleted fragment keeps its rows, a merged index keeps tokens and
    n-grams, and the last transaction file holds the delete's predicate.
    """
    if bad := store.table(spec).mismatches(store.table(spec).row_files()):
        raise DamagedFile(f"the file {bad[0]} of the table {spec.name} is damaged; run `pond verify --repair`")
    drop_indexes(store, spec, keep_required=True)  # or compaction would spend its time remapping them
    with store.table(spec).writing() as dataset:
        dataset.optimize.compact_files(
            materialize_deletions_threshold=0.0, max_bytes_per_file=256 * 2**20, batch_size=256
        )
    for index in spec.indexes:
        store.table(spec).build_index(index)
    with store.table(spec).writing() as dataset:
        dataset.update_config({"pond.purged": str(dataset.version)})
        dataset.cleanup_old_versions(older_than=timedelta(0), delete_unverified=True)
    if store.location.folder:
        folder = Path(store.connection.uri(spec))
        # Lance writes a file under a temporary name first, and its cleanup does not know those of a killed writer.
        for draft in (*folder.rglob(".tmp*"), *folder.rglob("*#*")):
            if draft.is_file():
                draft.unlink()
        prune_checksums(folder, store.table(spec).index_folders())


def drop_indexes(store: Store, spec: TableSpec, *, keep_required: bool) -> None:
    kept = {index.name for index in spec.indexes if index.required and keep_required}
    for name in store.table(spec).coverage().keys() - kept:
        with store.table(spec).writing() as dataset:
            dataset.drop_index(name)
