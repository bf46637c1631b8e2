"""The prompts that a client's history has, above all of sessions whose transcripts are gone."""

import json
import sqlite3
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest

from pond_adapter_gemini.projects import project_hash
from pond_core import Archive, ResumeAllRequest
from pond_core.adapters import iso_time, json_lines
from pond_core.config import Config
from pond_core.model.text import search_text
from pond_core.wire import from_json
from support.claude_code_files import OTHER, SESSION, assistant, user, write
from support.originals import originals

THEN = int(datetime(2026, 3, 1, 10, tzinfo=UTC).timestamp())
CLIENTS = ("claude-code", "codex-cli", "gemini-cli", "qwen-code", "antigravity", "oh-my-pi")


def iso(after):
    return iso_time(datetime.fromtimestamp(THEN + after, UTC))


def put(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def typed(text, after=0, session=SESSION, project="/srv/app", **more):
    line = {"display": text, "pastedContents": {}, "timestamp": (THEN + after) * 1000, "project": project}
    return line | ({"sessionId": session} if session else {}) | more


def claude_log(home, *lines):
    (home / ".claude/projects").mkdir(parents=True, exist_ok=True)
    return put(home / ".claude/history.jsonl", json_lines(lines))


def gemini_log(folder, *texts):
    rows = [{"sessionId": SESSION, "type": "user", "message": t, "timestamp": iso(n)} for n, t in enumerate(texts)]
    put(folder / "logs.json", json.dumps(rows, indent=2).encode())


def gemini_chat(folder, session, text):
    records = [
        {"sessionId": session, "projectHash": "x", "startTime": iso(0)},
        {"id": f"u-{session}", "timestamp": iso(2), "type": "user", "content": text},
    ]
    return put(folder / f"chats/session-2026-03-01T10-00-{session[:8]}.jsonl", json_lines(records))


def log_of(client, home, text):
    """One prompt of `SESSION` in `/srv/app`, whose transcript is gone."""
    if client == "claude-code":
        claude_log(home, typed(text))
    elif client == "codex-cli":
        put(home / ".codex/history.jsonl", json_lines([{"session_id": SESSION, "ts": THEN, "text": text}]))
        with closing(sqlite3.connect(home / ".codex/state_5.sqlite")) as db, db:
            db.execute("CREATE TABLE threads AS SELECT ? AS id, '/srv/app' AS cwd", [SESSION])
    elif client == "gemini-cli":
        put(home / ".gemini/tmp/app/.project_root", b"/srv/app")
        gemini_log(home / ".gemini/tmp/app", text)
    elif client == "qwen-code":
        other = {"uuid": "u", "sessionId": OTHER, "type": "user", "cwd": "/srv/app", "timestamp": iso(0)}
        other["message"] = {"role": "user", "parts": [{"text": "Hi"}]}
        put(home / f".qwen/projects/-srv-app/chats/{OTHER}.jsonl", json_lines([other]))
        gemini_log(home / ".qwen/tmp" / project_hash("/srv/app"), text)
    elif client == "antigravity":
        line = {"display": text, "timestamp": THEN * 1000, "workspace": "/srv/app", "conversationId": SESSION}
        put(home / ".gemini/antigravity-cli/history.jsonl", json_lines([line]))
    else:
        (home / ".omp/agent").mkdir(parents=True)
        with closing(sqlite3.connect(home / ".omp/agent/history.db")) as db, db:
            columns = "1 AS id, ? AS prompt, ? AS created_at, '/srv/app' AS cwd, ? AS session_id"
            db.execute(f"CREATE TABLE history AS SELECT {columns}", [text, THEN, SESSION])


def opened(home, *excluded):
    config = from_json(Config, {"sync": {"exclude_projects": list(excluded)}})
    return Archive.open(home / "store", config=config, env={"HOME": str(home)})


@pytest.fixture
def archive(home):
    with opened(home) as archive:
        yield archive


def said(archive, session=SESSION):
    messages = archive.transcript(session).messages
    return [text for message in messages if not message.superseded and (text := search_text(message))]


def prompts(archive):
    rows = archive.sql("SELECT search_text FROM messages WHERE role = 'user' ORDER BY timestamp").to_pylist()
    return [row["search_text"] for row in rows]


def reasons(report):
    return " ".join(skipped.reason for skipped in report.skipped)


@pytest.mark.parametrize("client", CLIENTS)
def test_the_prompts_of_a_deleted_session_are_a_session(home, archive, client):
    log_of(client, home, "Count the herons")
    assert not archive.sync().problems
    (hit,) = archive.search("herons").sessions
    session = archive.transcript(hit.session_id).session
    assert (session.id, session.source_agent, session.project) == (SESSION, client, "/srv/app")
    assert session.created_at.timestamp() == THEN
    again = archive.sync()
    assert (again.archived, again.drift) == (0, [])


def test_such_a_session_says_what_it_lacks_and_is_restored_only_when_named(home, archive, tmp_path):
    log = claude_log(home, typed("Count the herons"), typed("/model opus", 1), typed("!ls", 2))
    archive.sync()
    assert said(archive) == ["Count the herons", "! ls"]
    assert archive.transcript(SESSION).messages[0].content.startswith("[No answers]")
    everything = archive.run(ResumeAllRequest())
    assert (everything.restored, "1 session" in everything.warnings[0]) == ([], True)
    (exact,) = archive.resume(SESSION, out_dir=tmp_path / "exact", exact=True).sessions
    assert (tmp_path / f"exact/pond-prompts/{SESSION}.jsonl").read_bytes() == log.read_bytes()
    assert exact.resume_command is None
    assert archive.resume(SESSION, out_dir=tmp_path / "new").sessions[0].actual_fidelity == "foreign"


def test_pastes_stand_in_their_places(home, archive):
    pastes = {"1": {"content": "inline egret"}, "2": {"contentHash": "00ff"}}
    claude_log(home, typed("See [Pasted text #1 +3 lines] and [Pasted text #2 +90 lines]", pastedContents=pastes))
    put(home / ".claude/paste-cache/00ff.txt", b"cached bittern")
    assert not (archive.sync(dry_run=True).skipped or archive.sync().skipped)
    assert " ".join(said(archive)).split() == ["See", "inline", "egret", "and", "cached", "bittern"]


@pytest.mark.parametrize("logged", ["before the sweep", "after the sweep"])
def test_a_session_with_a_transcript_gains_no_message(home, archive, tmp_path, logged):
    lines = typed("/feedback on the egrets", -5), typed("Count the herons"), typed("/exit", 9000)
    transcript = write(home / ".claude", [user("u", "Count the herons"), assistant("a", "Nine", "u")])
    if logged == "before the sweep":
        claude_log(home, *lines)
    archive.sync()
    transcript.unlink()
    claude_log(home, *lines)
    assert archive.sync().messages_added == 0
    archive.rebuild()
    assert prompts(archive) == ["Count the herons"]
    kinds = [archive.search(word, mode="exact", within="all").sessions[0].matches for word in ("herons", "egrets")]
    assert list(map(len, kinds)) == [1, 1]
    (restored,) = archive.resume(SESSION, out_dir=tmp_path / "out").sessions
    assert restored.files == (str(tmp_path / "out" / transcript.relative_to(home / ".claude")),)


@pytest.mark.parametrize("asked", ["before the first sync", "later", "after the sweep"])
def test_a_side_question_is_found_and_does_not_become_the_last_prompt(home, archive, tmp_path, asked):
    transcript = write(home / ".claude", [user("u", "Count the herons"), assistant("a", "Nine", "u")])
    whole, lines = transcript.read_bytes(), [typed("Count the herons"), typed("/btw", 50)]
    if asked != "before the first sync":
        claude_log(home, *lines)
        archive.sync()
    if asked == "after the sweep":
        transcript.unlink()
    for after, bird in ((60, "egrets"), (70, "storks")):
        lines.append(typed(f"/btw and the {bird}?", after))
        claude_log(home, *lines)
        report = archive.sync()
        assert (report.problems, report.skipped, report.drift) == ([], [], [])
    for _ in range(2):
        for bird in ("herons", "egrets", "storks"):
            for options in ({}, {"mode": "exact", "within": "all"}):
                (hit,) = archive.search(bird, **options).sessions
                assert (hit.session_id, len(hit.matches)) == (SESSION, 1)
        assert said(archive) == ["Count the herons", "Nine"]
        archive.rebuild()
    (restored,) = archive.resume(SESSION, out_dir=tmp_path / "out").sessions
    assert [Path(file).read_bytes() for file in restored.files] == [whole]
    assert archive.verify().damage == []
    archive.erase(SESSION)
    claude_log(home, *lines, typed("/btw more egrets?", 80))
    archive.sync()
    assert b"egrets" not in originals(archive)


@pytest.mark.parametrize("with_the_transcript", [True, False])
def test_a_side_question_neither_moves_its_session_nor_escapes_its_exclusion(home, with_the_transcript):
    write(home / ".claude", [user("u", "kept")])
    moved = [user("v", "Hello", sessionId=OTHER), user("w", "HIDDEN", "v", sessionId=OTHER, cwd="/srv/secret")]
    write(home / ".claude", moved, f"-srv-app/{OTHER}.jsonl")
    with opened(home, "/srv/secret") as archive:
        if not with_the_transcript:
            archive.sync()
        claude_log(home, typed("/btw egrets", 60, project="/srv/app/docs"), typed("/btw HIDDEN", 60, session=OTHER))
        archive.sync()
        assert b"HIDDEN" not in originals(archive)
        for _ in range(2):
            assert [(hit.session_id, hit.project) for hit in archive.search("egrets").sessions] == [
                (SESSION, "/srv/app")
            ]
            archive.rebuild()


@pytest.mark.parametrize("client", ["claude-code", "antigravity", "oh-my-pi"])
def test_a_side_question_alone_is_archived_once(home, archive, client):
    log_of(client, home, "/btw and the egrets?")
    assert not archive.sync().problems
    assert prompts(archive) == said(archive) == ["/btw and the egrets?"]


def test_a_side_question_of_a_deleted_session_stands_among_its_prompts(home, archive):
    texts = ["Count the herons", "/btw and the egrets?", "Go on"]
    claude_log(home, *(typed(text, 60 * n) for n, text in enumerate(texts)))
    for step in (archive.sync, archive.rebuild):
        step()
        assert said(archive) == texts


def test_prompts_from_after_the_last_sync_of_a_transcript_follow_it(home, archive):
    transcript = write(home / ".claude", [user("u", "Go on"), assistant("a", "Nine", "u")])
    claude_log(home, typed("Go on"))
    archive.sync()
    transcript.unlink()
    claude_log(home, typed("Go on"), typed("Go on", 600), typed("And the egrets", 700))
    for step in (archive.sync, archive.rebuild):
        step()
        assert said(archive) == ["Go on", "Nine", "Go on", "And the egrets"]
        assert "replaced" not in archive.export(SESSION).render()
    assert "ends 2 prompts before" in " ".join(archive.resume(SESSION).notes)


@pytest.mark.parametrize(("text", "added"), [("Go on", []), ("And the egrets", ["And the egrets"])])
def test_a_prompt_from_just_after_the_last_one_is_told_by_its_words(home, archive, text, added):
    transcript = write(home / ".claude", [user("u", "Go on")])
    archive.sync()
    transcript.unlink()
    claude_log(home, typed(text, 2))
    archive.sync()
    assert said(archive) == ["Go on", *added]


def test_a_late_transcript_claims_its_unnamed_lines_and_takes_them_along_when_erased(home, archive):
    claude_log(home, typed("ERASED herons", session=None), typed("And the egrets", 4000, None))
    archive.sync()
    transcript = write(home / ".claude", [user("u", "ERASED herons")])
    for step in (archive.sync, archive.rebuild):
        step()
        assert [hit.session_id for hit in archive.search("herons").sessions] == [SESSION]
    transcript.unlink()
    archive.erase(SESSION)
    for step in (archive.rebuild, lambda: archive.sync(verify=True)):
        assert (prompts(archive), b"ERASED" in originals(archive)) == (["And the egrets"], False)
        assert not step().problems
    assert prompts(archive) == ["And the egrets"]


def test_a_folder_that_is_named_by_a_hash_is_excluded_or_else_named_by_an_erase(home):
    write(home / ".claude", [user("u", "Hi", sessionId=OTHER)], f"-srv-app/{OTHER}.jsonl")
    gemini_log(home / ".qwen/tmp" / project_hash("/srv/secret"), "HIDDEN")
    with opened(home, "/srv/secret") as archive:
        assert "excluded" in reasons(archive.sync(include_unknown=True))
        gemini_log(home / ".gemini/tmp" / project_hash("/srv/unheard-of"), "Count the herons")
        archive.sync(include_unknown=True)
        assert b"HIDDEN" not in originals(archive)
        assert "kept 1 session" in " ".join(archive.erase(project="/srv/app").warnings)


def test_a_transcript_that_turns_up_takes_over(home, archive, tmp_path):
    claude_log(home, typed("Count the herons"))
    archive.sync()
    write(home / ".claude", [user("u", "Count the herons"), assistant("a", "Nine", "u")])
    archive.sync()
    assert said(archive) == ["Count the herons", "Nine"]
    assert len(archive.search("herons").sessions[0].matches) == 1
    (restored,) = archive.resume(SESSION, out_dir=tmp_path / "out").sessions
    assert (restored.actual_fidelity, len(restored.files)) == ("native", 1)
    assert not archive.verify().damage


def test_a_prompt_of_this_moment_waits_for_its_transcript(home, archive, monkeypatch):
    claude_log(home, typed("Count the herons", int(time.time()) - THEN))
    assert "may follow" in reasons(archive.sync())
    monkeypatch.setattr("pond_core.sync.prompt_logs._TRANSCRIPT_SECONDS", 0)
    assert archive.sync().sessions_added == 1


def test_a_trimmed_history_takes_nothing_back(home, archive):
    lines = [typed(f"Prompt {number}", number) for number in range(5)]
    for kept in (lines[:4], lines[1:]):
        claude_log(home, *kept)
        archive.sync()
    assert said(archive) == [line["display"] for line in lines]


def test_exclusions_and_erases_reach_the_lines_of_one_session_alone(home):
    third, fourth = SESSION.replace("a", "c"), SESSION.replace("a", "d")
    write(home / ".claude", [user("u", "kept")])
    write(home / ".claude", [user("v", "HIDDEN", sessionId=OTHER, cwd="/srv/secret")], f"-srv-secret/{OTHER}.jsonl")
    hidden = [typed("HIDDEN", session=name, project="/srv/secret") for name in (OTHER, third, None)]
    claude_log(home, typed("/btw egrets"), typed("ERASED", session=fourth), *hidden)
    with opened(home, "/srv/secret") as archive:
        assert archive.sync().sessions_added == 2
        archive.erase(fourth)
        archive.sync(verify=True)
        assert [word in originals(archive) for word in (b"egrets", b"HIDDEN", b"ERASED")] == [True, False, False]


def test_lines_without_a_session_add_only_what_no_transcript_has(home, archive):
    write(home / ".claude", [user("u", "Count the  herons")])
    claude_log(home, typed("Count the herons", session=None), typed("And the egrets", 4000, None))
    archive.sync()
    archive.sync(verify=True)
    assert prompts(archive) == ["Count the  herons", "And the egrets"]


def test_what_gemini_logs_after_clear_is_not_the_first_sessions(home, archive):
    folder = home / ".gemini/tmp/app"
    gemini_log(folder, "Count the herons", "/clear", "ERASED egrets")
    chats = gemini_chat(folder, SESSION, "Count the herons"), gemini_chat(folder, OTHER, "ERASED egrets")
    report = archive.sync()
    assert (report.sessions_added, "repeat archived prompts" in reasons(report)) == (2, True)
    for chat in chats:
        chat.unlink()
    archive.erase(OTHER)
    assert "may be an erased one's" in reasons(archive.sync())
    assert b"ERASED" not in originals(archive)


def test_damage_and_idle_sessions_are_counted_and_a_renamed_key_is_drift(home, archive):
    lines = [typed("Count the herons"), typed("/exit", session=OTHER), {"sessionId": SESSION, "said": "egrets"}]
    first, *rest = json_lines(lines).splitlines(keepends=True)
    put(claude_log(home), b'\xef\xbb\xbf{"display":"torn egr' + first.replace(b"\n", b"\r\n") + b"".join(rest))
    report = archive.sync()
    assert (report.failed, said(archive), "/exit" in reasons(report)) == (0, ["Count the herons"], True)
    assert ["damaged" in problem.reason for problem in report.problems] == [True]
    assert archive.search("torn egr", mode="exact", within="all").sessions
    assert [each.type for each in report.drift[0].unread] == ["prompt-history/no-content"]


def test_values_of_any_type_stop_nothing(home, archive):
    odd = [None, 7, -1e30, [], {"a": 1}, "", "../x", "0001-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]
    keys = ("display", "pastedContents", "timestamp", "project", "sessionId")
    lines = [
        typed("[Pasted text #1]", session=name) | {key: value}
        for name in (SESSION, None)
        for key in keys
        for value in odd
    ]
    claude_log(home, *lines, typed("Count the herons", session=OTHER))
    report = archive.sync()
    assert (report.problems, said(archive, OTHER)) == ([], ["Count the herons"])
    assert originals(archive).count(b"\n") == len(lines) + 1
