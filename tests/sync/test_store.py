import json
import os
import random
import stat
from contextlib import nullcontext
from pathlib import Path

import pyarrow as pa
import pytest

from pond_core import Archive, Config, Conflict, from_json
from pond_core.store.files import LocalFiles
from pond_core.store.schema import MESSAGES
from pond_core.store.table import Table
from support.environment import pond, pond_json
from support.sessions import append, conversation, lines, record, said, table, write_session


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("change", "named"), [({"format_version": 3}, "format 3"), ({"required_features": ["teleport"]}, "teleport")]
)
def test_a_store_from_a_later_release_is_refused_untouched(archive, root, change, named):
    write_session(root, conversation("one"))
    manifest = Path(archive.location) / "pond.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    before = contents(archive.location)

    error = pond_json("sync", "--storage-path", archive.location, status=1)["error"]
    assert error["code"] == "store_unsupported"
    assert named in error["message"]
    assert contents(archive.location) == before


def test_only_its_owner_can_read_a_store(archive, root):
    write_session(root, conversation("one"))
    archive.sync()
    paths = [Path(archive.location), *Path(archive.location).rglob("*")]
    assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []


def test_a_store_lives_at_any_path(root, tmp_path):
    write_session(root, conversation("one"))
    with Archive.open(tmp_path / "my store #1 100% ü?") as archive:
        archive.sync()
        assert said(archive) == ["one"]
    assert [path.name for path in tmp_path.iterdir()] == ["my store #1 100% ü?"]


@pytest.mark.slow
@pytest.mark.parametrize("retention", ["0s", "1d"])
def test_many_small_syncs_leave_few_fragments_and_versions(root, tmp_path, monkeypatch, retention):
    monkeypatch.setattr("pond_core.store.upkeep._BURST_VERSIONS", 8)
    monkeypatch.setattr("pond_core.store.upkeep._BURST_SHARE", 0)
    path = write_session(root, b"")
    config = from_json(Config, {"maintenance": {"cleanup_older_than": retention}})
    with Archive.open(tmp_path / "store", config=config) as archive:
        for number in range(30):
            append(path, conversation(f"word{number}", start=number))
            archive.sync()
        assert said(archive) == [f"word{number}" for number in range(30)]
        for name in ("originals", "parts", "messages"):
            assert len(table(archive, name).get_fragments()) < 15
            assert len(table(archive, name).versions()) < 15


def test_merging_small_fragments_leaves_the_bulk_of_an_index_alone(root, tmp_path, monkeypatch):
    monkeypatch.setattr("pond_core.store.upkeep._MAX_SMALL_FRAGMENTS", 3)
    path = write_session(root, conversation(*(f"word{number}" for number in range(100))))
    with Archive.open(tmp_path / "store") as archive:
        archive.sync()
        bulk = table(archive, "conversation").describe_indices()[0].segments[0].uuid
        for number in range(100, 103):
            append(path, conversation(f"word{number}", start=number))
            archive.sync()
        assert len(table(archive, "conversation").get_fragments()) == 2
        assert table(archive, "conversation").describe_indices()[0].segments[0].uuid == bulk


def test_bad_settings_are_named(home):
    config = home / ".config/pond/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text("[embeddings]\nenabled = 'yes'\n")
    error = pond("sync", status=2).stderr
    assert str(config) in error
    assert "embeddings.enabled: must be true or false" in error


def test_settings_add_roots_and_switch_adapters_off(root, tmp_path):
    write_session(root, conversation("default"))
    write_session(tmp_path / "extra", conversation("extra", session="s2"), "s2")
    for settings, added in (({"enabled": False}, 0), ({"path": str(tmp_path / "extra")}, 2)):
        with Archive.open(
            tmp_path / "store", config=from_json(Config, {"adapters": {"claude-code": settings}})
        ) as archive:
            assert archive.sync().sessions_added == added


