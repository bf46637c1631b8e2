"""The real clients as judges of sessions that are hard to restore."""

import shutil
from datetime import UTC, datetime

import pytest

from pond_core import Archive, ToolCall
from pond_core.model.branches import live_branch
from pond_core.restore.conversation import plain_conversation
from pond_core.testing import exchanges
from support.clients import Client, history
from support.environment import CORPUS, needs_shared
from support.model_requests import sent

pytestmark = [needs_shared, pytest.mark.clients, pytest.mark.slow]

PROMPT = "Carry-on"
FOLDERS = {
    "claude-code": ("claude-code/claude-code-log", "claude-code/entireio-cli", "claude-code/entireio-git-sync"),
    "pi-coding-agent": ("pi/Irrlicht",),
    "codex-cli": ("codex/entireio-git-sync", "codex/Irrlicht"),
    "copilot-cli": ("copilot-cli/Irrlicht",),
    "cursor": ("cursor/git-ai", "cursor/git-ai-ide"),
    "chatgpt-export": ("chatgpt-export/DumeeApp",),
    "claude-ai-export": ("claude-ai-export/ai-chat-md-export",),
}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("hard")
    with Archive.open(scratch / "store") as archive:
        for adapter, folders in FOLDERS.items():
            for folder in folders:
                archive.sync(adapter, path=shutil.copytree(CORPUS / folder, scratch / folder))
        yield archive


def resumed(archive, session_id, target, home):
    client = Client(target, home)
    command = archive.resume(session_id, to=target, out_dir=client.root, cwd=home).sessions[0].resume_command
    return sent(history(client.resume(command, PROMPT), PROMPT))


@pytest.mark.parametrize(
    ("client", "session_id"),
    [
        ("claude-code", "03eb5929"),
        ("claude-code", "033c8aac"),
        ("pi-coding-agent", "019e6d52-a5d5"),
        ("pi-coding-agent", "25f1e2bb"),
    ],
)
def test_the_live_branch_is_what_the_sessions_own_client_sends(archive, client, session_id, tmp_path):
    messages = archive.transcript(session_id).messages
    branch, request = live_branch(messages), resumed(archive, session_id, client, tmp_path)
    last = max((at for at, message in enumerate(branch) if message.compaction), default=0)
    calls = [part.name for message in branch[last:] for part in message.parts if isinstance(part, ToolCall)]
    theirs = [entry[2] for entry in request if entry[0] == "call"]
    assert calls == (theirs[len(theirs) - len(calls) :] if last else theirs)
    heard = " ".join(" ".join(entry[1].split()) for entry in request if entry[0] == "assistant")
    for message in messages[branch[last].seq :] if last else messages:
        for _, text in (entry for entry in exchanges([message]) if entry[0] == "assistant" and len(entry[1]) > 80):
            assert (text in heard) == (message in branch), text


def test_after_a_cleared_context_the_client_sends_only_the_end_of_the_live_branch(archive, tmp_path):
    """Nothing was rewound, so Pond keeps what came before."""
    branch = live_branch(archive.transcript("4931d45a").messages)
    calls = [part.name for message in branch for part in message.parts if isinstance(part, ToolCall)]
    theirs = [entry[2] for entry in resumed(archive, "4931d45a", "claude-code", tmp_path) if entry[0] == "call"]
    assert 0 < len(theirs) < len(calls)
    assert calls[-len(theirs) :] == theirs


@pytest.mark.parametrize(
    ("source", "target"), [(source, target) for source in FOLDERS for target in [*FOLDERS][:3] if source != target]
)
def test_the_longest_session_of_each_source_reaches_the_model_whole(archive, source, target, tmp_path):
    longest = f"SELECT session_id FROM sessions WHERE source_agent = '{source}' ORDER BY message_count DESC, 1"
    origin = archive.transcript(archive.sql(longest)["session_id"][0].as_py())
    expected = exchanges(plain_conversation(origin, destination="", now=datetime.now(UTC)).transcript.messages)
    request = resumed(archive, origin.session.id, target, tmp_path)
    calls = [entry[1:3] for entry in expected if entry[0] == "call"]
    assert [entry[2:] for entry in request if entry[0] == "call"] == calls
    assert sum(entry[0] == "result" for entry in request) == len(calls)
    heard = "".join("".join(entry[1].split()) for entry in request if entry[0] in ("user", "assistant"))
    assert all("".join(entry[1].split()) in heard for entry in expected if entry[0] != "call")


def test_a_format_that_codex_has_dropped_still_continues_there(archive, tmp_path):
    (_, first), *_ = exchanges(
        plain_conversation(archive.transcript("031d3ab5"), destination="", now=datetime.now(UTC)).transcript.messages
    )
    request = resumed(archive, "031d3ab5", "codex-cli", tmp_path)
    assert first in " ".join(" ".join(entry[1].split()) for entry in request if entry[0] == "user")
