from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pond_adapter_claude.code import ClaudeCodeAdapter
from pond_adapter_claude.code.prompts import split_prompt
from pond_core import Archive
from pond_core.adapters import Checkpoint, Problem, RestoredFile, Skipped, Source, Target, dump_json, json_lines
from pond_core.model.text import search_text
from pond_core.testing import read_samples, read_transcripts
from support.claude_code_files import OTHER, SESSION, assistant, record, user, write

CLAUDE = ClaudeCodeAdapter()


@pytest.fixture
def read(tmp_path):
    def read(*records):
        write(tmp_path, records)
        return read_transcripts(CLAUDE, tmp_path)[SESSION]

    return read


@pytest.fixture
def archive(tmp_path_factory):
    with Archive.open(tmp_path_factory.mktemp("store"), adapters=[CLAUDE]) as archive:
        yield archive


def said(transcript):
    return [text for message in transcript.messages if not message.replayed and (text := search_text(message))]


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("fix it", "fix it"),
        ("<div>is this valid?</div>", "<div>is this valid?</div>"),
        ("why <system-reminder>x</system-reminder>", "why <system-reminder>x</system-reminder>"),
        ("<system-reminder>rules</system-reminder>\nfix it", "fix it"),
        ("fix it\n\n<system-reminder>a</system-reminder>\n<system-reminder>b</system-reminder>\n", "fix it"),
        ("<ide_selection>x = 1</ide_selection> explain", "explain"),
        ("<task-notification>done</task-notification>\nRead the output file to retrieve the result: /tmp/x", None),
        ("<local-command-stdout>never closed", None),
        ("<task-notification> is what?", "<task-notification> is what?"),
    ],
)
def test_only_what_the_user_typed_is_conversation(read, text, typed):
    (message,) = read(user("u", text)).messages
    assert search_text(message) == typed
    assert "".join(part.text for part in message.parts) == text


@given(
    st.lists(st.sampled_from(["<system-reminder>", "</system-reminder>", "<command-args>", "</command-args>", *"\n x"]))
)
def test_the_spans_of_a_prompt_join_up_to_it(pieces):
    assert "".join(span for span, _ in split_prompt("".join(pieces))) == "".join(pieces)


@pytest.mark.parametrize("message", ["hi", ["hi"], {"content": {"type": "text", "text": "hi"}}, {"content": [7, "hi"]}])
def test_text_in_the_wrong_wrapping_is_still_conversation(read, message):
    assert said(read(record("user", "u", message=message), record("assistant", "a", message=message))) == ["hi", "hi"]


def test_text_that_is_written_twice_is_conversation_once(read):
    queued = {"type": "queued_command", "prompt": "also the docs", "commandMode": "prompt"}
    progress = {"type": "agent_progress", "message": user("child", "look around")}
    transcript = read(
        {"type": "queue-operation", "operation": "enqueue", "content": "also the docs", "sessionId": SESSION},
        record("attachment", "a", attachment=queued),
        record("attachment", "b", "a", attachment=queued | {"prompt": "done", "commandMode": "task-notification"}),
        record("progress", "c", "b", data=progress),
        {"type": "last-prompt", "lastPrompt": "also the docs", "sessionId": SESSION},
        user("d", "a skill's text", "c", isMeta=True),
        assistant("e", "API Error: 529", "d", model="<synthetic>"),
    )
    assert said(transcript) == ["also the docs"]


def test_a_record_with_results_and_text_is_two_messages_in_one_chain(read):
    image = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
    result = {"type": "tool_result", "tool_use_id": "t", "content": "denied", "is_error": True}
    _, results, prompt = read(
        assistant("a", "hm"), user("b", [result, {"type": "text", "text": "no"}, image], "a")
    ).messages
    assert (results.role, results.parent_id, results.parts[0].is_failure) == ("tool", "a", True)
    assert (prompt.role, prompt.id, prompt.parent_id) == ("user", "b", results.id)
    assert (prompt.parts[1].media_type, prompt.parts[1].data.value) == ("image/png", "AAAA")


def test_compaction_keeps_the_chain_and_marks_the_summary(read):
    transcript = read(
        user("a", "start"),
        record("system", "b", subtype="compact_boundary", logicalParentUuid="a"),
        user("c", "The story so far", "b", isCompactSummary=True),
    )
    assert [(m.parent_id, m.compaction) for m in transcript.messages] == [(None, False), ("a", False), ("b", True)]
    assert said(transcript) == ["start"]


SUMMARY = {"type": "summary", "summary": "summary", "leafUuid": "u"}
AI, CUSTOM = {"type": "ai-title", "aiTitle": "ai"}, {"type": "custom-title", "customTitle": "custom"}


@pytest.mark.parametrize(
    ("records", "title"),
    [
        ([SUMMARY, user("u", "hi")], "summary"),
        ([user("u", "hi"), SUMMARY], "summary"),
        ([SUMMARY, user("in another file", "hi")], None),
        ([SUMMARY, AI, user("u", "hi")], "ai"),
        ([CUSTOM, user("u", "hi"), AI], "custom"),
        ([CUSTOM, CUSTOM | {"customTitle": "renamed"}], "renamed"),
    ],
)
def test_the_best_title_wins(read, records, title):
    assert read(*records).session.title == title


