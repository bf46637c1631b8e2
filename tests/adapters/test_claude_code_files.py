"""What Claude Code and Claude Desktop keep outside a session's transcript."""

import json
import shutil

import pytest

from pond_adapter_claude.code import ClaudeCodeAdapter
from pond_core import Archive
from pond_core.adapters import Source, json_lines
from pond_core.config import Config
from pond_core.model.text import search_text
from pond_core.testing import read_transcripts
from pond_core.wire import from_json
from support.claude_code_files import OTHER, SESSION, assistant, record, user, write
from support.originals import originals

CLAUDE = ClaudeCodeAdapter()
THIRD = "cccccccc-0000-4000-8000-000000000003"


@pytest.fixture
def archive(tmp_path):
    with Archive.open(tmp_path / "store", adapters=[CLAUDE], config=Config(), env={"HOME": str(tmp_path)}) as archive:
        yield archive


def put(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data if isinstance(data, bytes) else json.dumps(data).encode())


def tokens(archive):
    query = "SELECT model, sum(input_tokens + output_tokens) AS n FROM messages WHERE NOT replayed GROUP BY model"
    return {row["model"]: row["n"] for row in archive.sql(query).to_pylist() if row["n"]}


def cowork_task(app, files):
    description = {
        "cliSessionId": SESSION,
        "cwd": "/sessions/x",
        "title": "Logbook",
        "userSelectedFolders": ["/srv/log"],
    }
    folder = app / "Claude/local-agent-mode-sessions/account/team"
    put(folder, {"local_1.json": description})
    put(folder / "local_1", {".audit-key": b"secret", ".claude/.credentials.json": b"secret"} | files)


@pytest.mark.parametrize(
    "app",
    [
        "Library/Application Support",
        ".config",
        "AppData/Roaming",
        "AppData/Local/Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming",
    ],
)
def test_cowork_is_found_by_default(tmp_path, archive, app):
    transcript = json_lines([user("u", "sort the log", cwd="/sessions/x"), assistant("a", "Done.", "u", tokens=(3, 4))])
    kept = {"audit.jsonl": transcript, "uploads/log.csv": b"1,2"}
    cowork_task(tmp_path / app, {f".claude/projects/-sessions-x/{SESSION}.jsonl": transcript} | kept)
    assert archive.sync().sessions_added == 1
    session = archive.transcript(SESSION).session
    assert (session.title, session.project, tokens(archive)) == ("Logbook", "/srv/log", {"claude-sonnet-4-6": 7})
    archive.resume(SESSION, out_dir=tmp_path / "out")
    restored = {path.name for path in (tmp_path / "out").rglob("*") if path.is_file()}
    assert restored == {f"{SESSION}.jsonl", "audit.jsonl", "log.csv", "local_1.json"}


def test_a_cowork_task_without_a_transcript_is_read_from_its_log(tmp_path):
    def logged(entry, **fields):
        return (
            {key: entry[key] for key in ("type", "uuid", "message")}
            | {"_audit_timestamp": "2026-03-01T10:00:00Z"}
            | fields
        )

    prompt = user("u", "sort the log")
    log = [logged(prompt), logged(prompt, isReplay=True), logged(assistant("c", "Mine.", "u"), parent_tool_use_id="t")]
    cowork_task(tmp_path, {"audit.jsonl": json_lines([*log, logged(assistant("a", "Done."))])})
    found = read_transcripts(CLAUDE, tmp_path)
    assert [search_text(m) for m in found[SESSION].messages] == ["sort the log", None, "Done."]
    assert (found[SESSION].session.title, found[SESSION].messages[0].timestamp.hour) == ("Logbook", 10)
    assert search_text(found[f"{SESSION}/agent-t"].messages[0]) == "Mine."


SIDE_FILES = {
    f"file-history/{SESSION}/0a1b@v1": b"before the edit",
    f"image-cache/{SESSION}/1.png": b"\x89PNG",
    f"tasks/{SESSION}/1.json": b"{}",
    f"todos/{SESSION}-agent-{SESSION}.json": b"[]",
    "plans/calm-blue-heron.md": b"# Plan",
    "plans/calm-blue-heron-agent-a1.md": b"# A subagent's plan",
    "paste-cache/00ff.txt": b"pasted",
}


