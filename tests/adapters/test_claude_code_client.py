"""Against the real Claude Code."""

import json
import shutil

import pytest

from pond_core import Archive
from support.claude_code_files import SESSION
from support.clients import Client, history

pytestmark = [pytest.mark.clients, pytest.mark.slow]


@pytest.fixture
def claude(tmp_path):
    client = Client("claude-code", tmp_path / "home")
    client.run("-p", "FIRST", "--session-id", SESSION, script=[{"text": "ANSWER"}])
    return client


@pytest.fixture
def archive(tmp_path, claude):
    with Archive.open(tmp_path / "store") as archive:
        archive.sync("claude-code", path=claude.root)
        yield archive


@pytest.mark.parametrize(
    "folder", ["my app", "süß 项目 🐟", "/".join(["deep" * 20] * 3)], ids=["space", "wide", "long"]
)
def test_a_moved_session_goes_on_as_itself(tmp_path, claude, archive, folder):
    before = [message.id for message in archive.transcript(SESSION).messages]
    shutil.rmtree(claude.root / "projects")
    (cwd := tmp_path / folder).mkdir(parents=True)
    restored = archive.resume(SESSION, out_dir=claude.root, cwd=cwd).sessions[0]
    # --continue looks only in the folder that Claude Code derives from the working directory.
    assert "ANSWER" in json.dumps(history(claude.run("--continue", "-p", "SECOND", cwd=cwd), "SECOND"))
    assert "SECOND" in json.dumps(history(claude.resume(restored.resume_command, "THIRD"), "THIRD"))
    assert archive.sync("claude-code", path=claude.root).sessions_added == 0
    after = archive.transcript(SESSION).messages
    assert [message.id for message in after][: len(before)] == before
    assert not any(message.superseded or message.replayed or "~" in message.id for message in after)


def test_a_session_that_went_on_elsewhere_is_restored_as_it_ended(tmp_path, claude, archive):
    moved = archive.resume(SESSION, out_dir=claude.root, cwd=tmp_path).sessions[0]
    claude.resume(moved.resume_command, "SECOND")
    archive.sync("claude-code", path=claude.root)
    shutil.rmtree(claude.root / "projects")
    restored = archive.resume(SESSION, out_dir=claude.root).sessions[0]
    assert "SECOND" in json.dumps(history(claude.resume(restored.resume_command, "THIRD"), "THIRD"))


def test_a_real_fork_is_paid_for_once(claude, archive):
    claude.run("-p", "SECOND", "--resume", SESSION, "--fork-session")
    archive.sync("claude-code", path=claude.root)
    answers = archive.sql(
        "SELECT session_id, replayed, output_tokens FROM messages WHERE role = 'assistant'"
    ).to_pylist()
    assert sorted((row["session_id"] == SESSION, row["replayed"], row["output_tokens"]) for row in answers) == [
        (False, False, 10),
        (False, True, 10),
        (True, False, 10),
    ]


def test_a_real_fork_is_linked_although_its_parent_went_on(claude, archive):
    claude.run("-p", "SECOND", "--resume", SESSION, "--fork-session")
    claude.run("-p", "THIRD", "--resume", SESSION)
    archive.sync("claude-code", path=claude.root)
    links = archive.sql("SELECT parent_session_id, relation FROM sessions ORDER BY relation").to_pylist()
    assert {tuple(link.values()) for link in links} == {(SESSION, "fork"), (None, None)}
    assert archive.transcript(SESSION).session.relation is None