def test_interleaved_responses_add_up_to_their_last_usage(read):
    records = [("one", 100, 1), ("two", 200, 2), ("one", 100, 30), ("two", 200, 50), ("one", 100, 30)]
    messages = read(*(assistant(f"u{n}", "x", response=r, tokens=t) for n, (r, *t) in enumerate(records))).messages
    assert [(m.input_tokens, m.output_tokens) for m in messages] == [(100, 1), (200, 2), (0, 29), (0, 48), (0, 0)]


def test_the_checkpoint_does_not_grow_with_the_file(tmp_path):
    def state_size(count):
        records = [
            assistant(f"{n:036}", "x", f"{n - 1:036}", tokens=(1, 1), isSidechain=n % 2 == 0) for n in range(count)
        ]
        write(tmp_path, records)
        (sample,) = read_samples(CLAUDE, tmp_path)
        return len(dump_json(next(event.state for event in sample.parse() if isinstance(event, Checkpoint))))

    assert state_size(3000) < state_size(500) + 100


def test_parallel_inline_sidechains_become_typed_children(tmp_path):
    def task(name):
        params = {"subagent_type": name, "description": f"{name} it", "prompt": f"go {name}"}
        return [{"type": "tool_use", "id": name, "name": "Task", "input": params}]

    side = {"isSidechain": True}
    calls = [assistant("a", task("Explore")), assistant("b", task("Plan"), "a")]
    prompts = [user("x", "go Explore", **side), user("y", "go Plan", **side)]
    answers = [assistant("x2", "found", "x", **side), assistant("y2", "planned", "y", **side)]
    write(tmp_path, [*calls, *prompts, *answers, assistant("c", "done", "b")])
    found = read_transcripts(CLAUDE, tmp_path)
    assert {name: said(transcript) for name, transcript in found.items()} == {
        SESSION: ["done"],
        f"{SESSION}/agent-x": ["go Explore", "found"],
        f"{SESSION}/agent-y": ["go Plan", "planned"],
    }
    plan = found[f"{SESSION}/agent-y"].session
    assert (plan.source_agent, plan.title, plan.parent_message_id) == ("claude-code/Plan", "Plan it", "b")


def test_subagent_files_are_named_after_their_parent_and_their_path(tmp_path):
    job = [user("u", "do it", isSidechain=True)]
    write(tmp_path, [user("u", "Warmup"), assistant("a", "Ready.", "u")], "-srv-app/agent-1.jsonl")
    write(tmp_path, [user("u", "do it", sessionId=OTHER)], "-srv-web/agent-1.jsonl")
    write(tmp_path, job, f"-srv-app/{SESSION}/subagents/workflows/wf/agent-2.jsonl")
    write(tmp_path, job, f"-srv-app/{SESSION}/subagents/agent-acompact-3.jsonl")
    write(tmp_path, job, f"-srv-app/{SESSION}/subagents/agent-4.jsonl")
    write(tmp_path, [{"agentType": "Explore"}], f"-srv-app/{SESSION}/subagents/agent-4.meta.json")
    found = read_transcripts(CLAUDE, tmp_path)
    assert {name: (one.session.source_agent, said(one)) for name, one in found.items()} == {
        f"{SESSION}/agent-1": ("claude-code/subagent", []),
        f"{OTHER}/agent-1": ("claude-code/subagent", ["do it"]),
        f"{SESSION}/workflows/wf/agent-2": ("claude-code/subagent", ["do it"]),
        f"{SESSION}/agent-acompact-3": ("claude-code/subagent", []),
        f"{SESSION}/agent-4": ("claude-code/Explore", ["do it"]),
    }
    assert all(name.startswith(f"{one.session.parent_session_id}/") for name, one in found.items())


@pytest.mark.parametrize(
    ("name", "kind", "owner"),
    [
        (f"{SESSION}/tool-results/b1.txt", Source, SESSION),
        (f"{SESSION}/subagents/workflows/wf/journal.jsonl", Source, SESSION),
        (f"{SESSION}/subagents/agent-1.meta.json", Source, f"{SESSION}/agent-1"),
        ("memory/MEMORY.md", Skipped, None),
        ("sessions-index.json", Skipped, None),
        (f"{SESSION}.jsonl.gz", Problem, None),
    ],
)
def test_other_files_are_accounted_for(tmp_path, name, kind, owner):
    path = write(tmp_path, b"{}", f"-srv-app/{name}")
    for root in (tmp_path, path.parent, path):
        (found,) = CLAUDE.discover(root)
        assert (type(found), getattr(found, "sidecar_of", None)) == (kind, owner)


def test_a_root_without_sessions_gives_nothing_else_away(tmp_path):
    for name in (".credentials.json", "history.jsonl"):
        (tmp_path / name).write_text("{}\n")
    (problem,) = CLAUDE.discover(tmp_path)
    assert problem.reason.startswith("cannot read the history of prompts")