@pytest.fixture
def root(tmp_path):
    root = tmp_path / ".claude"
    write(root, [user("u", "plan it", slug="calm-blue-heron")])
    history = {"display": "See", "pastedContents": {"1": {"contentHash": "00ff"}}, "sessionId": SESSION}
    put(root, SIDE_FILES | {"history.jsonl": history, "plans/nobodys.md": b"?", f"file-history/{OTHER}/x@v1": b"?"})
    return root


@pytest.mark.parametrize("moved", [False, True])
def test_what_the_sweep_deletes_beside_a_transcript_is_restored(tmp_path, archive, root, moved):
    archive.sync()
    shutil.rmtree(root)
    archive.resume(SESSION, cwd=tmp_path if moved else None)
    restored = {path.relative_to(root).as_posix(): path.read_bytes() for path in root.rglob("*") if path.is_file()}
    assert {name: data for name, data in restored.items() if not name.startswith("projects/")} == SIDE_FILES


def test_a_plan_that_went_on_does_not_block_a_restore(archive, root):
    archive.sync()
    shutil.rmtree(root / "projects")
    put(root, {"plans/calm-blue-heron.md": b"another"})
    archive.resume(SESSION)
    assert (root / "projects").is_dir()
    assert (root / "plans/calm-blue-heron.md").read_bytes() == b"another"


def test_side_files_belong_to_their_session_also_in_a_folder_of_backups(tmp_path, root):
    for path in (root, tmp_path):
        owners = {found.name: found.sidecar_of for found in CLAUDE.discover(path) if isinstance(found, Source)}
        assert owners.pop(f"file-history/{OTHER}/x@v1") == OTHER
        assert owners.pop(f"pond-prompts/{SESSION}.jsonl") == SESSION
        assert owners == dict.fromkeys(SIDE_FILES, SESSION) | {f"projects/-srv-app/{SESSION}.jsonl": None}


def test_titles_in_other_files_are_used(tmp_path):
    write(tmp_path, [user("u", "one")])
    write(tmp_path, [{"type": "summary", "summary": "The first", "leafUuid": "u"}], f"-srv-app/{OTHER}.jsonl")
    write(tmp_path, [user("w", "three", sessionId=THIRD)], f"-srv-app/{THIRD}.jsonl")
    write(tmp_path, [{"entries": [{"sessionId": THIRD, "customTitle": "Mine"}]}], "-srv-app/sessions-index.json")
    titles = {name: found.session.title for name, found in read_transcripts(CLAUDE, tmp_path).items()}
    assert titles == {SESSION: "The first", OTHER: None, THIRD: "Mine"}


@pytest.mark.parametrize("sign", ["the parent stopped", "session_id", "opened later", None])
def test_a_fork_is_linked_where_the_files_show_which_came_first(tmp_path, sign):
    def transcript(name, own, hour):
        marks = {"session_id": OTHER} if sign == "session_id" else {}
        opened = [{"type": "queue-operation", "timestamp": f"2026-03-01T{hour}:00:00Z"}] * (sign == "opened later")
        records = [*opened, user("u", "start"), assistant("a", "Started.", "u", **marks), *own]
        write(tmp_path, [entry | {"sessionId": name} for entry in records], f"-srv-app/{name}.jsonl")

    transcript(OTHER, [] if sign == "the parent stopped" else [user("p", "on", "a")], 10)
    transcript(SESSION, [user("f", "aside", "a")], 11)
    found = {name: one.session for name, one in read_transcripts(CLAUDE, tmp_path).items()}
    assert (found[SESSION].parent_session_id, found[SESSION].relation) == (sign and OTHER, sign and "fork")
    assert found[OTHER].parent_session_id is None


def test_an_advisor_and_a_compaction_count_once_under_their_own_models(tmp_path, archive):
    steps = [
        {"type": "message", "input_tokens": 10, "output_tokens": 1},
        {"type": "advisor_message", "model": "wise", "input_tokens": 500, "output_tokens": 50},
    ]
    answers = [assistant(uuid, "x", response="r", tokens=(10, 1), model="main") for uuid in "ab"]
    for answer in answers:
        answer["message"]["usage"]["iterations"] = steps
    write(tmp_path / ".claude", answers)
    calls = [{"sent": {"model": "small"}}, {"came": {"usage": {"input_tokens": 70, "output_tokens": 7}}}]
    log = [record("attachment", f"c{n}", attachment={"type": "model_call"} | call) for n, call in enumerate(calls)]
    write(tmp_path / ".claude", log, f"-srv-app/{SESSION}/subagents/model-calls/calls.jsonl.record")
    archive.sync()
    assert tokens(archive) == {"main": 11, "wise": 550, "small": 77}


