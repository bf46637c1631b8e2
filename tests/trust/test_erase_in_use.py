"""Erasing as it is used: real sessions of every client, forks, and a server at work."""

import json
import re
import shutil

import pytest

from pond_core import Archive
from pond_core.adapters import json_lines
from pond_core.store.originals import archived_files
from support import codex_files as codex
from support.environment import CORPUS, needs_shared, pond, pond_json
from support.searching import model_folder
from support.serving import eventually, post, running_server
from support.sessions import append, canonical_rows, conversation, restored, said, table, write_session
from support.traces import files_holding

MARKER = "zyxquorblat"
ROOTS = {
    "chatgpt-export": "chatgpt-export/DumeeApp",
    "claude-ai-export": "claude-ai-export/ai-chat-md-export",
    "codex-cli": "codex/mock-model",
    "cursor": "cursor/git-ai",
    "gemini-cli": "gemini-cli/mock-model",
    "hermes": "hermes/rungraph",
    "openclaw": "openclaw/mock-model",
    "opencode": "opencode/rungraph",
    "pi-coding-agent": "pi/mock-model",
}


def originals(archive):
    sessions = [row["session_id"] for row in canonical_rows(archive)["sessions"]]
    store = archive._context.store
    return {name: [b"".join(file.chunks()) for file in archived_files(store, name)] for name in sessions}


@needs_shared
@pytest.mark.slow
@pytest.mark.parametrize("adapter", ROOTS)
def test_a_real_session_goes_and_its_neighbours_stay_as_they_were(archive, tmp_path, adapter):
    root = shutil.copytree(CORPUS / ROOTS[adapter], tmp_path / "root", copy_function=shutil.copyfile)
    archive.sync(adapter, path=root)
    before = originals(archive)
    victim = max(before, key=lambda name: sum(map(len, before[name])))
    gone = {session.session_id for session in archive.erase(victim, dry_run=True).erased}
    kept = {name: files for name, files in before.items() if name not in gone}
    elsewhere = (repr(kept) + repr(gone)).lower()
    words = sorted(set(re.findall(r"(?<=[ \"])\w{9,}", repr(before[victim]))), key=lambda word: (-len(word), word))
    marker = next(word for word in words if word.lower() not in elsewhere)
    assert files_holding(archive.location, marker)

    archive.erase(victim)
    archive.sync(adapter, path=root, verify=True)
    assert (files_holding(archive.location, marker), originals(archive)) == ([], kept)
    assert archive.verify().damage == []


def test_a_codex_fork_that_needs_the_erased_history_is_warned_of(archive, home, tmp_path):
    root, pointing, copying = home / ".codex", codex.timed_id(10), codex.timed_id(20)
    history = codex.turn(2, MARKER, "A", 10)
    base = {"history_mode": "paginated", "history_base": {"thread_id": codex.THREAD, "end_ordinal_exclusive": 7}}
    codex.write(root, [codex.header()], history)
    opening = [codex.header(pointing, forked_from_id=codex.THREAD, **base)]
    path = codex.write(root, opening, codex.turn(11, "b", "B", 20), first_ordinal=7)
    codex.write(root, [codex.header(copying, forked_from_id=codex.THREAD), *history], codex.turn(21, "c", "C", 20))
    archive.sync()

    plan = archive.erase(codex.THREAD, dry_run=True)
    assert [session.session_id for session in plan.continuations] == [pointing, copying]
    assert [warning.split()[0] for warning in plan.warnings] == [pointing]
    archive.erase([codex.THREAD, copying])
    assert files_holding(archive.location, MARKER) == []
    assert list(restored(archive, pointing, tmp_path / "out").values()) == [path.read_bytes()]


def test_a_copilot_log_keeps_growing_after_its_subagent_is_erased(archive, home):
    def event(text, **fields):
        return {"type": "user.message", "id": f"e{len(text)}", "data": {"content": text}} | fields

    (path := home / ".copilot/session-state/s/events.jsonl").parent.mkdir(parents=True)
    path.write_bytes(json_lines([event("one"), event(MARKER, agentId="a")]))
    archive.sync()
    archive.erase("s/a")
    append(path, json_lines([event("and two")]))
    archive.sync()
    assert said(archive, "s") == ["one", "and two"]

    append(path, json_lines([event(f"more {MARKER}", agentId="a"), event("and then three")]))
    assert (archive.sync().skipped, said(archive, "s")) == ([], ["one", "and two", "and then three"])
    assert (files_holding(archive.location, MARKER), archive.verify().damage) == ([], [])


@pytest.mark.slow
def test_erase_and_redact_beside_a_server_that_syncs_and_embeds(root, home):
    (config := home / ".config/pond/config.toml").parent.mkdir(parents=True)
    config.write_text(f"[embeddings]\nenabled = true\nmodel = {json.dumps(str(model_folder()))}")
    erased = write_session(root, conversation(f"my automobile {MARKER} will not start", "check the battery"))
    kept = write_session(root, conversation("the dough is qvxplorbnat7", session="s2"), "s2")
    store = home / ".local/share/pond"

    with running_server("--with-sync") as server:

        def found(query, mode):
            reply = post(server.client, "search", query=query, mode=mode)
            assert reply.status_code == 200, reply.text
            return [session["session_id"] for session in reply.json()["sessions"]]

        eventually(lambda: found("dough", "fts") and table(store, "vectors_384").count_rows() == 3, 300)
        eventually(lambda: found("car", "vector")[:1] == ["s1"])  # the server reads a commit once it is on disk
        append(erased, conversation(f"in flight {MARKER}", start=2))
        pond("erase", "s1", "--yes")
        pond("redact", "qvxplorbnat7", "--yes")
        append(erased, conversation(f"later {MARKER}", start=3))
        append(kept, conversation("let it rise, qvxplorbnat7", start=1, session="s2"))
        eventually(lambda: found("rise", "fts") and table(store, "vectors_384").count_rows() == 2, 300)
        assert "s1" not in found("car", "vector")
        assert found(MARKER, "exact") == found("qvxplorbnat7", "fts") == []
        assert pond_json("sql", "SELECT session_id FROM sessions")["rows"] == [{"session_id": "s2"}]
        assert "Traceback" not in server.log()

    assert files_holding(home, MARKER) == [str(erased.relative_to(home))]
    assert files_holding(home, "qvxplorbnat7") == [str(kept.relative_to(home))]
    with Archive.open(store) as archive:
        assert archive.verify().damage == []
