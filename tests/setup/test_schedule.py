import plistlib
import shlex
import subprocess

import pytest

from pond_core import Archive
from support.environment import BIN
from support.serving import eventually
from support.sessions import conversation, write_session

JSON = ("--format", "json")
AWKWARD = 'my "100%" $tore'


@pytest.mark.parametrize(
    ("programs", "chosen"),
    [(["systemctl", "crontab"], "systemd"), (["launchctl", "crontab"], "launchd"), (["crontab"], "cron")],
)
def test_the_schedule_starts_restarts_and_stops(machine, programs, chosen):
    machine.has(*programs)
    assert machine.pond("schedule", "status", *JSON) == {"installed": False, "running": False}
    for _ in range(2):
        assert "The schedule is on" in machine.pond("schedule", "start")
    status = machine.pond("schedule", "status", *JSON)
    assert (status["scheduler"], status["running"]) == (chosen, True)
    for _ in range(2):
        machine.pond("schedule", "stop")
    assert "is off" in machine.pond("schedule", "status")
    assert not (machine.folder / "active").exists()


def test_a_systemd_unit_carries_the_store_and_the_clients_folders(machine, home, monkeypatch):
    machine.has("systemctl")
    monkeypatch.setenv("CODEX_HOME", "/data/my codex")
    monkeypatch.setenv("OPENAI_API_KEY", "never-written")
    machine.pond("schedule", "start", "--every", "1h", "--storage-path", f"/data/{AWKWARD}")
    unit = (home / ".config/systemd/user/pond.service").read_text()
    store = r'"/data/my \"100%%\" $$tore"'
    assert f"ExecStart={BIN}/pond --storage-path {store} serve --transport none --with-sync --sync-every 60\n" in unit
    assert 'Environment="CODEX_HOME=/data/my codex"\n' in unit
    assert "never-written" not in unit
    assert "systemctl --user enable pond.service" in machine.calls()

    (machine.folder / "active").unlink()
    assert "installed but not running" in machine.pond("schedule", "status")


def test_what_launchd_is_told_to_run_keeps_the_archive_current(machine, home, monkeypatch):
    machine.has("launchctl")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "elsewhere"))
    write_session(home / "elsewhere", conversation("an aardvark"))
    machine.pond("schedule", "start", "--storage-path", home / AWKWARD)
    [file] = (home / "Library/LaunchAgents").iterdir()
    agent = plistlib.loads(file.read_bytes())
    with Archive.open(home / AWKWARD) as archive:
        with subprocess.Popen(
            agent["ProgramArguments"], env={"HOME": str(home)} | agent["EnvironmentVariables"]
        ) as job:
            try:
                eventually(lambda: archive.search("aardvark").sessions)
            finally:
                job.terminate()
        assert job.returncode == 0


def test_cron_stands_in_for_a_missing_user_manager_and_keeps_other_lines(machine, home):
    machine.has("systemctl", "crontab")
    (machine.folder / "no-systemd").touch()
    table, others = machine.folder / "table", b"MAILTO=me\n\n# caf\xe9\n0 3 * * * backup\n"
    table.write_bytes(others)
    write_session(home / ".claude", conversation("an aardvark"))
    for every in ("5m", "15m"):
        machine.pond("schedule", "start", "--every", every, "--storage-path", home / AWKWARD)

    [line] = table.read_bytes().removeprefix(others).decode().splitlines()
    assert line.startswith("*/15 * * * * ")
    assert "%" not in line.replace("\\%", "")
    bare = {"HOME": str(home), "PATH": "/usr/bin:/bin"}
    subprocess.run(line.split(" ", 5)[5].replace("\\%", "%"), shell=True, check=True, env=bare)
    with Archive.open(home / AWKWARD) as archive:
        assert archive.search("aardvark").sessions, shlex.split(line)

    machine.pond("schedule", "stop")
    assert table.read_bytes() == others


def test_a_crontab_that_cannot_be_read_is_not_replaced(machine):
    machine.has("crontab")
    (machine.folder / "locked").touch()
    assert "Permission denied" in machine.pond("schedule", "start", status=1)
    assert "crontab -" not in machine.calls()


def test_with_no_scheduler_the_way_out_is_named(machine):
    assert "pond serve --with-sync" in machine.pond("schedule", "start", status=1)
    assert "5m" in machine.pond("schedule", "start", "--every", "often", status=2)
