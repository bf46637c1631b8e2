"""The installed `pond.exe`, on Windows Python and the Windows wheels, under Wine."""

import json
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from xml.etree import ElementTree

import pytest

from pond_common import shells
from pond_common.shells import Step
from pond_core import Archive
from support import wine
from support.environment import SAMPLES
from support.serving import eventually
from support.sessions import append, conversation, write_session
from support.wine import Windows, named

pytestmark = [pytest.mark.slow, pytest.mark.wine]

QUESTION = "why does the walrus migration deadlock in 横浜"
ANSWER = "The walrus migration takes its locks in another order than the importer, so they deadlock."
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}


@pytest.fixture(scope="module")
def scripts(tmp_path_factory):
    return wine.install_pond(tmp_path_factory.mktemp("installed") / "Program Files" / "pond")


class User(Windows):
    """Someone with a space and an accent in their name, and one session, held in a subfolder of their project."""

    def __init__(self, folder, scripts):
        super().__init__(folder / "Åse Lund", scripts)
        self.project = self.home / "App"
        (self.project / "src").mkdir(parents=True)
        self.held = conversation(QUESTION, ANSWER, cwd=named(self.project / "src"))
        self.file = write_session(self.home / ".claude", self.held)

    def synced_on_linux(self):
        """Which is far quicker, and shows that a store can move between systems."""
        with Archive.open(self.local / "pond/data") as archive:
            archive.sync("claude-code", path=self.home / ".claude")
        return self

    def client(self, name):
        """A program as npm installs one, which tells how it was started."""
        (self.home / "bin").mkdir(exist_ok=True)
        (self.home / "bin" / name).write_text("#!/bin/sh\n")
        (self.home / "bin" / f"{name}.cmd").write_text(f'@python.exe -Sc "{wine.TELL}" %*\r\n')


@pytest.fixture
def user(tmp_path, scripts):
    return User(tmp_path, scripts)


@pytest.fixture(scope="module")
def reader(tmp_path_factory, scripts):
    """A user who has synced, for the tests that only read."""
    return User(tmp_path_factory.mktemp("reader"), scripts).synced_on_linux()


def ids(reply):
    return [session["session_id"] for session in reply["sessions"]]


def test_the_demo_runs_and_leaves_nothing(user):
    shown = user.cmd("pond demo").stdout
    assert 'pond search "why did we drop the retry loop"' in shown and "Resume it with" in shown
    assert not list((user.local / "Temp").glob("pond-*"))


def test_every_clients_samples_are_read_as_on_linux_and_the_store_opens_there(user, tmp_path):
    roots = [(root.parent.name, root) for root in sorted(SAMPLES.glob("*/*/"))]
    code = "import json, sys, pond_core\nwith pond_core.Archive.open() as archive:\n"
    code += " for name, root in json.load(sys.stdin): assert not archive.sync(name, path=root).failed, name"
    user.python(code, input=json.dumps([(name, named(root)) for name, root in roots]))
    user.pond("verify")
    assert "2026-" in user.pond("usage", "--timezone", "America/New_York").stdout
    query = "select session_id, count(*) as n from parts group by 1 order by 1"
    with Archive.open(tmp_path / "linux") as linux, Archive.open(user.local / "pond/data") as windows:
        for name, root in roots:
            linux.sync(name, path=root)
        assert windows.sql(query).to_pylist() == linux.sql(query).to_pylist()


def test_sync_takes_only_what_is_new_and_a_backup_holds_it(user):
    assert [user.json("sync")["archived"] for _ in range(2)] == [1, 0]
    append(user.file, conversation("and the narwhal?", start=2))
    assert user.json("sync", "claude-code", "--path", "~\\.claude")["archived"] == 1
    user.pond("copy", "--to", "~\\backup.pond")
    other = ("--storage-path", f"file:///{named(user.home)}/other".replace("\\", "/"))
    user.pond("copy", "--from", "~\\backup.pond", *other)
    assert ids(user.json("search", "narwhal", *other)) == ["s1"]
    assert (user.home / "other").is_dir() and not (user.home / "~").exists()


def test_search_finds_any_script_and_a_project_in_any_spelling(reader):
    assert "横浜" in reader.cmd("pond search 横浜").stdout
    assert ids(reader.json("search", "walrus", "--project", ".", cwd=reader.project)) == ["s1"]
    assert ids(reader.json("sessions", "--project", named(reader.project).upper().replace("\\", "/"))) == ["s1"]


