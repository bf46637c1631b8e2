"""What a hook keeps of a session goes when the session, or a value in it, does."""

import json

import pytest

from support.environment import pond, pond_json

MARKER = "zanzibarquokka"


def compacted(folder, name, project):
    record = {"type": "user", "uuid": f"u-{name}", "sessionId": name, "cwd": str(project)}
    said = {"role": "user", "content": f"Rename the {MARKER if name == 'gone' else 'heron'} module"}
    (path := folder / f"{name}.jsonl").write_text(json.dumps(record | {"message": said}) + "\n")
    pond("hook", input=json.dumps({"hook_event_name": "PreCompact", "session_id": name, "transcript_path": str(path)}))


def holders(folder, word):
    return sorted(path for path in folder.rglob("*") if path.is_file() and word.encode() in path.read_bytes())


@pytest.mark.parametrize("removal", [("erase", "gone"), ("redact", MARKER)])
def test_ponds_own_briefs_and_handoffs_go_too(removal, home, tmp_path):
    state = home / ".local/state/pond"
    for name in ("gone", "kept"):
        compacted(tmp_path, name, "/on/another/machine")
    pond(*removal, "--dry-run")
    assert len(holders(state, MARKER)) == 2
    pond(*removal, "--yes")
    assert holders(state, MARKER) == []
    assert len(holders(state, "heron")) == 2


def test_a_handoff_in_the_project_goes_and_is_named(tmp_path):
    compacted(tmp_path, "gone", tmp_path)
    [handoff] = holders(tmp_path / ".baton", MARKER)
    assert str(handoff) in pond_json("erase", "gone", "--yes")["leftovers"]
    assert holders(tmp_path / ".baton", MARKER) == []
