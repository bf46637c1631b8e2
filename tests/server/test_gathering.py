"""Live sync gathers lines, and whoever reads gets them all the same."""

import os
import signal
import time
from datetime import UTC, datetime

import pytest

from pond_core import Archive, SqlRequest
from pond_core.store.last_sync import LastSync, record_silence, record_sync
from pond_server import keeping_current
from support.environment import pond
from support.serving import eventually, running_server
from support.sessions import append, conversation, said, table, write_session


@pytest.fixture
def archive(home, monkeypatch):
    monkeypatch.setattr("pond_server.changes._GATHER_SECONDS", 3600)
    monkeypatch.setattr("pond_core.store.gathered._FRESH_SECONDS", 0)
    monkeypatch.setattr("pond_core.store.gathered._PATIENCE_SECONDS", 60)
    monkeypatch.setattr("pond_server.live._LAST_SYNC_SECONDS", 60)
    write_session(home / ".claude", conversation("an aardvark"))
    with Archive.open() as opened:
        yield opened


def notes(home):
    return list((home / ".local/share/pond/gathered").glob("*"))


def gather(home, *texts, start):
    """Append lines, and return once the job has seen them and done nothing about it."""
    append(home / ".claude/projects/-work-app/s1.jsonl", conversation(*texts, start=start))
    eventually(lambda: notes(home))
    time.sleep(0.6)


def prime(archive, home):
    """The first change to a file is committed at once."""
    eventually(lambda: archive.status().last_sync)
    time.sleep(2.5)  # a watch that has just begun calls for one more sync
    append(home / ".claude/projects/-work-app/s1.jsonl", conversation("an antelope", start=1))
    eventually(lambda: table(archive, "messages").count_rows() == 2 and not notes(home))


@pytest.mark.slow
def test_lines_wait_for_a_reader_and_each_way_of_reading_gets_them(archive, home):
    reads = {
        "badger": lambda other: other.search("badger").sessions,
        "coypu": lambda other: "coypu" in said(other),
        "dingo": lambda other: next(other.sql_batches("SELECT 1 FROM messages WHERE search_text = 'dingo'")).num_rows,
        "echidna": lambda _: eventually(lambda: "echidna" in pond("get-session", "s1").stdout),
    }
    with keeping_current(lambda: archive), Archive.open() as other:
        prime(archive, home)
        for number, (word, read) in enumerate(reads.items(), 2):
            gather(home, word, start=number)
            assert table(archive, "messages").count_rows() == number
            assert read(other)
        gather(home, "ferret", start=6)
    assert table(archive, "messages").count_rows() == 7
    assert not notes(home)


@pytest.mark.slow
def test_a_line_that_the_watch_has_not_reported_yet_is_archived_at_the_stop(archive, home):
    with keeping_current(lambda: archive):
        prime(archive, home)
        append(home / ".claude/projects/-work-app/s1.jsonl", conversation("a badger", start=2))
    assert table(archive, "messages").count_rows() == 3


@pytest.mark.parametrize(
    ("fate", "shown"),
    [
        (lambda path: path.unlink(), "badger"),
        pytest.param(lambda path: path.parent.rename(path.parents[3] / "away"), "badger", marks=pytest.mark.slow),
        pytest.param(
            lambda path: path.write_bytes(conversation("an aardvark", "an antelope", "a much longer coypu")),
            "(badger)",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_gathered_lines_are_archived_though_their_file_goes_or_is_rewritten(archive, home, fate, shown):
    with keeping_current(lambda: archive):
        prime(archive, home)
        gather(home, "badger", start=2)
        fate(home / ".claude/projects/-work-app/s1.jsonl")
        eventually(lambda: table(archive, "messages").count_rows() > 2)
        eventually(lambda: shown in said(archive))
    assert not archive.verify().damage


def test_vanished_bytes_are_kept_out_like_any_others(archive, home):
    path = home / ".claude/projects/-work-app/s1.jsonl"
    archive.sync()
    archive.redact("hunter2-Xk29Qz77")
    data = path.read_bytes() + conversation("use hunter2-Xk29Qz77", start=1)
    assert not archive.sync_vanished(path, 0, b"other" + data).archived
    assert archive.sync_vanished(path, 0, data).archived
    assert len(said(archive)) == 2
    assert "hunter2" not in said(archive)[1]
    archive.erase("s1")
    archive.sync_vanished(path, 0, data + conversation("more", start=2))
    assert not archive.sessions().sessions


def test_a_search_during_the_first_sync_says_so(archive):
    told = []
    archive.sync(progress=lambda *_: told.extend(archive.search("aardvark").warnings))
    assert "first sync has not finished" in told[0]
    assert not archive.search("aardvark").warnings


def test_a_job_that_died_costs_readers_one_wait_and_they_are_told(archive, home, monkeypatch):
    monkeypatch.setattr("pond_core.store.gathered._PATIENCE_SECONDS", 0.05)
    archive.sync()
    note = archive.note_gathered()
    archive.sync()
    assert not note.is_wanted
    [warning] = archive.search("aardvark").warnings
    assert "Live sync is stopped or busy" in warning
    replies = (archive.get_session("s1"), archive.sessions(), archive.usage(), archive.run(SqlRequest("SELECT 1")))
    assert all(warning in reply.render() for reply in (*replies, archive.copy(to=home / "backup.pond")))
    assert note.is_wanted
    assert not notes(home)
    assert archive.search("aardvark").warnings
    archive.sync()
    assert not archive.search("aardvark").warnings


@pytest.mark.slow
def test_where_no_note_can_be_left_nothing_is_held_back(archive, home):
    (home / ".local/share/pond/gathered").touch()
    with keeping_current(lambda: archive):
        eventually(lambda: archive.status().last_sync)
        time.sleep(2.5)
        append(home / ".claude/projects/-work-app/s1.jsonl", conversation("a badger", start=1))
        eventually(lambda: table(archive, "messages").count_rows() == 2)


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["none", "http"])
@pytest.mark.parametrize(("number", "status"), [("SIGHUP", 0), ("SIGTERM", 0), ("SIGINT", 130)])
def test_signals_to_all_of_the_servers_processes_cost_no_line(archive, home, transport, number, status):
    with running_server("--with-sync", "--transport", transport, start_new_session=True) as server:
        prime(archive, home)
        gather(home, "a badger", start=2)
        (home / ".claude/projects/-work-app/s1.jsonl").unlink()
        for pause in (0.005, 0.05, 0):
            os.killpg(server.pid, signal.Signals[number])
            time.sleep(pause)
        assert server.wait(60) == status
    found = archive.search("badger")
    assert (len(found.sessions), found.warnings) == (1, [])


def test_another_hosts_silence_does_not_hide_this_ones_failure(archive):
    archive.sync()
    store, now = archive._context.store, datetime.now(UTC)
    record_sync(store, LastSync(host="other", finished_at=now))
    record_silence(store, "other")
    record_sync(store, LastSync(host=archive.config.sync.host, finished_at=now, failure="the disk is full"))
    silence, failure = archive.search("aardvark").warnings
    assert "Live sync is stopped" in silence and "the disk is full" in failure
