"""Each fault that `pond doctor` names, caused here, and mended by the command that it gives."""

import json
import os
import re
import shlex
import shutil

import pytest

from pond_adapter_claude.code import ClaudeCodeAdapter
from pond_core import Archive
from pond_core.plugins import Installed
from support import plugins
from support.environment import BIN
from support.sessions import append, conversation, lines, write_session

ROOTS = ".claude .codex .copilot .cursor .gemini .hermes .openclaw .config/opencode .pi/agent"
slow = pytest.mark.slow


class Failing(ClaudeCodeAdapter):
    def parse(self, original, state=None):
        raise MemoryError


class Patient:
    def __init__(self, home, machine):
        self.home, self.machine, self.store = home, machine, home / ".local/share/pond"

    def findings(self, *options, status=1):
        return self.machine.pond("doctor", *options, "--format", "json", status=status)["findings"]

    def fault(self, *options):
        (found,) = (each for each in self.findings(*options) if each["state"] == "fault")
        return found

    def is_mended(self, *expected, options=()):
        """Each fault has its expected words, and none is left after their commands."""
        faults = [each for each in self.findings(*options) if each["state"] == "fault"]
        assert len(faults) == len(expected), faults
        assert all(words in each["text"] for words, each in zip(expected, faults, strict=True)), faults
        for mend in dict.fromkeys(each["mend"] for each in faults):
            _, *words = shlex.split(mend)
            self.machine.pond(*words, *["--yes"] * (words[0] == "init"))
        return bool(self.findings(*options, status=0))

    def edit(self, file, old, new):
        text = (self.home / file).read_text()
        assert re.search(old, text)
        (self.home / file).write_text(re.sub(old, new, text))

    def configure(self, text):
        (self.home / ".config/pond").mkdir(parents=True, exist_ok=True)
        (self.home / ".config/pond/config.toml").write_text(text)

    def connect(self, *roots):
        for root in roots:
            (self.home / root).mkdir(parents=True, exist_ok=True)
        self.machine.pond("init", "--yes", "--recall", "--handoff")


@pytest.fixture
def patient(home, machine, monkeypatch):
    """It has Claude Code's sessions, but no client to connect, which saves starting servers."""
    write_session(home / "sessions", conversation("an aardvark"))
    patient = Patient(home, machine)
    monkeypatch.setattr(
        "pond_cli.setup.plan.is_here",
        lambda client, env: client.root.is_dir() and not client.shares_root and client.name != "claude-code",
    )
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "sessions"))
    machine.has("systemctl")
    machine.pond("init", "--yes")
    return patient


def aged(folder):
    """Move the times in a folder of the store's records back by years."""
    with Archive.open() as archive:
        for name in (f"{folder.name}/{file.name}" for file in folder.glob("*.json")):
            text = re.sub(r"\d{4}-\d\d-\d\dT", "2020-01-01T", json.dumps(archive._context.store.read_json(name)))
            archive._context.store.write_json(name, json.loads(text))


def test_every_client_is_sound_after_init_and_undo_leaves_nothing(home, machine):
    machine.has("systemctl")
    write_session(home / ".claude", conversation("an aardvark"))
    patient = Patient(home, machine)
    patient.connect(*ROOTS.split())
    shown = machine.pond("doctor", "--timeout=300")
    assert shown.count("connected: ") == len(ROOTS.split()) and "Nothing needs mending" in shown
    assert "connected: plugin, recall, handoff" in shown and "connected: MCP server, skill, hooks" in shown
    assert machine.pond("init", "--format", "json")["changes"] == []
    machine.pond("init", "--undo", "--yes")
    assert [path.name for root in ROOTS.split() for path in (home / root).iterdir()] == ["projects"]


@slow
def test_a_machine_with_no_store_and_no_schedule(home, machine):
    machine.has("systemctl")
    options = ("--storage-path", home / "my store")
    assert Patient(home, machine).is_mended("there is none at", "it is off", options=options)


@slow
def test_a_machine_that_has_no_scheduler_is_only_told_so(home, machine):
    machine.pond("init", "--yes")
    assert "no systemd user session" in machine.pond("doctor")


def test_a_configuration_that_cannot_be_read(home, machine):
    patient = Patient(home, machine)
    patient.configure("[storage")
    assert "config.toml" in patient.fault()["text"]


@slow
@pytest.mark.parametrize("files", ["tables/conversation*/data/*", "tables/sessions*/_versions/*"])
def test_a_damaged_store(patient, files):
    hit = list(patient.store.glob(files))
    assert hit
    for file in hit:
        file.write_bytes(b"\0" * file.stat().st_size)
    faults = [each for each in patient.findings() if each["state"] == "fault"]
    assert faults[0]["mend"] == "pond verify --repair"
    patient.machine.pond("verify", "--repair")
    patient.findings(status=0)


@slow
def test_a_large_store_that_has_not_been_checked_for_long(patient, monkeypatch):
    monkeypatch.setattr("pond_cli.doctor.keeping.READ_WHOLE_BYTES", 0)
    patient.machine.pond("verify")
    aged(patient.store / "checks")
    assert patient.is_mended("last read through")