def test_an_excluded_project_takes_its_subfolders(user):
    (config := user.local / "pond/config/config.toml").parent.mkdir(parents=True)
    config.write_text("[sync]\nexclude_projects = ['~\\app']\n")
    assert user.json("sync")["archived"] == 0


def test_sql_knows_time_zones_writes_lines_as_they_are_and_is_held_to_its_memory(reader):
    query = "select cast(max(timestamp) as date) as day, 'å' as x from messages"
    done = reader.pond("sql", query, "--format", "csv", zone="America/New_York")
    assert done.stdout.replace("\r\n", "\n") == "day,x\n2025-12-31,å\n"
    reader.pond("sql", query, "-o", "~\\days.parquet")
    assert (reader.home / "days.parquet").exists() and not list(reader.home.glob(".pond-*"))
    greedy = "select length(repeat('x', 1500000000) || repeat('y', 600000000 + seq)) from messages"
    assert "memory" in reader.pond("sql", greedy, "--timeout", "200", status=None).stderr


def test_a_reader_that_stops_early_is_no_error(reader):
    words = ["pond.exe", "sql", "select repeat('x', 1000) from generate_series(1, 900)", "--limit=900", "--format=csv"]
    code = "import subprocess as s, sys; p = s.Popen(sys.argv[1:], stdout=s.PIPE); p.stdout.close(); print(p.wait())"
    assert reader.python(code, *words).strip() == "141"


def test_resume_restores_the_bytes_and_cmd_runs_the_printed_command(user):
    user.synced_on_linux()
    user.file.unlink()
    user.client("claude")
    printed = user.cmd("pond resume s1").stdout.splitlines()[-1].strip()
    assert [file.read_bytes() for file in user.home.rglob("s1.jsonl")] == [user.held]
    started = [["--resume", "s1"], None, named(user.project / "src")]
    assert json.loads(user.cmd(printed).stdout) == started
    assert json.loads(user.pond("resume", "s1", "--run").stdout.splitlines()[-1]) == started
    assert "codex is not on your PATH" in user.pond("resume", "s1", "--to", "codex", "--run", status=127).stderr


def test_gemini_gets_a_session_in_the_folder_that_it_registered_in_lower_case(reader):
    project = named(reader.project / "src").lower()
    (folder := reader.home / ".gemini/tmp/src").mkdir(parents=True)
    (folder / ".project_root").write_text(project)
    (reader.home / ".gemini/projects.json").write_text(json.dumps({"projects": {project: "src"}}))
    reader.pond("resume", "s1", "--to", "gemini-cli", "--no-sync")
    assert len(list(folder.glob("chats/*"))) == 1


def test_a_name_that_windows_forbids_is_restored_under_another(user):
    names = {"a:b?.txt": "a%3Ab%3F.txt", "nul.txt": "%6Eul.txt", "end.": "end%2E", "null.txt": "null.txt"}
    (results := user.file.with_suffix("") / "tool-results").mkdir(parents=True)
    for name in names:
        (results / name).write_text(name)
    user.synced_on_linux()
    shutil.rmtree(user.home / ".claude")
    assert "Windows forbids" in user.pond("resume", "s1", "--exact").stdout
    assert {path.read_text(): path.name for path in results.iterdir()} == names
    assert "Already restored" in user.pond("resume", "s1", "--exact").stdout


def test_a_file_that_its_client_has_open_is_not_brought_forward(user):
    user.synced_on_linux()
    user.file.write_bytes(user.held.splitlines(True)[0])
    code = "import subprocess, sys; held = open(sys.argv[1], 'ab'); subprocess.call(sys.argv[2:], stderr=1)"
    assert "is writing to it" in user.python(code, named(user.file), "pond.exe", "resume", "s1", "--exact")
    user.pond("resume", "s1", "--exact")
    assert user.file.read_bytes() == user.held


def test_erase_leaves_no_trace_and_the_session_stays_out(user):
    write_session(user.home / ".claude", conversation("the narwhal stays", session="s2"), "s2")
    user.synced_on_linux()
    user.pond("erase", "s1", "--yes")
    user.pond("sync")
    user.pond("verify")
    assert ids(user.json("sessions")) == ["s2"]
    assert not [file for file in (user.local / "pond").rglob("*") if file.is_file() and b"walrus" in file.read_bytes()]


def test_a_file_is_replaced_beside_a_reader(user):
    code = """import pathlib, threading
from pond_common.atomic import write_private
write_private(path := pathlib.Path("state"), b"old")
threading.Timer(0.3, path.open().close).start()
write_private(path, b"new")"""
    user.python(code)
    assert (user.home / "state").read_text() == "new"


