"""`pond hook` and its setup, without a client."""

import json
import tomllib

import pytest

from pond_cli.setup import hooks
from pond_core import InvalidRequest
from support.environment import CORPUS, needs_shared, pond
from support.past import FACT, KEY, QUESTION

THEIRS = {"hooks": [{"type": "command", "command": "their-hook"}]}


def hook(name, *options, **fields):
    event = {"hook_event_name": name, "session_id": "now", "cwd": "/srv/elsewhere"} | fields
    answer = pond("hook", *options, input=json.dumps(event)).stdout
    return answer and json.loads(answer)["hookSpecificOutput"]["additionalContext"]


def test_a_prompt_gets_a_pointer_once_and_never_to_its_own_session(past):
    store = ("--storage-path", past)
    assert FACT in hook("UserPromptSubmit", *store, prompt=f"--{QUESTION}")
    assert hook("UserPromptSubmit", *store, prompt=QUESTION) == ""
    assert hook("UserPromptSubmit", *store, prompt=QUESTION, session_id="from-claude") == ""


def test_a_recalled_credential_is_masked(past):
    block = hook("UserPromptSubmit", "--storage-path", past, prompt="How does ci/publish_wheels.sh log in?")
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


def test_setup_is_idempotent_keeps_other_settings_and_can_be_undone(tmp_path):
    original = {"model": "opus", "hooks": {"UserPromptSubmit": [THEIRS]}}
    settings = tmp_path / "settings.json"
    settings.write_text(json.dumps(original))

    def configure(**wanted):
        return hooks.configure("claude-code", tmp_path, ["/my tools/pond", "--storage-path", "/s"], **wanted)

    assert configure(recall=True, handoff=True, dry_run=True) == [settings]
    assert hooks.installed("claude-code", tmp_path) == set()
    assert configure(recall=True, handoff=True) == [settings]
    assert configure(recall=True, handoff=True) == []
    theirs, ours = json.loads(settings.read_text())["hooks"]["UserPromptSubmit"]
    assert theirs == THEIRS
    assert ours["hooks"][0]["command"] == "'/my tools/pond' hook --client claude-code --storage-path /s"
    configure(recall=False, handoff=True)
    assert hooks.installed("claude-code", tmp_path) == {"handoff"}
    configure(recall=False, handoff=False)
    assert json.loads(settings.read_text()) == original


def test_codex_trusts_only_ponds_hooks_and_another_hooks_trust_moves_with_it(tmp_path):
    config, listed = tmp_path / "config.toml", tmp_path / "hooks.json"
    config.write_text('# mine\nmodel = "m"\n')
    hooks.configure("codex-cli", tmp_path, ["pond"], recall=True, handoff=False)
    settings = json.loads(listed.read_text())
    settings["hooks"]["UserPromptSubmit"] += [THEIRS, THEIRS]
    listed.write_text(json.dumps(settings))
    config.write_text(f'{config.read_text()}[hooks.state."{listed}:user_prompt_submit:2:0"]\ntrusted_hash = "theirs"\n')

    assert hooks.configure("codex-cli", tmp_path, ["pond"], recall=True, handoff=False) == []
    hooks.configure("codex-cli", tmp_path, ["pond"], recall=False, handoff=False)
    state = tomllib.loads(config.read_text())["hooks"]["state"]
    assert state == {f"{listed}:user_prompt_submit:1:0": {"trusted_hash": "theirs"}}
    assert config.read_text().startswith('# mine\nmodel = "m"\n')


@pytest.mark.parametrize(
    ("name", "text"), [("hooks.json", "{,"), ("hooks.json", '{"hooks": []}'), ("config.toml", "[")]
)
def test_a_file_that_cannot_be_read_is_named_and_nothing_changes(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InvalidRequest, match=name):
        hooks.configure("codex-cli", tmp_path, ["pond"], recall=True, handoff=True)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, text)]