@slow
def test_a_large_store_in_which_a_check_has_found_damage(patient, monkeypatch):
    monkeypatch.setattr("pond_cli.doctor.keeping.READ_WHOLE_BYTES", 0)
    for file in patient.store.glob("tables/originals*/data/*"):
        file.write_bytes(b"\0" * 8 + file.read_bytes()[8:])
    patient.machine.pond("verify", status=6)
    assert patient.is_mended("the store is damaged")


@slow
def test_a_sync_that_is_long_ago(patient):
    aged(patient.store / "hosts")
    assert patient.is_mended("none since")


@slow
def test_a_machine_that_never_synced_into_a_shared_store(patient):
    patient.configure('[sync]\nhost = "laptop"')
    assert patient.is_mended("never synced")


@slow
def test_a_file_that_cannot_be_read_fails_the_sync_and_is_named(patient):
    (patient.home / ".hermes").mkdir()
    patient.connect()
    (patient.home / ".hermes/state.db").write_bytes(b"no database" * 100)
    patient.machine.pond("sync", status=1)
    failed, unread = (each for each in patient.findings() if each["state"] == "fault")
    assert "the last one failed" in failed["text"] and "state.db" in unread["text"]
    (patient.home / ".hermes/state.db").unlink()
    assert patient.is_mended("the last one failed")


@slow
def test_a_client_of_which_nothing_is_archived(patient):
    patient.configure("[adapters.claude-code]\nenabled = false")
    shutil.rmtree(patient.store)
    patient.machine.pond("sync")
    patient.configure("")
    assert patient.is_mended("none is archived")


@slow
def test_a_backup_that_is_missing_or_cut_short_or_behind(patient):
    backup = patient.home / "sessions.pond"
    patient.configure(f"[backup]\nto = '{backup}'")
    assert patient.is_mended("none has been made")
    os.truncate(backup, 100)
    assert patient.is_mended("cut short")
    aged(patient.store / "backups")
    write_session(patient.home / "sessions", conversation("a badger", session="s2"), "s2")
    patient.machine.pond("sync", "claude-code")
    assert patient.is_mended("lacks what came after")


@slow
def test_a_schedule_that_has_stopped(patient):
    (patient.machine.folder / "active").unlink()
    assert patient.is_mended("does not have the job running")


@slow
def test_a_schedule_that_does_not_know_where_a_client_has_moved(patient, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(patient.home / "100% moved"))
    assert patient.is_mended("set up without CODEX_HOME")


@slow
def test_a_file_on_which_the_adapter_failed(patient, monkeypatch):
    write_session(patient.home / "sessions", conversation("a badger", session="s2"), "s2")
    with Archive.open(adapters=[Failing()]) as archive:
        archive.sync()
    assert "pond rebuild claude-code" in [each["mend"] for each in patient.findings()]
    patient.machine.pond("rebuild", "claude-code")
    patient.machine.pond("sync")
    patient.findings(status=0)


@slow
def test_a_client_whose_format_has_changed(patient, monkeypatch):
    (file,) = (patient.home / "sessions").rglob("*.jsonl")
    append(file, lines({"type": "hologram", "sessionId": "s1"}))
    patient.machine.pond("sync")
    found = patient.fault()
    assert "hologram" in found["text"] and found["mend"] == "pond plugins install --upgrade pond-adapter-claude"


@slow
def test_a_client_whose_adapter_is_not_installed(patient, monkeypatch):
    (patient.home / ".gemini/tmp").mkdir(parents=True)
    with monkeypatch.context() as patch:
        plugins.without(patch, "gemini")
        assert patient.fault()["mend"] == "pond plugins install pond-adapter-gemini"


@slow
def test_a_plugin_that_is_gone_or_does_not_load(patient, tmp_path, monkeypatch):
    known = Installed.load(os.environ)
    known.packages["pond-acme"] = ["pond-acme"]
    known.save(os.environ)
    assert patient.fault()["mend"] == "pond plugins install"
    (tmp_path / "pond_acme-1.dist-info").mkdir()
    (tmp_path / "pond_acme-1.dist-info/METADATA").write_text("Name: pond-acme\nVersion: 1\n")
    (tmp_path / "pond_acme-1.dist-info/entry_points.txt").write_text("[pond]\nacme = no_such_module\n")
    monkeypatch.syspath_prepend(tmp_path)
    found = patient.fault()
    assert "no_such_module" in found["text"] and found["mend"] == "pond plugins install --upgrade pond-acme"


@slow
def test_handoffs_without_baton(patient, monkeypatch):
    patient.connect(".gemini")
    plugins.without(monkeypatch, "baton")
    assert patient.fault()["mend"] == "pond plugins install pond-baton"


@slow
def test_a_client_that_came_after_init(patient):
    (patient.home / ".cursor").mkdir()
    assert patient.is_mended("lacks Pond's MCP server", "lacks Pond's skill")


