"""Against the real Codex."""

import json
import shlex
import sys

import pytest

from pond_core import Archive
from pond_core.model.text import search_text
from support.clients import Client, history
from support.environment import CORPUS, needs_shared

pytestmark = [pytest.mark.clients, pytest.mark.slow]

# Only the app server can fork and revert without a terminal.
FORK_AND_REVERT = """
import json, subprocess
server = subprocess.Popen(["codex", "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
replies = map(json.loads, server.stdout)

def call(method, **params):
    print(json.dumps({"id": method, "method": method, "params": params}), file=server.stdin, flush=True)
    return next(reply for reply in replies if reply.get("id") == method)["result"]

def turn(thread, text):
    started = call("turn/start", threadId=thread, input=[{"type": "text", "text": text}])
    next(reply for reply in replies if reply.get("method") == "turn/completed")
    return started["turn"]["id"]

call("initialize", clientInfo={"name": "test", "version": "0"}, capabilities={"experimentalApi": True})
thread = call("thread/start")["thread"]["id"]
turn(thread, "KEPT")
call("thread/revert", threadId=thread, beforeTurnId=turn(thread, "REVERTED"))
turn(thread, "INSTEAD")
fork = call("thread/fork", threadId=thread)["thread"]["id"]
turn(fork, "FORKED")
server.stdin.close()
server.wait()
print(thread, fork)
"""


@pytest.fixture
def codex(tmp_path):
    return Client("codex-cli", tmp_path / "home")


@pytest.fixture
def archive(tmp_path):
    with Archive.open(tmp_path / "store") as archive:
        yield archive


def prompts(archive, thread):
    messages = (m for m in archive.transcript(thread).messages if m.role == "user" and not (m.superseded or m.replayed))
    return list(filter(None, map(search_text, messages)))


def test_reverted_and_forked_threads_resume_on_another_machine(tmp_path, codex, archive):
    thread, fork = codex.shell(shlex.join([sys.executable, "-c", FORK_AND_REVERT])).out.split()
    archive.sync("codex-cli", path=codex.root)
    assert (prompts(archive, thread), prompts(archive, fork)) == (["KEPT", "INSTEAD"], ["FORKED"])
    assert archive.sql("SELECT sum(output_tokens) FROM messages WHERE NOT replayed")[0][0].as_py() == 40

    elsewhere = Client("codex-cli", tmp_path / "elsewhere")
    (cwd := tmp_path / "new project").mkdir()
    for session, expected in ((fork, ["KEPT", "INSTEAD", "FORKED"]), (thread, ["KEPT", "INSTEAD"])):
        restored = archive.resume(session, out_dir=elsewhere.root, cwd=cwd).sessions[0]
        sent = json.dumps(history(elsewhere.resume(restored.resume_command, "NEXT"), "NEXT"))
        assert [word for word in ("KEPT", "REVERTED", "INSTEAD", "FORKED") if word in sent] == expected
        assert f"<cwd>{cwd}</cwd>" in sent
    assert archive.sync("codex-cli", path=elsewhere.root).sessions_added == 0
    assert prompts(archive, thread) == ["KEPT", "INSTEAD", "NEXT"]


def test_an_archived_thread_resumes(tmp_path, codex, archive):
    codex.run("exec", "--skip-git-repo-check", "FIRST")
    archive.sync("codex-cli", path=codex.root)
    thread = archive.sessions().sessions[0].session_id
    codex.run("archive", thread)
    archive.sync("codex-cli", path=codex.root)
    elsewhere = Client("codex-cli", tmp_path / "elsewhere")
    restored = archive.resume(thread, out_dir=elsewhere.root).sessions[0]
    assert "archived_sessions" in restored.files[0]
    assert "FIRST" in json.dumps(history(elsewhere.resume(restored.resume_command, "NEXT"), "NEXT"))


@needs_shared
def test_a_thread_of_an_old_version_goes_on_as_itself(tmp_path, codex, archive):
    thread = "019a085e-04c1-7f81-a09e-9555f6a1fb40"  # 0.47
    (path,) = (CORPUS / "codex").rglob(f"*{thread}.jsonl")
    archive.sync("codex-cli", path=path)
    before, asked = [message.id for message in archive.transcript(thread).messages], prompts(archive, thread)
    restored = archive.resume(thread, out_dir=codex.root, cwd=tmp_path).sessions[0]
    sent = history(codex.resume(restored.resume_command, "NEXT"), "NEXT")
    assert json.dumps(asked[0]) in json.dumps(sent)
    archive.sync("codex-cli", path=codex.root)
    assert prompts(archive, thread) == [*asked, "NEXT"]
    assert [message.id for message in archive.transcript(thread).messages][: len(before)] == before
