"""Which sessions come along with the one that is asked for."""

import json
from pathlib import Path

import pytest

from pond_core import Archive
from pond_core.plugins import Registry
from pond_core.testing import exchanges, read_transcripts

TIME = "2026-01-01T00:00:00.000Z"
IDS = {
    name: f"019b0000-0000-7000-8000-00000000000{n}" for n, name in enumerate(("base", "fork", "kid", "grandkid", "x"))
}
NAMES = {session_id: name for name, session_id in IDS.items()}


def rollout(root, name, *prompts, first=0, **meta):
    header = {"id": IDS[name], "timestamp": TIME, "cwd": "/srv/app"} | meta
    said = [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": text}]} for text in prompts]
    records = [("session_meta", header), *(("response_item", payload) for payload in said)]
    lines = [
        json.dumps({"timestamp": TIME, "ordinal": ordinal, "type": kind, "payload": payload}) + "\n"
        for ordinal, (kind, payload) in enumerate(records, first)
    ]
    path = root / f"sessions/2026/01/01/rollout-2026-01-01T00-00-00-{IDS[name]}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(lines))


def spawned_by(name):
    return {"source": {"subagent": {"thread_spawn": {"parent_thread_id": IDS[name]}}}}


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    root, elsewhere = tmp_path_factory.mktemp("codex"), tmp_path_factory.mktemp("claude")
    based = {"thread_id": IDS["base"], "end_ordinal_exclusive": 2, "end_byte_offset": 1}
    rollout(root, "base", "shared start", "only in the base")
    rollout(root, "fork", "only in the fork", first=2, forked_from_id=IDS["base"], history_base=based)
    rollout(root, "kid", "look", **spawned_by("fork"))
    rollout(root, "grandkid", "look closer", **spawned_by("kid"))
    rollout(root, "x", "orphan", first=2, history_base=based | {"thread_id": "lost"})
    with Archive.open(tmp_path_factory.mktemp("store")) as archive:
        archive.sync("codex-cli", path=root)
        archive.resume(IDS["base"], to="claude-code", out_dir=elsewhere)
        archive.sync("claude-code", path=elsewhere)
        yield archive


def names(response):
    return [NAMES[session.session_id] for session in response.sessions]


def test_descendants_of_the_same_client_come_along_at_any_depth(archive, tmp_path):
    assert names(archive.resume(IDS["base"], out_dir=tmp_path)) == ["base", "fork", "kid", "grandkid"]
    assert len(list(tmp_path.rglob("*.jsonl"))) == 4


def test_a_required_session_comes_along_but_only_subagents_move(archive, tmp_path):
    response = archive.resume(IDS["fork"], out_dir=tmp_path, cwd="/new")
    assert names(response) == ["fork", "kid", "grandkid", "base"]
    assert [b'"/new"' in Path(one.files[0]).read_bytes() for one in response.sessions] == [True, True, True, False]
    assert [bool(one.changes) for one in response.sessions] == [True, True, True, False]


def test_a_required_session_that_is_not_archived_is_named(archive, tmp_path):
    assert "also needs the session lost" in archive.resume(IDS["x"], out_dir=tmp_path).render()


def test_another_client_also_gets_the_history_that_a_fork_only_points_at(archive, tmp_path):
    archive.resume(IDS["fork"], to="pi-coding-agent", out_dir=tmp_path)
    (restored,) = read_transcripts(Registry.installed().get("pi-coding-agent"), tmp_path).values()
    assert exchanges(restored.messages) == [("user", "shared start only in the fork")]