@slow
@pytest.mark.parametrize(
    ("root", "file", "old", "new", "words"),
    [
        (".cursor", "mcp.json", str(BIN), "/moved", "cannot be started"),
        (".cursor", "mcp.json", '"mcp"', '"--storage-path", "/no/store", "mcp"', "command for the MCP server"),
        (".cursor", "mcp.json", f"{BIN}/pond", "/old/bin/pond-0.1", "cannot be started"),
        (".cursor", "hooks.json", str(BIN), "/moved", "gave no answer"),
        (".cursor", "skills/pond/SKILL.md", "pond_search", "pond_find", "up to date"),
        (".codex", "config.toml", "sha256:", "sha256:0", "not trusted"),
        (".hermes", "config.yaml", "  - pond\n", "", "not enabled"),
        (".pi/agent", "extensions/pond/pond.json", str(BIN), "/moved", "cannot be started"),
        (".config/opencode", "plugins/pond-recall.js", str(BIN), "/moved", "cannot be started"),
    ],
)
def test_a_connection_that_has_broken(patient, root, file, old, new, words):
    patient.connect(root)
    patient.edit(f"{root}/{file}", old, new)
    assert patient.is_mended(words)


@slow
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"mcp"', '"mcp", "--storage-path=OTHER"', "by its --storage-path"),
        ('"args"', '"env": {"POND_STORAGE_PATH": "OTHER"}, "args"', "by its POND_STORAGE_PATH"),
    ],
)
def test_a_client_that_searches_another_store(patient, old, new, cause):
    patient.connect(".cursor")
    patient.edit(".cursor/mcp.json", old, new.replace("OTHER", str(patient.home / "other")))
    assert patient.is_mended(f"opens another store, {patient.home / 'other'}, {cause}")


@slow
def test_the_store_that_init_was_given_is_the_one_checked(home, machine):
    machine.has("systemctl")
    (home / ".cursor").mkdir()
    machine.pond("init", "--yes", "--recall", "--storage-path", home / "arch")
    assert f"set the clients to --storage-path {home}/arch" in machine.pond("doctor")
    faults = Patient(home, machine).findings("--storage-path", home / "else")
    assert sum("opens another store" in each["text"] for each in faults) == 2


@slow
def test_what_only_the_user_can_mend_is_named(patient):
    patient.connect(".cursor")
    patient.edit(".cursor/mcp.json", '"mcp"', '"mcp", "--bogus"')
    assert patient.fault()["mend"].endswith("added to `pond`: --bogus")
    patient.edit(".cursor/mcp.json", f"{BIN}/pond", "/old/wrapper")
    assert "/old/wrapper, which is not there" in patient.fault()["text"]


@slow
def test_a_folder_in_which_init_cannot_write(patient):
    (patient.home / ".cursor").mkdir(0o555)
    assert f"chmod u+w {patient.home}/.cursor" in [each["mend"] for each in patient.findings()]


def test_clients_have_their_titles_and_antigravity_is_not_gemini_cli(patient):
    (patient.home / ".gemini/antigravity-cli").mkdir(parents=True)
    (patient.home / ".config/Code/User/globalStorage/rooveterinaryinc.roo-cline/tasks").mkdir(parents=True)
    subjects = {each["subject"] for each in patient.findings()}
    assert {"Antigravity", "Roo Code"} <= subjects and "Gemini CLI" not in subjects
    assert "gemini-cli" not in patient.machine.pond("init", "--dry-run")


@slow
def test_a_working_entry_of_the_users_making_needs_no_mending(patient):
    patient.connect(".cursor")
    (patient.home / "pond").symlink_to(BIN / "pond")
    patient.edit(".cursor/mcp.json", str(BIN), str(patient.home))
    assert any("answers, but" in each["text"] for each in patient.findings(status=0))


@slow
def test_settings_that_turn_pond_off_or_cannot_be_read(patient):
    patient.connect(".gemini")
    patient.edit(".gemini/settings.json", r"\A\{", '{"hooksConfig": {"enabled": false},')
    assert "`hooksConfig.enabled` is false" in patient.fault()["text"]
    patient.edit(".gemini/settings.json", r"\A\{", "{{")
    assert "settings.json cannot be read" in patient.fault()["text"]


def test_a_command_that_hangs_is_ended_with_what_it_started(home, machine):
    (home / ".cursor").mkdir()
    os.mkfifo(home / "held")
    (home / "pond").write_text(f"#!/bin/sh\nexec 3> {home}/held\n/bin/sleep 600 &\nwait\n")
    (home / "pond").chmod(0o755)
    entry = {"command": str(home / "pond"), "args": ["mcp"]}
    (home / ".cursor/mcp.json").write_text(json.dumps({"mcpServers": {"pond": entry}}))
    held = os.open(home / "held", os.O_RDONLY | os.O_NONBLOCK)
    assert "did not answer within 0.5 s" in machine.pond("doctor", "--timeout=0.5", status=1)
    os.set_blocking(held, True)
    assert os.read(held, 1) == b"", "nothing holds it open any more"
    os.close(held)


def test_a_missing_embedding_model_is_named_and_not_fetched(patient, monkeypatch, tmp_path):
    monkeypatch.setenv("POND_EMBEDDINGS_ENABLED", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    [found] = (each for each in patient.findings() if each["subject"] == "meaning")
    assert found["state"] == "fault" and "is not on this machine" in found["text"]