@pytest.mark.parametrize("agent", ["a1b2c3d", "a1b2c3d4e5f6a7b8c"])
def test_a_subagents_tokens_count_in_its_parent_until_its_own_file_is_archived(tmp_path, archive, agent):
    first = assistant("x", "Looking.", "p", tokens=(100, 10), model="small", isSidechain=True)
    last = assistant("y", "Found.", "x", tokens=(200, 20), model="small", isSidechain=True)
    progress = record("progress", "g", data={"type": "agent_progress", "agentId": agent, "message": first})
    details = {"agentId": agent, "totalTokens": 220, "usage": last["message"]["usage"]}
    result = user("r", [{"type": "tool_result", "tool_use_id": "t", "content": "Found."}], toolUseResult=details)
    root = tmp_path / ".claude"
    write(root, [progress, result])
    write(root, [progress, result, user("f", "on", "r", sessionId=OTHER)], f"-srv-app/{OTHER}.jsonl")
    archive.sync()
    assert tokens(archive) == {"small": 330}
    write(root, [user("p", "look", isSidechain=True), first, last], f"-srv-app/{SESSION}/subagents/agent-{agent}.jsonl")
    archive.sync()
    assert tokens(archive) == {"small": 330}
    assert not any(message.replayed for message in archive.transcript(f"{SESSION}/agent-{agent}").messages)


def test_an_erase_takes_the_side_files_for_good(archive, root):
    archive.sync()
    assert b"before the edit" in originals(archive)
    archive.erase(SESSION)
    put(root, {"plans/calm-blue-heron.md": b"# Plan, again"})
    archive.sync()
    assert originals(archive) == b""


@pytest.mark.parametrize("excluded", ["/srv/app", "/srv/log"])
def test_exclusions_reach_side_files_and_the_folders_of_a_cowork_task(tmp_path, root, excluded):
    task = {
        f".claude/projects/-sessions-x/{THIRD}.jsonl": json_lines([user("w", "hi", cwd="/sessions/x", sessionId=THIRD)])
    }
    cowork_task(tmp_path / ".config", task | {"uploads/a.txt": b"uploaded"})
    config = from_json(Config, {"sync": {"exclude_projects": [excluded]}})
    with Archive.open(tmp_path / "store", adapters=[CLAUDE], config=config, env={"HOME": str(tmp_path)}) as archive:
        archive.sync()
        kept = [
            data in originals(archive) for data in (b"before the edit", b"# Plan", b"pasted", b"uploaded", b"Logbook")
        ]
    assert kept == [excluded != "/srv/app"] * 3 + [excluded != "/srv/log"] * 2


def test_a_session_of_the_desktop_apps_code_tab_has_its_title(tmp_path):
    write(tmp_path / ".claude", [user("u", "one")])
    put(tmp_path, {".config/Claude/claude-code-sessions/a/b/local_1.json": {"cliSessionId": SESSION, "title": "Tab"}})
    assert read_transcripts(CLAUDE, tmp_path / ".claude")[SESSION].session.title == "Tab"


@pytest.mark.parametrize("first", [SESSION, OTHER, None])
def test_a_side_file_that_an_excluded_session_shares_stays_out(tmp_path, first):
    root, projects = tmp_path / ".claude", {SESSION: "app", OTHER: "secret"}
    config = from_json(Config, {"sync": {"exclude_projects": ["/srv/secret"]}})

    def begin(name):
        prompt = user(f"u{name}", "plan", slug="heron", sessionId=name, cwd=f"/srv/{projects[name]}")
        write(root, [prompt], f"-srv-{projects[name]}/{name}.jsonl")

    def side_files(text):
        history = json_lines({"pastedContents": {"1": {"contentHash": "0f"}}, "sessionId": name} for name in projects)
        put(root, {"plans/heron.md": text, "paste-cache/0f.txt": text, "history.jsonl": history})

    with Archive.open(tmp_path / "store", adapters=[CLAUDE], config=config, env={"HOME": str(tmp_path)}) as archive:
        if first:
            begin(first)
            if first == OTHER:
                side_files(b"SECRET")
            archive.sync()
        for name in projects.keys() - {first}:
            begin(name)
        if first != OTHER:
            side_files(b"SECRET")
        archive.sync()
        shutil.rmtree(root / "projects/-srv-secret")
        side_files(b"SECRET, and more")
        put(root, {f"tasks/{SESSION}/1.json": b"its own"})
        archive.sync()
        assert b"SECRET" not in originals(archive)
        assert b"its own" in originals(archive)


