"""Making deleted rows vanish from a table's files.

Deleting and optimizing is not enough: a lightly deleted fragment keeps its rows, a merged index keeps tokens and
n-grams, and the last transaction file holds the delete's predicate.
"""

from datetime import timedelta
from pathlib import Path

from pond_core.store.durability import prune_checksums
from pond_core.store.spec import TableSpec
from pond_core.store.store import Store


def purge(store: Store, spec: TableSpec) -> None:
    """The caller holds the lease: this also removes files that no version names yet."""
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
        prune_checksums(folder)


def drop_indexes(store: Store, spec: TableSpec, *, keep_required: bool) -> None:
    kept = {index.name for index in spec.indexes if index.required and keep_required}
    for name in store.table(spec).coverage().keys() - kept:
        with store.table(spec).writing() as dataset:
            dataset.drop_index(name)