def test_a_session_that_moved_and_grew_is_restored_once(tmp_path, archive):
    root = tmp_path / "root"
    write(root, [user("a", "start")])
    archive.sync("claude-code", path=root)
    (root / "projects/-srv-app").rename(root / "projects/-srv-web")
    path = write(root, [user("a", "start"), user("b", "more", "a")], f"-srv-web/{SESSION}.jsonl")
    assert archive.sync("claude-code", path=root).messages_added == 1
    (restored,) = archive.resume(SESSION, out_dir=tmp_path / "out").sessions[0].files
    assert Path(restored).read_bytes() == path.read_bytes()


def test_a_folder_of_backups_names_files_by_their_own_root(tmp_path):
    write(tmp_path / "laptop/.claude", [], f"-srv-app/{SESSION}/tool-results/projects/a/b.txt")
    assert [found.name for found in CLAUDE.discover(tmp_path)] == [
        f"projects/-srv-app/{SESSION}/tool-results/projects/a/b.txt"
    ]


def test_one_session_id_in_two_folders_keeps_both_and_settles(tmp_path, archive):
    write(tmp_path, [user("a", "start"), user("b", "here", "a")])
    write(tmp_path, [user("a", "start"), user("c", "there", "a")], f"-srv-web/{SESSION}.jsonl")
    archive.sync("claude-code", path=tmp_path)
    assert archive.sync("claude-code", path=tmp_path).unchanged == 2
    messages = archive.transcript(SESSION).messages
    assert sorted((m.id, m.superseded) for m in messages) == [("a", False), ("b", False), ("c", False)]


@pytest.mark.parametrize(
    ("marks", "relation"),
    [
        ({"sessionId": OTHER}, None),
        ({}, "continuation"),
        ({"sessionId": OTHER, "forkedFrom": {"sessionId": SESSION}}, "fork"),
    ],
)
def test_history_that_a_fork_copied_counts_once(tmp_path, archive, marks, relation):
    history = [user("a", "start"), assistant("b", "started", "a", tokens=(5, 7))]
    own = [user("c", "start", "b", sessionId=OTHER), assistant("d", "again", "c", tokens=(1, 1), sessionId=OTHER)]
    archive.sync("claude-code", path=write(tmp_path, [*(r | marks for r in history), *own], f"-srv-app/{OTHER}.jsonl"))
    assert said(archive.transcript(OTHER)) == ["start", "started", "start", "again"]
    archive.sync("claude-code", path=write(tmp_path, history))
    fork = archive.transcript(OTHER)
    assert (fork.session.relation, fork.session.parent_session_id) == (relation, relation and SESSION)
    assert (said(archive.transcript(SESSION)), said(fork)) == (["start", "started"], ["start", "again"])


def test_a_reused_uuid_in_another_session_is_no_copy(tmp_path, archive):
    write(tmp_path, [user("a", "one thing")])
    write(tmp_path, [user("a", "another", sessionId=OTHER)], f"-srv-app/{OTHER}.jsonl")
    archive.sync("claude-code", path=tmp_path)
    assert [said(archive.transcript(session)) for session in (SESSION, OTHER)] == [["one thing"], ["another"]]


def test_a_block_nested_in_a_torn_record_is_not_taken_for_a_record(tmp_path):
    whole = dump_json(assistant("a", "never finished"))
    write(tmp_path, whole[: whole.index(b"}") + 1] + b"\n" + json_lines([user("b", "next")]))
    assert [message.id for message in read_transcripts(CLAUDE, tmp_path)[SESSION].messages] == ["b"]


@pytest.mark.parametrize(
    ("settings", "period"),
    [
        (None, "30 days by default"),
        ("{", "30 days by default"),
        ('{"cleanupPeriodDays": 7}', "7 days"),
        ('{"cleanupPeriodDays": 36500}', None),
    ],
)
def test_it_warns_when_history_will_be_deleted(tmp_path, settings, period):
    assert not list(CLAUDE.advise(tmp_path))
    write(tmp_path, [])
    if settings:
        (tmp_path / "settings.json").write_text(settings)
    assert [period in advice and "cleanupPeriodDays" in advice for advice in CLAUDE.advise(tmp_path)] == [True] * bool(
        period
    )


def test_moving_a_session_changes_its_folder_and_no_byte():
    names = (f"{SESSION}.jsonl", f"{SESSION}/tool-results/b1.txt")
    files = [RestoredFile(name=f"projects/-srv-app/{name}", content=b"whole") for name in names]
    stale = RestoredFile(name=f"projects/-old/{SESSION}.jsonl", content=b"who")
    target = Target(root=Path("/a root"), session_id=SESSION, cwd="/new/my app", now=datetime.now(UTC), moved=True)
    moved = list(CLAUDE.restore([stale, *files], target))
    assert [(file.name, file.read()) for file in moved] == [(f"projects/-new-my-app/{n}", b"whole") for n in names]
    command = f"cd '/new/my app' && CLAUDE_CONFIG_DIR='/a root' claude --resume {SESSION}"
    assert CLAUDE.resume_command(moved, target) == command