@pytest.mark.parametrize("excluded", [[], ["/srv/secret"]])
def test_side_files_that_outlast_their_transcript_are_kept_if_the_archive_holds_it(tmp_path, excluded):
    root, unknown = tmp_path / ".claude", "dddddddd-0000-4000-8000-000000000004"
    write(root, [user("u", "kept")])
    write(root, [user("v", "erased", sessionId=OTHER)], f"-srv-app/{OTHER}.jsonl")
    if excluded:
        write(root, [user("w", "hidden", sessionId=THIRD, cwd="/srv/secret")], f"-srv-secret/{THIRD}.jsonl")
    kept = {name: data for name, data in SIDE_FILES.items() if not name.startswith("plans/")}
    left = {f"file-history/{name}/x@v1": b"LEFT OUT" for name in (OTHER, THIRD, unknown)}
    config = from_json(Config, {"sync": {"exclude_projects": excluded}})
    with Archive.open(tmp_path / "store", adapters=[CLAUDE], config=config, env={"HOME": str(tmp_path)}) as archive:
        archive.sync()
        archive.erase(OTHER)
        shutil.rmtree(root / "projects")
        if excluded:
            (root / "projects").mkdir()
        history = {"display": "See", "pastedContents": {"1": {"contentHash": "00ff"}}, "sessionId": SESSION}
        put(root, kept | left | {"history.jsonl": history})
        for report in (archive.sync(), archive.sync()):
            assert {skipped.path for skipped in report.skipped} == {str(root / name) for name in left}
            assert not report.waiting
        assert b"LEFT OUT" not in originals(archive)
        archive.resume(SESSION, out_dir=tmp_path / "out")
        assert {name: (tmp_path / "out" / name).read_bytes() for name in kept} == kept

        write(tmp_path / "backup", [user("x", "found again", sessionId=unknown)], f"-srv-app/{unknown}.jsonl")
        archive.sync(adapter=CLAUDE.name, path=tmp_path / "backup")
        assert len(archive.sync().skipped) == 2


@pytest.mark.parametrize("ending", [".bak", pytest.param("~", marks=pytest.mark.slow)])
def test_a_backup_beside_a_transcript_is_read_as_an_earlier_copy_of_it(tmp_path, ending):
    lines = [user("u", "Hi"), assistant("a", "Hello", "u", tokens=(100, 0))]
    write(tmp_path, lines, f"-srv-app/{SESSION}.jsonl{ending}")
    live = write(tmp_path, [*lines, user("v", "More", "a")])
    with Archive.open(tmp_path / "store") as archive:
        report = archive.sync("claude-code", path=tmp_path / "projects")
        assert (report.failed, report.sessions_added, report.messages_added) == (0, 1, 3)
        assert archive.usage().total.input_tokens == 100
        archive.resume(SESSION, out_dir=tmp_path / "out")
    assert (tmp_path / "out" / live.relative_to(tmp_path)).read_bytes() == live.read_bytes()


@pytest.mark.parametrize("ending", [".orphaned-1796119205000-ab12.jsonl", ".jsonl.superseded-17"])
def test_a_transcript_that_was_set_aside_is_an_earlier_copy_and_no_parent(tmp_path, archive, ending):
    lines = [user("u", "Hi"), assistant("a", "Hello", "u"), user("v", "More", "a")]
    write(tmp_path / "root", lines[:2], f"-srv-app/{SESSION}{ending}")
    write(tmp_path / "root", lines)
    assert archive.sync("claude-code", path=tmp_path / "root").sessions_added == 1
    transcript = archive.transcript(SESSION)
    assert (len(transcript.messages), transcript.session.parent_session_id) == (3, None)


def test_a_cowork_transcript_is_read_without_the_files_that_describe_its_task(tmp_path, archive):
    task = tmp_path / ".config/Claude/local-agent-mode-sessions/account/team/local_1"
    put(task, {f".claude/projects/-sessions-x/{SESSION}.jsonl": json_lines([user("u", "Hi")])})
    assert archive.sync().sessions_added == 1


def test_a_title_in_the_sessions_folder_counts(tmp_path):
    write(tmp_path, [user("u", "Hi")])
    put(tmp_path, {f"projects/-srv-app/{SESSION}/custom-title.json": {"customTitle": "Herons"}})
    assert read_transcripts(CLAUDE, tmp_path)[SESSION].session.title == "Herons"
