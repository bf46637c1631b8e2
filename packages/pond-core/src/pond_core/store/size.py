"""How much room a store takes."""

import os
from contextlib import suppress
from pathlib import Path

from pond_core.store.catalog import ALL_TABLES
from pond_core.store.store import Store
from pond_core.store.table import Table, reading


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
