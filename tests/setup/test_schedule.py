import json
import os
import plistlib
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from pond_cli.setup.schedulers.tasks import TaskScheduler
from pond_core import Archive
from support.environment import BIN
from support.serving import eventually, stop
from support.sessions import conversation, write_session

JSON = ("--format", "json")
ANALYZE = shutil.which("systemd-analyze")
SCHEDULERS = ("crontab", "systemctl", "launchctl")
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
                stop(job)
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
    shutil.rmtree(home / ".local/state")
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


@pytest.mark.parametrize(
    ("every", "when", "said"),
    [
        ("45m", "*/30 * * * *", "every 30 minutes"),
        ("7", "*/6 * * * *", "every 6 minutes"),
        ("90m", "0 */1 * * *", "every hour"),
        ("5H", "0 */4 * * *", "every 4 hours"),
        ("1d", "0 12 * * *", "every 24 hours"),
    ],
)
def test_cron_gets_the_next_shorter_interval_that_it_can_keep_and_that_is_what_is_said(machine, every, when, said):
    machine.has("crontab")
    assert said in machine.pond("init", "--dry-run", "--every", every)
    assert said in machine.pond("schedule", "start", "--every", every)
    assert (machine.folder / "table").read_text().startswith(when + " ")


def test_a_crontab_that_no_daemon_reads_is_not_called_on(machine):
    machine.has("crontab", "ps")
    assert "Ready" in machine.pond("init", "--yes")
    (machine.folder / "no-daemon").touch()
    shown = machine.pond("init", "--yes")
    assert "No cron daemon" in shown and "Ready" not in shown
    assert machine.pond("schedule", "status", *JSON)["running"] is False


@pytest.mark.skipif(not ANALYZE, reason="systemd is not installed")
@pytest.mark.parametrize("folder", ["my tools", "o'brien", AWKWARD, "a\\b"])
def test_systemd_accepts_the_unit_wherever_pond_is_installed(machine, home, monkeypatch, folder):
    machine.has("systemctl")
    (home / folder).mkdir()
    (home / folder / "pond").symlink_to(BIN / "pond")
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(home / folder))
    machine.pond("schedule", "start")
    unit = home / ".config/systemd/user/pond.service"
    assert str(BIN) not in unit.read_text()
    assert machine.pond("schedule", "status", *JSON)["running"]
    checked = subprocess.run([ANALYZE, "verify", unit], capture_output=True, text=True)
    assert checked.returncode == 0 and "pond.service" not in checked.stderr, checked.stderr


def written(machine, home):
    places = (machine.folder / "table", *home.glob(".config/systemd/user/*"), *home.glob("Library/LaunchAgents/*"))
    return next(place for place in places if place.exists())


@pytest.mark.parametrize(
    ("program", "old", "new", "said"),
    [
        *((program, str(BIN), "/moved/bin", "/moved/bin/pond, which is gone") for program in SCHEDULERS),
        ("crontab", "*/5", "# */5", "starts nothing"),
        ("systemctl", "ExecStart", "#ExecStart", "starts nothing"),
        ("launchctl", "</array>", "", "starts nothing"),
    ],
)
def test_a_job_that_starts_no_program_is_not_called_on(machine, home, program, old, new, said):
    machine.has(program)
    machine.pond("schedule", "start")
    place = written(machine, home)
    place.write_text(place.read_text().replace(old, new))
    shown = machine.pond("schedule", "status")
    assert "installed but not running" in shown and said in shown
    assert "The schedule is on" in machine.pond("schedule", "start")


@pytest.mark.parametrize(
    ("program", "state", "said"),
    [
        ("systemctl", "crashing", "again and again"),
        ("systemctl", "disabled", "next login"),
        ("launchctl", "crashing", "last exit code: 1"),
    ],
)
def test_a_job_that_crashes_in_a_loop_or_is_disabled_is_not_called_on(machine, program, state, said):
    machine.has(program)
    machine.pond("schedule", "start")
    (machine.folder / state).touch()
    status = machine.pond("schedule", "status", *JSON)
    assert not status["running"] and said in status["trouble"] and status["mend"] == "pond schedule start"


@pytest.mark.parametrize(
    ("answer", "said"),
    [("exit 1", "has no task"), ("echo '<Enabled>false</Enabled>'", "is disabled"), ("echo '<Task/>'", "it has ended")],
)
def test_a_windows_task_that_is_gone_disabled_or_ended_is_not_called_on(machine, answer, said):
    (machine.folder / "schtasks").write_text(f"#!/bin/sh\n{answer}\n")
    (machine.folder / "schtasks").chmod(0o755)
    scheduler = TaskScheduler(os.environ)
    (job := Path(scheduler.place)).parent.mkdir(parents=True)
    job.write_text(json.dumps({"command": [str(BIN / "pond")]}))
    assert said in scheduler.trouble().what