def test_mcp_answers_on_standard_streams_through_a_server_and_after_that_was_killed(reader):
    def ask(method, params):
        server.stdin.write(json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode() + b"\n")
        server.stdin.flush()
        return json.loads(server.stdout.readline())["result"]

    log, search = reader.home / "job.log", {"name": "pond_search", "arguments": {"query": "walrus"}}
    code = (
        "import subprocess, sys; log = open('job.log', 'wb'); "
        "job = subprocess.Popen('pond.exe serve --transport none', stdin=subprocess.DEVNULL, stderr=log); "
        "sys.stdin.read(); job.kill()"
    )
    log.touch()
    with ExitStack() as stack:
        job = stack.enter_context(reader.start(["python.exe", "-Sc", code], **PIPES))
        eventually(lambda: "Serving" in log.read_text(), seconds=120)
        server = stack.enter_context(reader.start(["pond.exe", "mcp"], **PIPES))
        me = {"name": "test", "version": "1"}
        ask("initialize", {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": me})
        server.stdin.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}\n')
        found = ask("tools/call", search)
        assert "pond_search" in log.read_text()
        job.stdin.close()
        eventually(lambda: not list((reader.local / "pond/state/relay").iterdir()))
        assert ask("tools/call", search) == found
        counted = ask("tools/call", {"name": "pond_sql", "arguments": {"query": "select 41 + count(*) from sessions"}})
    assert "横浜" in found["content"][0]["text"] and "42" in counted["content"][0]["text"]
    assert server.returncode == 0


def test_a_socket_is_refused_with_the_way_out(reader):
    assert "use a port" in reader.pond("serve", "--socket", "pond.sock", status=1).stderr


def test_cmd_gives_a_program_its_words_variables_and_folder(user):
    (folder := user.home / "R&D (1)").mkdir()
    step = Step(["python.exe", "-Sc", wine.TELL, *wine.WORDS], {"X": "a & b (c)"})
    assert json.loads(user.cmd(shells.line([step], named(folder), "cmd")).stdout) == [
        wine.WORDS,
        "a & b (c)",
        named(folder),
    ]


def recalled(user):
    """Have cmd run the hook that `pond init` wrote for Claude Code. Standard error lists what it imported."""
    [group] = json.loads((user.home / ".claude/settings.json").read_bytes())["hooks"]["UserPromptSubmit"]
    event = {"hook_event_name": "UserPromptSubmit", "session_id": "new", "prompt": QUESTION}
    event["cwd"] = named(user.project / "src")
    return user.cmd(group["hooks"][0]["command"], input=json.dumps(event), env={"PYTHONPROFILEIMPORTTIME": "1"})


@contextmanager
def as_scheduled(user):
    """Wine keeps a task, but runs none. So start its action, and end that process alone, as Task Scheduler does."""
    task = ElementTree.parse(user.local / "pond/state/schedule.xml")
    line = '"{}" {}'.format(*(task.findtext(f".//{{*}}{name}") for name in ("Command", "Arguments")))
    code = "import subprocess, sys; job = subprocess.Popen(sys.argv[1]); sys.stdin.read(); job.kill()"
    with user.start(["python.exe", "-Sc", code, line], **PIPES):
        yield


def test_the_scheduled_task_syncs_and_answers_a_hook_that_cmd_runs(user):
    user.synced_on_linux().pond("init", "--yes", "--recall", "--no-embeddings")
    relay, log = user.local / "pond/state/relay", user.local / "pond/state/schedule.log"
    with as_scheduled(user):
        eventually(lambda: "Serving" in log.read_text(), seconds=120)
        write_session(user.home / ".claude", conversation("the narwhal is new", session="s2"), "s2")
        eventually(lambda: ids(user.json("search", "narwhal")), seconds=240)
        answer = eventually(lambda: (done := recalled(user)).stdout and done, seconds=240)
        assert "walrus" in json.loads(answer.stdout)["hookSpecificOutput"]["additionalContext"]
        assert "pond_cli.relay" in answer.stderr and "subprocess" not in answer.stderr  # so the server answered
        assert len(list(relay.iterdir())) == 1
    eventually(lambda: not list(relay.iterdir()))
    user.pond("init", "--undo", "--yes")
    assert not (user.home / ".claude/settings.json").exists()
    assert not user.json("schedule", "status")["installed"]
