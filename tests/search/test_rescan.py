"""A scan that builds on the last one gives what a fresh one would."""

import pyarrow as pa
import pytest

from pond_core import Archive
from pond_core.store.rescan import rescan
from pond_core.store.schema import CONVERSATION
from support.searching import add, session

COLUMNS, CONDITION = ["session_id", "seq"], "NOT replayed AND session_id <> 'other'"


@pytest.fixture
def archive(tmp_path):
    with Archive.open(tmp_path) as archive:
        yield archive


def test_appends_patches_deletions_and_merges_all_show(archive):
    store = archive._context.store

    def found():
        table = store.table(CONVERSATION)
        rows = rescan(table, COLUMNS, CONDITION).sort_by("_rowid")
        assert rows.equals(table.scan(COLUMNS, CONDITION, with_row_id=True).sort_by("_rowid"))
        return sorted(rows["session_id"].to_pylist())

    add(archive, session("a", "one", "two"))
    assert found() == ["a", "a"]
    add(archive, session("b", "three", "four"), session("other", "five"))
    assert found() == ["a", "a", "b", "b"]
    with store.lease():
        first = store.table(CONVERSATION).scan(CONVERSATION.key, "session_id = 'a' AND seq = 0")
        store.table(CONVERSATION).patch(first.append_column("replayed", pa.array([True])))
        assert found() == ["a", "b", "b"]
        store.table(CONVERSATION).delete("session_id = 'b' AND seq = 1")
    assert found() == ["a", "b"]
    archive.optimize()
    assert found() == ["a", "b"]
