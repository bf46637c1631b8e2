import logging
import shutil
import time
from contextlib import contextmanager
from functools import cache

import anyio
import pytest

from pond_core import Archive, PondError, StorageError
from pond_server import keeping_current
from support.environment import SAMPLES
from support.serving import eventually, mcp_over_stdio, post, running_server
from support.sessions import append, conversation, lines, record, write_session


class Counted:
    """Hands out the archive, once for each sync, and fails when told to."""

    def __init__(self, archive):
        self.archive, self.calls, self.failing = archive, 0, False

    def __call__(self):
        self.calls += 1
        if self.failing:
            raise StorageError("the disk is away")
        return self.archive

    def settle(self):
        def is_quiet():
            before = self.calls
            time.sleep(2.5)
            return self.calls == before

        eventually(lambda: self.archive.status().last_sync)
        eventually(is_quiet, seconds=30)


@contextmanager
def live(path):
    with Archive.open(path) as archive, keeping_current(counted := Counted(archive)):
        counted.settle()
        yield counted


def test_a_server_follows_new_roots_appends_and_the_configuration(home):
    with running_server("--with-sync") as server:

        def finds(word):
            return post(server.client, "search", query=word).json()["sessions"]

        file = write_session(home / ".claude", conversation("an aardvark"))
        eventually(lambda: finds("aardvark"))
        append(file, conversation("a bandicoot", start=1))
        eventually(lambda: finds("bandicoot"))

        (home / ".config/pond").mkdir(parents=True)
        (home / ".config/pond/config.toml").write_text('[sync]\nexclude_projects = ["/private"]\n')
        write_session(home / ".claude", conversation("a capybara", session="s2", cwd="/private"), "s2")
        shutil.move(home / ".claude", home / "moved")
        shutil.copytree(home / "moved", home / ".claude")
        append(file, conversation("a dugong", start=2))
        eventually(lambda: finds("dugong"))
        assert not finds("capybara")
        assert "Traceback" not in server.log()
    assert server.returncode == 0


def test_a_large_sync_is_left_to_a_process_of_its_own(home, tmp_path, caplog):
    big = lines(record(0, "an aardvark", padding="x" * 9_000_000))
    write_session(home / ".claude", big + b"damaged\n")
    script = f'touch "{tmp_path}/ran" && pond sync --format json --storage-path "{tmp_path}/store"'
    with Archive.open(tmp_path / "store") as archive:
        with keeping_current(lambda: archive, bulk_command=["sh", "-c", "kill -9 $$"]):
            eventually(lambda: "it ended with status -9" in caplog.text)
        with keeping_current(lambda: archive, bulk_command=["sh", "-c", script]):
            eventually(lambda: "s1.jsonl" in caplog.text)
        assert archive.search("aardvark").sessions
    assert (tmp_path / "ran").exists()
    assert "Traceback" not in caplog.text


def test_the_first_sync_of_a_new_store_begins_before_the_store_is_opened_and_runs_once(home, tmp_path, caplog):
    write_session(home / ".claude", conversation("an aardvark") + b"damaged\n")
    script = f'echo ran >> "{tmp_path}/runs" && pond sync --format json --storage-path "{tmp_path}/store"'

    @cache
    def opened():
        eventually((tmp_path / "runs").exists)
        return Archive.open(tmp_path / "store")

    with keeping_current(opened, bulk_command=["sh", "-c", script], is_new=True):
        eventually(lambda: "s1.jsonl" in caplog.text)
    with opened() as archive:
        assert archive.search("aardvark").sessions
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_a_server_that_cannot_start_ends_the_sync_that_it_began(tmp_path):
    script = f'trap "touch {tmp_path}/ended; exit" TERM; touch {tmp_path}/begun; while sleep 0.1; do :; done'

    def unopenable():
        eventually((tmp_path / "begun").exists)
        raise PondError("the disk is away")

    with pytest.raises(PondError), keeping_current(unopenable, bulk_command=["sh", "-c", script], is_new=True):
        pass
    eventually((tmp_path / "ended").exists)


def test_a_stdio_server_syncs_too(home):
    write_session(home / ".claude", conversation("an aardvark"))

    async def main():
        async with mcp_over_stdio("serve", "--transport", "stdio", "--with-sync") as client:
            with anyio.fail_after(60):
                while (
                    "an aardvark" not in (await client.call_tool("pond_search", {"query": "aardvark"})).content[0].text
                ):
                    await anyio.sleep(0.2)

    anyio.run(main)


@pytest.mark.slow
def test_a_busy_file_that_is_no_session_soon_stops_causing_syncs(home, tmp_path, monkeypatch):
    monkeypatch.setattr("pond_server.changes._GATHER_SECONDS", 0)
    file = write_session(home / ".claude", conversation("an aardvark"))
    with live(tmp_path) as counted:
        before = counted.calls
        for _ in range(40):
            append(home / ".claude" / "debug.txt", b"noise\n")
            time.sleep(0.25)
        assert 0 < counted.calls - before <= 7
        append(file, conversation("a bandicoot", start=1))
        eventually(lambda: counted.archive.search("bandicoot").sessions)


def test_reading_a_clients_database_does_not_call_for_another_sync(home, tmp_path):
    for client, root in {"opencode": ".local/share/opencode", "openclaw": ".openclaw", "hermes": ".hermes"}.items():
        source = SAMPLES / client / "recorded"
        shutil.copytree(source, home / root, copy_function=shutil.copyfile)
        for folder in (home / root, *(path for path in (home / root).rglob("*") if path.is_dir())):
            folder.chmod(0o700)
    with live(tmp_path) as counted:
        assert len(counted.archive.status().source_agents) >= 3
        assert counted.calls <= 4


@pytest.mark.slow
def test_a_failing_sync_is_tried_again_after_a_growing_pause(home, tmp_path, caplog):
    file = write_session(home / ".claude", conversation("an aardvark"))
    with caplog.at_level(logging.WARNING, "pond"), live(tmp_path) as counted:
        counted.failing = True
        append(file, conversation("a bandicoot", start=1))
        eventually(lambda: "next try in 4 s: the disk is away" in caplog.text)
        assert caplog.text.count("the disk is away") == 2
        counted.failing = False
        eventually(lambda: counted.archive.search("bandicoot").sessions)


def test_where_the_system_reports_no_write_to_an_open_file_a_live_session_is_still_followed(home, monkeypatch):
    monkeypatch.setattr("pond_server.changes._batches", lambda roots, stopping: [(True, [])] * stopping.wait())
    monkeypatch.setattr("pond_server.changes._LIVELY_SECONDS", 600)
    monkeypatch.setattr("pond_server.changes._POLL_SECONDS", 0.1)
    file = write_session(home / ".claude", conversation("an aardvark"))
    with Archive.open(home / "store") as archive, keeping_current(lambda: archive):
        for number, word in enumerate(["aardvark", "badger", "capybara"]):
            append(file, conversation(word, start=number + 1))
            eventually(lambda word=word: archive.search(word).sessions)