def test_a_line_adds_little_to_the_store(archive, root):
    def size():
        return sum(path.stat().st_size for path in Path(archive.location).rglob("*") if path.is_file())

    path = write_session(root, conversation(*["words"] * 40))
    archive.sync()
    before = size()
    append(path, conversation("one more", start=40))
    archive.sync()
    assert size() - before < 70_000


def test_a_writer_whose_lease_has_lapsed_doubles_no_row(archive, root, monkeypatch):
    """Another writer commits the same line between this one's look at a table and its write."""
    path = write_session(root, conversation("an aardvark"))
    archive.sync()
    append(path, conversation("a badger", start=1))
    monkeypatch.setattr(LocalFiles, "lease", lambda *_: nullcontext())
    may_hold, rivals = Table._may_hold, [Archive.open(archive.location)]

    def overtaken(self, rows):
        found = may_hold(self, rows)
        if rivals and self.spec.name == "parts":
            with rivals.pop() as rival:
                rival.sync()
        return found

    monkeypatch.setattr(Table, "_may_hold", overtaken)
    with pytest.raises(Conflict):
        archive.sync("claude-code")
    assert said(archive) == ["an aardvark", "a badger"]
    assert [table(archive, name).count_rows() for name in ("originals", "parts", "messages", "conversation")] == [2] * 4


def patched(store, changes):
    rows = [{"session_id": session, "message_id": name, "model": model} for (session, name), model in changes.items()]
    with store.lease():
        store.table(MESSAGES).patch(pa.Table.from_pylist(rows))


def messages_by_key(store):
    rows = store.table(MESSAGES).scan().to_pylist()
    found = {(row["session_id"], row["message_id"]): row for row in rows}
    assert len(found) == len(rows)
    return found


@pytest.mark.parametrize("listed", [0, 256])
def test_a_patch_changes_its_columns_in_its_rows_and_nothing_else(archive, root, monkeypatch, listed):
    monkeypatch.setattr("pond_core.store.table._MAX_LISTED", listed)
    monkeypatch.setattr("pond_core.store.table._PATCHED_ROWS", 2)
    for name in "abc":
        write_session(root, conversation("one", "two", "three", session=name), name)
        archive.sync()
    store, chance = archive._context.store, random.Random(1)
    wanted = messages_by_key(store)
    for turn in range(12):
        changes = {key: f"model {turn}.{n}" for n, key in enumerate(chance.sample(sorted(wanted), turn % 10))}
        patched(store, changes | {("a", "none such"): "", ("none such", "x"): ""})
        wanted |= {key: wanted[key] | {"model": model} for key, model in changes.items()}

        assert messages_by_key(store) == wanted
        if turn == 5:
            archive.optimize()
    assert [said(archive, name) for name in "abc"] == [["one", "two", "three"]] * 3


def test_a_patch_under_a_lapsed_lease_doubles_no_row(archive, root, monkeypatch):
    write_session(root, conversation("one", "two"))
    archive.sync()
    monkeypatch.setattr(LocalFiles, "lease", lambda *_: nullcontext())
    store, select, rivals = archive._context.store, Table.select, [Archive.open(archive.location)]
    key = min(messages_by_key(store))

    def overtaken(self, *arguments):
        found = select(self, *arguments)
        if rivals:
            with rivals.pop() as rival:
                patched(rival._context.store, {key: "the rival's"})
        return found

    monkeypatch.setattr(Table, "select", overtaken)
    with pytest.raises(Conflict):
        patched(store, {key: "too late"})
    assert messages_by_key(store)[key]["model"] == "the rival's"


def test_a_long_sync_first_commits_the_newest_sessions(archive, root, monkeypatch):
    monkeypatch.setattr("pond_core.sync.archiving._LONG_BYTES", 0)
    for name, age in (("a", 3), ("b", 1), ("c", 2)):
        path = write_session(root, lines(record(0, "hello", session=name, padding="x" * 1_200_000)), name)
        os.utime(path, (0, 1_700_000_000 - age))
    seen = []
    archive.sync(progress=lambda *_: seen.append(table(archive, "sessions").to_table()["session_id"].to_pylist()))
    assert next(filter(None, seen)) == ["b"]
