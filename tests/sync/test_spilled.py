"""Output that a client spilled to a side file is that tool's result."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from pond_core.config import Config, SyncConfig
from pond_core.store.last_sync import LastSync, record_sync
from pond_core.store.location import Location
from pond_core.store.store import Store
from support.notes import append, open_notes, record

CHAT = (record("user", "Build it"), record("call"), record("result", "Too long, exit 2", path="C:\\x\\out.txt"))
OUTPUT = "unit ok\n" * 500 + "the linker met a quokka\n"


@pytest.fixture
def archive(tmp_path):
    with open_notes(tmp_path / "store") as opened:
        yield opened


def assert_filled(archive, output=OUTPUT, session="a"):
    assert archive.transcript(session).messages[2].parts[0].result == output
    for mode, within in (("exact", "tools"), ("fts", "tools"), ("exact", "all")):
        [hit] = archive.search("quokka", mode=mode, within=within, include_subagents=True).sessions
        assert [(hit.session_id, match.kind, match.tool_name) for match in hit.matches] == [
            (session, "tool_result", "make")
        ]
    assert "quokka" in archive.export(session).render()
    assert archive.search("exit 2", mode="exact", within="all", session_id=session).sessions


@pytest.mark.parametrize("order", [("a", "a/out.txt"), ("a/out.txt", "a")])
def test_either_file_may_come_first_and_grow(archive, home, order):
    for name in order:
        append(home, name, *(CHAT if name == "a" else [OUTPUT]))
        archive.sync()
    assert_filled(archive)
    append(home, "a/out.txt", "and gave up\n")
    archive.sync()
    assert_filled(archive, OUTPUT + "and gave up\n")
    assert archive.verify().damage == []


def test_a_subagents_output_may_lie_beside_its_parent_but_not_beside_a_stranger(archive, home):
    append(home, "child", CHAT[0] | {"parent": "a"}, *CHAT[1:])
    append(home, "stranger", *CHAT)
    append(home, "a", record("user", "Delegate"))
    archive.sync()
    append(home, "a/out.txt", OUTPUT)
    archive.sync()
    assert_filled(archive, session="child")


def test_an_erased_subagent_takes_its_output_from_beside_its_parent(archive, home):
    append(home, "child", CHAT[0] | {"parent": "a"}, *CHAT[1:])
    append(home, "a", record("user", "Delegate"))
    append(home, "a/out.txt", OUTPUT)
    append(home, "a/own.txt", "the parent met a numbat\n")
    archive.sync()
    assert_filled(archive, session="child")
    archive.erase(["child"])
    for verify in (False, True):
        assert archive.sync(verify=verify).failed == 0
        assert not archive.search("quokka", mode="exact", within="all", include_subagents=True).sessions
        assert archive.search("numbat", mode="exact", within="all").sessions
    assert archive.verify().damage == []


def test_an_old_archive_gains_it_once_the_files_are_gone_and_keeps_it_through_rebuild_and_copy(home, tmp_path):
    append(home, "a", *CHAT)
    append(home, "a/out.txt", OUTPUT)
    with open_notes(tmp_path / "store", version=1) as old:
        old.sync()
        assert not old.search("quokka", within="tools").sessions
    shutil.rmtree(home / "notes")
    with open_notes(tmp_path / "store") as archive, open_notes(tmp_path / "other") as other:
        archive.sync()
        assert_filled(archive)
        archive.rebuild()
        assert_filled(archive)
        other.copy(from_=tmp_path / "store")
        assert_filled(other)


@pytest.mark.parametrize(("days", "gains"), [(1, False), (30, True)])
def test_another_machines_sessions_gain_it_only_if_that_has_stopped_syncing(home, tmp_path, days, gains):
    append(home, "a", *CHAT)
    append(home, "a/out.txt", OUTPUT)
    with open_notes(tmp_path / "store", version=1, config=Config(sync=SyncConfig(host="laptop"))) as old:
        old.sync()
    shutil.rmtree(home / "notes")
    store = Store.open(Location.resolve(str(tmp_path / "store"), Config(), {}))
    record_sync(store, LastSync(host="laptop", finished_at=datetime.now(UTC) - timedelta(days)))
    store.close()
    with open_notes(tmp_path / "store") as archive:
        archive.sync()
        assert bool(archive.search("quokka", within="tools").sessions) == gains


def test_a_copy_or_a_redaction_that_changes_only_the_side_file_changes_the_result(archive, home, tmp_path):
    append(home, "a", *CHAT)
    archive.sync()
    archive.copy(to=tmp_path / "other")
    append(home, "a/out.txt", OUTPUT, "Zq81xx7Lw0pp\n")
    archive.sync()
    archive.copy(to=tmp_path / "other")
    with open_notes(tmp_path / "other") as other:
        assert_filled(other, OUTPUT + "Zq81xx7Lw0pp\n")
        assert other.redact(["Zq81xx7Lw0pp"]).unreached == []
        assert_filled(other, OUTPUT + "*" * 12 + "\n")


def test_ingested_events_cannot_draw_in_a_side_file(archive, home):
    append(home, "a/out.txt", OUTPUT)
    archive.sync()
    part = {"type": "tool_result", "provenance": "injected", "result": "x", "options": {"spilled_to": "out.txt"}}
    events = {
        "session": {"id": "b", "source_agent": "notes/x", "parent_session_id": "a"},
        "message": {"id": "m", "session_id": "b", "role": "tool"},
        "part": {"session_id": "b", "message_id": "m", **part},
    }
    assert not archive.ingest({"kind": kind, "data": data} for kind, data in events.items()).rejected
    assert archive.transcript("b").messages[0].parts[0].result == "x"
