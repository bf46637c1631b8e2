"""`pond hook`, without a client."""

import json
from contextlib import nullcontext
from uuid import uuid4

import pytest

from pond_cli import relay
from pond_core import Archive
from support.environment import CORPUS, needs_shared, pond
from support.past import FACT, KEY, QUESTION
from support.searching import add, session
from support.serving import running_server


def hook(name, *options, **fields):
    event = {"hook_event_name": name, "session_id": "now", "cwd": "/srv/billing"} | fields
    answer = pond("hook", *options, input=json.dumps(event)).stdout
    return answer and json.loads(answer)["hookSpecificOutput"]["additionalContext"]


def test_a_prompt_gets_a_pointer_once_and_never_to_its_own_session(past):
    store = ("--storage-path", past)
    assert FACT in hook("UserPromptSubmit", *store, prompt=f"--{QUESTION} \ud83d")
    assert hook("UserPromptSubmit", *store, prompt=QUESTION) == ""
    assert hook("UserPromptSubmit", *store, prompt=QUESTION, session_id="from-claude") == ""


@pytest.mark.parametrize("served", [False, True], ids=["alone", "through a server"])
def test_a_prompt_recalls_from_its_own_folder_unless_the_config_widens_that(tmp_path, monkeypatch, served):
    acme, rival, config = tmp_path / "acme", tmp_path / "rival", tmp_path / "wider.toml"
    acme.mkdir()
    rival.mkdir()
    config.write_text(f"[recall]\nalso_from = ['{acme}/']")
    monkeypatch.setenv("POND_STORAGE_PATH", str(tmp_path / "store"))
    with Archive.open(tmp_path / "store") as archive:
        add(archive, session("old", FACT, project=str(acme)))

    def recalls(runs_in, *options, **fields):
        monkeypatch.chdir(runs_in)
        return FACT in hook("UserPromptSubmit", *options, prompt=QUESTION, session_id=str(uuid4()), **fields)

    with running_server(cwd=acme) if served else nullcontext():
        assert not served or relay.run(["recall", "--cwd=.", QUESTION], timeout=60)
        assert [recalls(rival, cwd=str(acme)), recalls(acme, cwd=str(rival))] == [True, False]
        assert [recalls(acme, cwd=None), recalls(rival, cwd=None)] == [True, False]
        assert recalls(rival, "--config-file", config, cwd=str(rival))


def test_a_pointer_is_dated_by_the_users_day(past, monkeypatch):
    monkeypatch.setenv("TZ", "America/Los_Angeles")
    assert "· 2026-01-01 ·" in hook("UserPromptSubmit", "--storage-path", past, prompt=QUESTION)


def test_a_recalled_credential_is_masked(past):
    block = hook(
        "UserPromptSubmit", "--storage-path", past, cwd="/srv/ci", prompt="How does ci/publish_wheels.sh log in?"
    )
    assert "The publish job" in block and KEY not in block


@pytest.mark.parametrize(
    "stdin",
    [
        "",
        "[1]",
        '{"hook_event_name": "Stop", "session_id": "s"}',
        '{"hook_event_name": "SessionStart", "session_id": "s", "source": "startup"}',
        '{"hook_event_name": "UserPromptSubmit", "session_id": "s"}',
        '{"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": "there is no store yet"}',
        '{"hook_event_name": "PreCompact", "session_id": "s", "transcript_path": "gone.jsonl"}',
    ],
)
def test_a_hook_never_fails(stdin):
    assert pond("hook", "--no-such-option", input=stdin).stdout == ""


@needs_shared
def test_a_missed_capture_is_made_after_the_compaction():
    source = next((CORPUS / "claude-code/ai-sessions").rglob("*.jsonl"))
    brief = hook("SessionStart", source="compact", session_id=source.stem, transcript_path=str(source))
    assert brief.startswith("<baton-handoff>") and "script.js" in brief
