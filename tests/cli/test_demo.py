import json
from io import StringIO

import pytest

from pond_cli.app import App
from pond_cli.root import run
from pond_core import Archive
from support import plugins
from support.claude_code_files import user, write
from support.environment import pond


def demo(cwd, *arguments):
    app = App(StringIO(), StringIO(), cwd, {})
    return run(["demo", *arguments, "--format", "json"], app), json.loads(app.stdout.getvalue())


def test_the_demo_shows_search_get_and_restore_and_leaves_nothing_behind(home, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("POND_STORAGE_PATH", str(tmp_path / "mine"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "codex"))
    shown = pond("demo", cwd=tmp_path).stdout
    marks = [
        "$ pond search",
        "retry loop because",
        "$ pond get-session",
        "$ pond resume",
        "claude --resume",
        "codex resume",
    ]
    assert [mark for mark in marks if mark not in shown] == []
    assert [*home.iterdir(), *tmp_path.iterdir()] == []


def test_a_kept_store_can_be_used_and_made_again(tmp_path):
    for _ in range(2):
        status, report = demo(tmp_path, "--keep", "store")
        assert (status, report["storage_path"]) == (0, str(tmp_path / "store"))
    with Archive.open(tmp_path / "store") as archive:
        assert archive.search("spatial index").sessions[0].project == "/home/dev/trailmap"


def test_samples_are_never_mixed_with_real_sessions(tmp_path):
    with Archive.open(tmp_path / "store") as archive:
        archive.sync("claude-code", path=write(tmp_path, [user("a", "mine")]))
        status, report = demo(tmp_path, "--keep", "store")
        assert status == 2 and "holds real sessions" in report["error"]["message"]
        assert len(archive.sessions().sessions) == 1


@pytest.mark.parametrize(
    ("plugin", "adapter"), [("claude-code", "claude-code"), ("codex", "codex-cli"), ("none", None)]
)
def test_one_adapter_is_enough(tmp_path, monkeypatch, plugin, adapter):
    plugins.only(monkeypatch, lambda name: name == plugin)
    status, report = demo(tmp_path)
    if adapter:
        assert (status, report["steps"][-1]["result"]["adapter"]) == (0, adapter)
    else:
        assert (status, report["error"]["code"]) == (2, "unknown_adapter")
