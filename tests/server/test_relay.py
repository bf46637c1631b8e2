import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from pond_cli import relay
from support.environment import BIN, clean_environment, pond
from support.serving import KEY, running_server


@pytest.fixture(scope="module")
def served(store, tmp_path_factory):
    """A server whose state folder is too deep for a socket's path."""
    home = tmp_path_factory.mktemp("relay") / ("deep folder " * 10)
    home.mkdir()
    env = clean_environment(home, POND_STORAGE_PATH=str(store))
    with running_server("--transport", "none", env=env) as server:
        server.env, server.home = env, home
        yield server


def run(env, *arguments, **options):
    """A command's output, and whether a server made it."""
    done = pond(*arguments, env=env | {"PYTHONPROFILEIMPORTTIME": "1"}, **options)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "pond_cli.relay" in imported
    return done.stdout, not imported & {"click", "pond_core", "json", "socket"}


def alone(served):
    return served.env | {"XDG_STATE_HOME": str(served.home / "no server")}


@pytest.mark.parametrize(
    "line",
    [
        ("search", "token"),
        ("search", "walrus", "--format", "json", "--limit", "2"),
        ("-v", "sessions"),
        ("get-session", "ab-amber"),
        ("get-message", "call-onlyamber"),
        ("recall", "--", "why does the walrus migration deadlock onlyamber"),
    ],
)
def test_a_relayed_command_prints_what_it_would_have_alone(served, line):
    output, relayed = run(served.env, *line)
    assert relayed
    assert (output, False) == run(alone(served), *line)


def test_the_operator_sees_everything_from_the_folder_they_are_in(served, store):
    assert KEY in run(served.env, "get-session", "ab-amber")[0]
    assert run(served.env, "--storage-path", store.name, "sessions", cwd=store.parent)[1]


def test_a_terminal_gets_its_own_width_and_colours(served):
    def at_terminal(env):
        ours, theirs = pty.openpty()
        command = [BIN / "pond", "search", "onlyamber"]
        subprocess.run(command, env=env | {"COLUMNS": "50", "TERM": "xterm"}, stdout=theirs, check=True)
        try:
            return os.read(ours, 1 << 16)
        finally:
            os.close(ours), os.close(theirs)

    output = at_terminal(served.env)
    assert b"\x1b[" in output
    assert output == at_terminal(alone(served))


def test_a_server_declines_another_store_configuration_or_time_zone(served, tmp_path, monkeypatch):
    def is_taken(*line, **variables):
        with monkeypatch.context() as patch:
            for name, value in (served.env | variables).items():
                patch.setenv(name, value)
            return relay.run(list(line), timeout=30) is not None

    (tmp_path / "other.toml").write_text("[secrets]\nmask = false\n")
    assert is_taken("sessions")
    assert not is_taken("sessions", "--storage-path", str(tmp_path))
    assert not is_taken("sessions", "--config-file", str(tmp_path / "other.toml"))
    assert not is_taken("sessions", POND_EMBEDDINGS_ENABLED="1")
    assert not is_taken("sessions", TZ="Asia/Tokyo")
    assert not is_taken("sessions", "--help")
    assert not is_taken("sync")
    monkeypatch.setattr(relay, "__file__", __file__)
    assert not is_taken("sessions"), "another installation"


def test_failures_keep_their_message_and_status(served):
    assert "nowhere" in pond("get-session", "nowhere", env=served.env, status=1).stderr


def test_a_hung_server_does_not_block_a_command(served):
    served.send_signal(signal.SIGSTOP)
    try:
        output, relayed = run(served.env, "search", "onlyamber")
    finally:
        served.send_signal(signal.SIGCONT)
    assert ("ab-amber" in output, relayed) == (True, False)


def test_a_dead_servers_socket_is_passed_over_and_cleared_away(store, home):
    folder, line = home / ".local/state/pond/relay", ("search", "onlyamber", "--storage-path", store)
    with running_server("--storage-path", store) as server:
        [socket] = folder.iterdir()
        assert {Path(path).stat().st_mode & 0o077 for path in (folder, socket)} == {0}
        server.kill()
    assert socket.exists()
    assert "ab-amber" in pond(*line).stdout
    with running_server("--storage-path", store):
        assert not socket.exists()
    assert not list(folder.iterdir())
