import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import pytest
import zstandard

from pond_adapter_codex import CodexAdapter
from pond_core import Archive
from pond_core.adapters import RestoredFile, Skipped, Source, Target, Unread, json_lines
from pond_core.model.text import search_text
from pond_core.testing import read_samples, read_transcripts
from support.codex_files import THREAD, event, header, item, said, timed_id, tokens, turn, write

CODEX = CodexAdapter()
FORK, SIBLING = timed_id(10), timed_id(20)


@pytest.fixture
def read(tmp_path):
    def read(*lines):
        write(tmp_path, [header(), *lines])
        return read_transcripts(CODEX, tmp_path)[THREAD]

    return read


@pytest.fixture
def archive(tmp_path_factory):
    with Archive.open(tmp_path_factory.mktemp("store"), adapters=[CODEX]) as archive:
        yield archive


def texts(transcript):
    return [text for m in transcript.messages if not m.replayed and not m.superseded and (text := search_text(m))]


def spent(transcript):
    return sum(message.output_tokens or 0 for message in transcript.messages if not message.replayed)


def compress(path):
    packed = path.with_name(f"{path.name}.zst")
    packed.write_bytes(zstandard.compress(path.read_bytes()))
    return packed


@pytest.mark.parametrize(
    ("blocks", "typed"),
    [
        (["<environment_context>x</environment_context>", "fix it"], "fix it"),
        (["<environment_context>x</environment_context>\nfix it"], "fix it"),
        (["# AGENTS.md instructions for /srv/app\n\nBe brief."], None),
        (["# AGENTS.md instructions for my app are ignored"], "# AGENTS.md instructions for my app are ignored"),
        (["<environment_context> is what?"], "<environment_context> is what?"),
        (["# AGENTS.md is too long, trim it"], "# AGENTS.md is too long, trim it"),
        (["# Context from my IDE setup:\n\n## Open tabs:\n- a.py\n\n## My request for Codex:\nfix it"], "fix it"),
        (["<user_shell_command>cat x: </user_shell_command> y</user_shell_command>"], None),
        (["<image name=[Image #1]>", "</image>", "what is this?"], "what is this?"),
    ],
)
def test_only_what_the_user_typed_is_conversation(read, blocks, typed):
    message = read(said("user", *blocks)).messages[-1]
    assert search_text(message) == typed
    assert "".join(part.text for part in message.parts) == "".join(blocks)


@pytest.mark.parametrize("content", ["hi", ["hi"], {"type": "input_text", "text": "hi"}, [7, {"text": "hi"}]])
def test_text_in_the_wrong_wrapping_is_still_conversation(read, content):
    assert texts(read(item("message", role="user", content=content))) == ["hi"]


def test_an_inline_image_is_a_file(read):
    image = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    (part,) = read(item("message", role="user", content=[image])).messages[-1].parts
    assert (part.media_type, part.data.kind, part.data.value) == ("image/png", "bytes", "AAAA")


@pytest.mark.parametrize(
    ("output", "failed"),
    [
        ("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\n", True),
        ("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 0\nOutput:\nExit code: 1", False),
        ("Wall time: 1 seconds\nProcess running\nOutput:\nWall time: 1 s\nProcess exited with code 1", False),
        ("Exit code: 127\nWall time: 0 seconds\nOutput:\n", True),
        ("Exit code: 0\nWall time: 0 seconds\nOutput:\n", False),
        ('{"output":"no","metadata":{"exit_code":1}}', True),
        ('{"output":"yes","metadata":{"exit_code":0}}', False),
        ([{"type": "input_text", "text": "Script failed\nOutput:\n"}], True),
        ("apply_patch verification failed: no such line", True),
        ("Plan updated", False),
    ],
)
def test_a_failure_is_read_from_the_head_of_the_output(read, output, failed):
    (part,) = read(item("function_call_output", call_id="c", output=output)).messages[-1].parts
    assert part.is_failure is failed


def test_usage_skips_repeats_and_survives_a_restarted_total(read):
    reports = [tokens(10, 10), tokens(10, 10), event("token_count", info=None), tokens(25, 15), tokens(40, 40)]
    assert [message.output_tokens for message in read(*reports).messages[1:]] == [10, None, None, 15, 40]


def test_a_rollback_takes_back_the_last_turns_but_not_their_cost(read):
    back = event("thread_rolled_back", num_turns=1)
    transcript = read(
        *turn(2, "a", "A", 10), *turn(3, "b", "B", 20), *turn(4, "c", "C", 30), back, back, said("user", "d")
    )
    assert (texts(transcript), spent(transcript)) == (["a", "A", "d"], 30)


def test_only_a_readable_summary_is_a_compaction(read):
    history = [said("user", "kept")[1]]
    transcript = read(*(("compacted", {"message": text, "replacement_history": history}) for text in ("", "So far")))
    assert [(m.compaction, m.content) for m in transcript.messages[1:]] == [(False, None), (True, "So far")]
    assert not texts(transcript)


def test_the_index_titles_a_thread_however_it_is_reached(tmp_path):
    path = write(tmp_path, [header(), event("thread_name_updated", thread_id=THREAD, thread_name="first")])
    assert read_transcripts(CODEX, tmp_path)[THREAD].session.title == "first"
    entries = [{"id": THREAD, "thread_name": name} for name in ("second", "third")]
    (tmp_path / "session_index.jsonl").write_bytes(json_lines(entries) + b'{"id": "torn')
    for root in (tmp_path, path.parent, path):
        assert read_transcripts(CODEX, root)[THREAD].session.title == "third"


def test_a_thread_is_one_source_when_archived_or_compressed(tmp_path, archive):
    path = write(tmp_path, [header(), *turn(2, "a", "A", 10)])
    archive.sync("codex-cli", path=tmp_path)
    packed = compress(path)
    assert {type(found): str(found.path) for found in CODEX.discover(tmp_path)} == {
        Source: str(path),
        Skipped: str(packed),
    }
    path.unlink()
    (tmp_path / "archived_sessions").mkdir()
    packed.rename(tmp_path / "archived_sessions" / packed.name)
    report = archive.sync("codex-cli", path=tmp_path)
    assert (report.sessions_added, report.messages_added, list(report.problems)) == (0, 0, [])


def test_renamed_files_that_share_a_name_are_not_copies(tmp_path):
    for thread in (THREAD, FORK):
        path = write(tmp_path, [header(thread)], folder=f"saved-{thread[9:13]}")
        path.rename(path.with_name("rollout.jsonl"))
    assert set(read_transcripts(CODEX, tmp_path)) == {THREAD, FORK}


def test_a_root_without_sessions_gives_nothing_else_away(tmp_path):
    for name in ("auth.json", "history.jsonl"):
        (tmp_path / name).write_text("{}\n")
    (problem,) = CODEX.discover(tmp_path)
    assert problem.reason.startswith("cannot read the history of prompts")


@pytest.mark.parametrize("turn_ids", [True, False])
@pytest.mark.parametrize("order", [(THREAD, FORK, SIBLING), (SIBLING, FORK, THREAD), (FORK, SIBLING)])
def test_replayed_history_counts_once_and_a_forks_own_words_always(tmp_path, archive, order, turn_ids):
    def going_on(tick):
        return turn(tick * turn_ids, "go on", "Done.", 20)

    history = [header(), *turn(2 * turn_ids, "go on", "Done.", 10)]
    files = {THREAD: write(tmp_path, history, going_on(3))}
    for tick, fork in ((11, FORK), (21, SIBLING)):
        replayed = [line for line in history if line[1].get("type") != "agent_message"]
        files[fork] = write(
            tmp_path, [header(fork, forked_from_id=THREAD), *replayed], [tokens(10, 10), *going_on(tick)]
        )
    for thread in order:
        archive.sync("codex-cli", path=files[thread])
    found = {thread: archive.transcript(thread) for thread in order}
    assert {thread: (len(texts(one)), spent(one)) for thread, one in found.items()} == {
        thread: (4, 20) if thread == min(order) else (2, 10) for thread in order
    }
    assert (found[FORK].session.relation, found[FORK].session.parent_session_id) == ("fork", THREAD)


@pytest.mark.parametrize("turn_ids", [True, False])
def test_a_fork_of_a_fork_replays_both(tmp_path, archive, turn_ids):
    history = [header(), *turn(2 * turn_ids, "a", "A", 10)]
    forked, own = [header(FORK, forked_from_id=THREAD), *history], turn(11 * turn_ids, "b", "B", 20)
    write(tmp_path, history)
    write(tmp_path, forked, own)
    write(tmp_path, [header(SIBLING, forked_from_id=FORK), *forked, *own], turn(21 * turn_ids, "c", "C", 30))
    archive.sync("codex-cli", path=tmp_path)
    found = [archive.transcript(thread) for thread in (THREAD, FORK, SIBLING)]
    assert [(texts(one), spent(one)) for one in found] == [(["a", "A"], 10), (["b", "B"], 10), (["c", "C"], 10)]


def test_a_fork_whose_header_is_torn_is_not_taken_for_its_parent(tmp_path):
    path = write(tmp_path, [header(FORK, forked_from_id=THREAD), header(), said("user", "a")])
    path.write_bytes(b"torn" + path.read_bytes()[20:])
    assert list(read_transcripts(CODEX, tmp_path)) == [FORK]


def based_on(rollout, ordinal):
    return {"history_mode": "paginated", "history_base": {"thread_id": rollout, "end_ordinal_exclusive": ordinal}}


def test_a_fork_that_points_at_its_history_requires_it_and_does_not_pay_for_it(tmp_path):
    opening = [header(FORK, forked_from_id=THREAD, **based_on(THREAD, 7)), tokens(10, 10)]
    write(tmp_path, opening, turn(11, "b", "B", 20), first_ordinal=7)
    fork = read_transcripts(CODEX, tmp_path)[FORK]
    assert (fork.session.requires, fork.session.parent_message_id, spent(fork)) == ((THREAD,), f"{THREAD}:7", 10)


def test_each_revert_supersedes_what_it_took_back(tmp_path, archive):
    def synced():
        archive.sync("codex-cli", path=tmp_path)
        return texts(archive.transcript(THREAD))

    write(tmp_path, [header(), *turn(2, "a", "A", 10), *turn(3, "b", "B", 20)], first_ordinal=0)
    assert synced() == ["a", "A", "b", "B"]
    second = [header(**based_on(THREAD, 7)), *turn(5, "c", "C", 20), *turn(6, "d", "D", 30)]
    path = write(tmp_path, second, revert=timed_id(4), first_ordinal=7)
    compress(path)
    path.unlink()
    assert synced() == ["a", "A", "c", "C", "d", "D"]
    write(tmp_path, [header(**based_on(timed_id(4), 14)), *turn(8, "e", "E", 30)], revert=timed_id(7), first_ordinal=14)
    assert synced() == ["a", "A", "c", "C", "e", "E"]
    write(tmp_path, [header(**based_on(THREAD, 7)), *turn(10, "f", "F", 20)], revert=timed_id(9), first_ordinal=7)
    assert synced() == ["a", "A", "f", "F"]
    assert spent(archive.transcript(THREAD)) == 60
    assert not any("~" in message.id for message in archive.transcript(THREAD).messages)


@pytest.mark.parametrize(("mode", "written"), [("legacy", "/new"), ("paginated", "/srv/app")])
def test_moving_a_thread_changes_only_its_header_and_no_offset_that_is_pointed_at(tmp_path, mode, written):
    cwd = "/new"
    before = write(tmp_path, [header(history_mode=mode), ("turn_context", {"cwd": "/srv/app"})]).read_bytes()
    file = RestoredFile(
        name="sessions/x.jsonl", content=lambda: (before[at : at + 7] for at in range(0, len(before), 7))
    )
    target = Target(root=Path("/r"), session_id=THREAD, cwd=cwd, now=datetime.now(UTC), moved=True)
    (moved,) = CODEX.restore([file], target)
    first, _, rest = moved.read().partition(b"\n")
    assert (json.loads(first)["payload"]["cwd"], rest) == (written, before.partition(b"\n")[2])
    assert len(moved.changes) == (written == cwd)
    assert (moved.read() == before) == (mode == "paginated")
    assert CODEX.resume_command([moved], target) == f"cd {cwd} && CODEX_HOME=/r codex resume {THREAD} --cd {cwd}"


def goal(objective, status="active"):
    return event("thread_goal_updated", threadId=THREAD, goal={"objective": objective, "status": status})


def nudge(objective):
    return said("user", f"<goal_context>\nGo on.\n<objective>\n{objective}\n</objective>\n</goal_context>")


def test_a_goal_is_the_users_message_once(tmp_path, archive):
    lines = [goal("Dry the ropes & sails"), nudge("Dry the ropes &amp; sails"), goal("Dry the ropes & sails", "paused")]
    write(tmp_path, [header(), *lines, nudge("Tar the hull")])
    archive.sync(CODEX.name, path=tmp_path)
    transcript = archive.transcript(THREAD)
    assert texts(transcript) == ["Dry the ropes & sails", "Tar the hull"]
    assert transcript.session.preview == "Dry the ropes & sails"


def test_a_goal_that_the_model_set_is_not_the_users(read):
    call = item("function_call", name="create_goal", call_id="c", arguments='{"objective": "Tar the hull"}')
    assert texts(read(call, goal("Tar the hull"), nudge("Tar the hull"))) == []


def shell(command, output):
    result = f"<result>\nExit code: 2\nDuration: 0.1 seconds\nOutput:\n{output}\n</result>"
    return said("user", f"<user_shell_command>\n<command>\n{command}\n</command>\n{result}\n</user_shell_command>")


def test_a_shell_command_is_conversation_and_its_output_a_result(read):
    _, command, output = read(shell("make tides", "no rule </result> here")).messages
    assert search_text(command) == "! make tides"
    assert (output.role, output.parts[0].result, output.parts[0].is_failure) == ("tool", "no rule </result> here", True)


def test_a_rollback_counts_no_shell_command_as_a_turn_and_takes_its_output_back(read):
    transcript = read(said("user", "a"), said("user", "b"), shell("ls", "x"), event("thread_rolled_back", num_turns=1))
    assert [message.role for message in transcript.messages if message.superseded] == ["user", "user", "tool"]


def test_answers_to_questions_reviews_and_speech_are_conversation(read):
    answers = json.dumps({"answers": {"port": {"answers": ["Bergen", "user_note: by night"]}}})
    reply = json.dumps([{"question": "Which boat?", "answer": "The red one"}])
    transcript = read(
        item("function_call_output", call_id="c", output=answers),
        said("user", f"<send_user_message_question_reply>\n{reply}\n</send_user_message_question_reply>"),
        event("entered_review_mode", target={"type": "custom", "instructions": "mind the knots"}),
        ("realtime_item", {"type": "transcript_segment", "role": "user", "text": "Cast off"}),
    )
    assert texts(transcript) == ["Bergen\nby night", "The red one", "/review mind the knots", "Cast off"]


def test_failed_and_stopped_turns_leave_a_mark(read):
    ends = [event("task_complete"), event("task_complete", error={"message": "429"})]
    messages = read(*ends, event("turn_aborted", reason="interrupted")).messages
    assert [message.content for message in messages if message.content] == ["[API error] 429", "[Interrupted]"]


def test_output_that_the_model_never_got_is_found(tmp_path, archive):
    ran = {"type": "CommandExecution", "id": "exec-1", "aggregated_output": "the bilge pump failed"}
    write(tmp_path, [header(), said("user", "go"), event("item_completed", item=ran)])
    archive.sync(CODEX.name, path=tmp_path)
    assert archive.search("bilge pump", mode="exact", within="all").sessions


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("High. \ue200cite\ue202turn0search0\ue202turn9view9\ue201", "High. [sea.example](https://sea.example/a)"),
        ("See 【F:a b.py†L5-L9】", "See [a b.py:5](a%20b.py#L5)"),
        ('See :codex-file-citation{path="/x.pdf" purpose="source"}', "See [/x.pdf](/x.pdf)"),
        ('In \ue200entity\ue202["city","Brest","a port"]\ue201.', "In Brest."),
        ("Never write `【F:a†L1】`", "Never write `【F:a†L1】`"),
        ("Done.\n<oai-mem-citation>\nMEMORY.md:1\n</oai-mem-citation>", "Done."),
    ],
)
def test_citation_markers_become_links(read, written, shown):
    search = event("web_search_end", results=[{"ref_id": "turn0search0", "url": "https://sea.example/a"}])
    assert texts(read(search, said("assistant", written))) == [shown]


def response(name, output, **more):
    return "token_usage_record", {"response_id": name, "usage": {"input_tokens": 0, "output_tokens": output}, **more}


@pytest.mark.parametrize("total_has_it", [True, False])
def test_a_compactions_request_counts_once_on_its_own_model(read, total_has_it):
    extra = 500 * total_has_it
    compaction = [response("r2", 500, model="small"), ("compacted", {"message": ""}), tokens(10 + extra, 0)]
    transcript = read(response("r1", 10), tokens(10, 10), *compaction, response("r3", 7), tokens(17 + extra, 7))
    assert spent(transcript) == 517
    assert [message.output_tokens for message in transcript.messages if message.model == "small"] == [500]


def test_a_fork_that_copies_only_the_totals_does_not_pay_again(tmp_path, archive):
    *first, report = turn(2, "a", "A", 10)
    write(tmp_path, [header(), *first, response("r1", 10), report])
    write(tmp_path, [header(FORK, forked_from_id=THREAD), header(), *first, report], turn(11, "b", "B", 20))
    archive.sync(CODEX.name, path=tmp_path)
    assert [spent(archive.transcript(thread)) for thread in (THREAD, FORK)] == [10, 10]


@pytest.mark.parametrize("stalls_at", [2, 3, 5, 8, 10])
def test_a_copy_without_turn_ids_that_stalls_within_a_turn_counts_once(tmp_path, archive, stalls_at):
    history = [header(), *turn(0, "a", "A", 10), *turn(0, "b", "B", 20)]
    write(tmp_path, history)
    opening = [header(FORK, forked_from_id=THREAD), *history[:stalls_at]]
    write(tmp_path, opening, history[stalls_at:], turn(0, "c", "C", 30))
    archive.sync(CODEX.name, path=tmp_path)
    fork = archive.transcript(FORK)
    assert (texts(fork), spent(fork)) == (["c", "C"], 10)


@pytest.mark.parametrize(
    ("row", "title"), [(("a", "a", None), None), (("Tides", "a", None), "Tides"), (("a", "a", "Ports"), "Ports")]
)
def test_a_title_that_only_the_database_holds_is_read(tmp_path, read, row, title):
    with closing(sqlite3.connect(tmp_path / "state_5.sqlite")) as database, database:
        database.execute("CREATE TABLE threads (id, title, first_user_message, name)")
        database.execute("INSERT INTO threads VALUES (?, ?, ?, ?)", (THREAD, *row))
    assert read(said("user", "a")).session.title == title


def test_a_new_kind_of_record_is_named_with_its_version(tmp_path):
    write(tmp_path, [header(cli_version="9.1"), event("hologram"), event("item_completed", item={"type": "Smell"})])
    events = list(read_samples(CODEX, tmp_path)[0].parse())
    assert Unread("event_msg/hologram", "9.1") in events
    assert Unread("item_completed/Smell", "9.1") in events


def spawned(**more):
    spawn = {"parent_thread_id": THREAD, **more}
    return header(FORK, forked_from_id=THREAD, source={"subagent": {"thread_spawn": spawn}})


@pytest.mark.parametrize(("path", "title"), [(None, "Tar the hull"), ("/root/hull_check", "hull check")])
def test_a_subagent_is_named_by_its_task_and_not_by_the_history_that_it_copied(tmp_path, path, title):
    copied = [header(), *turn(2, "Refit the boat", "Yes.", 10)]
    write(tmp_path, [spawned(agent_path=path), *copied, *turn(11, "Tar  the\nhull", "Done.", 20), said("user", "More")])
    child = read_transcripts(CODEX, tmp_path)[FORK]
    assert child.session.title == title
    assert [m.copied_from for m in child.messages if m.parts] == [THREAD, THREAD, None, None, None]


@pytest.mark.parametrize("middle", [True, False], ids=["all there", "the fork between is missing"])
def test_tokens_count_once_without_turn_ids_however_the_copying_stalled(tmp_path, archive, middle):
    def thought(word, total):
        reasoning = item("reasoning", summary=[], encrypted_content=word * 40)
        return [said("user", word), reasoning, said("assistant", "Done."), tokens(total, 10)]

    first, second, third = thought("a", 10), thought("b", 20), thought("c", 30)
    write(tmp_path, [header(), *first, *second])
    fork = [header(FORK, forked_from_id=THREAD), header(), *first]
    if middle:
        write(tmp_path, fork, second, third)
    write(tmp_path, [header(SIBLING, forked_from_id=FORK), *fork], [*second, *third], thought("d", 40))
    archive.sync(CODEX.name, path=tmp_path)
    assert archive.usage().total.output_tokens == 40


FIRST, SECOND = turn(0, "a", "A", 10), turn(0, "b", "B", 20)


def counted(archive, root):
    archive.sync(CODEX.name, path=root)
    rows = archive.sql("SELECT search_text FROM messages WHERE NOT replayed AND search_text IS NOT NULL").to_pylist()
    usage = archive.usage()
    return "".join(sorted(row["search_text"] for row in rows)), usage.total.output_tokens, usage.warnings


@pytest.mark.slow
@pytest.mark.parametrize("link", [{"forked_from_id": THREAD}, {}], ids=["named", "only by the copied header"])
def test_without_turn_ids_the_parents_file_shows_where_a_stalled_copy_ends(tmp_path, archive, link):
    write(tmp_path, [header(), *FIRST, *SECOND])
    write(tmp_path, [header(FORK, **link), header()], FIRST, SECOND, turn(0, "c", "C", 30))
    assert counted(archive, tmp_path) == ("ABCabc", 30, [])
    assert archive.transcript(FORK).session.parent_session_id == THREAD


@pytest.mark.slow
@pytest.mark.parametrize("middle", [True, False], ids=["no copied headers", "the fork between is missing"])
def test_without_turn_ids_forks_of_a_fork_count_each_turn_once(tmp_path, archive, middle):
    write(tmp_path, [header(), *FIRST])
    headers = [] if middle else [header(FORK, forked_from_id=THREAD), header()]
    if middle:
        write(tmp_path, [header(FORK, forked_from_id=THREAD), *FIRST], SECOND)
    for thread, word in ((SIBLING, "c"), (timed_id(30), "d")):
        opening = [header(thread, forked_from_id=FORK), *headers, *FIRST, *SECOND]
        write(tmp_path, opening, turn(0, word, word.upper(), 30))
    assert counted(archive, tmp_path) == ("ABCDabcd", 40, [])


@pytest.mark.slow
def test_without_turn_ids_a_prompt_that_is_tried_again_in_a_fork_is_its_own(tmp_path, archive):
    write(tmp_path, [header(), *FIRST, *SECOND])
    write(tmp_path, [header(FORK, forked_from_id=THREAD), header(), *FIRST], turn(0, "b", "C", 20))
    assert counted(archive, tmp_path) == ("ABCabb", 30, [])


def test_without_turn_ids_or_the_parents_file_usage_says_that_a_stalled_copy_may_count_twice(tmp_path, archive):
    write(tmp_path / "one", [header(), *FIRST, *SECOND])
    counted(archive, tmp_path / "one")
    own = turn(0, "c", "C", 30)
    write(tmp_path / "other", [header(FORK, forked_from_id=THREAD), header(), *FIRST], SECOND, own[:2], own[2:])
    said, total, (warning,) = counted(archive, tmp_path / "other")
    assert (said, total, FORK in warning) == ("ABCabc", 30, True)


@pytest.mark.slow
def test_a_guess_at_what_a_fork_copied_is_corrected_once_its_parents_file_is_seen(tmp_path, archive):
    write(
        tmp_path, [header(FORK, forked_from_id=THREAD), header(), *FIRST], SECOND[:2], SECOND[2:], turn(0, "c", "C", 30)
    )
    write(tmp_path, [header(SIBLING, forked_from_id=THREAD), header(), *FIRST], SECOND[:2], SECOND[2:])
    assert counted(archive, tmp_path)[:2] == ("ABBCabbc", 40)
    write(tmp_path, [header(), *FIRST, *SECOND])
    assert counted(archive, tmp_path)[:2] == ("ABCabc", 30)


def test_pages_named_by_the_web_tool_or_by_an_annotation_are_linked(read):
    page = item(
        "function_call_output", call_id="w", output="Ebb (https://a.example/e)\n\ue200cite\ue202turn1view0\ue201"
    )
    note = {"type": "url_citation", "url": "https://b.example/f", "end_index": 5}
    noted = item("message", role="assistant", content=[{"text": "High. Then low.", "annotations": [note]}])
    assert texts(read(page, said("assistant", "Low.\ue200cite\ue202turn1view0\ue201"), noted)) == [
        "Low. [a.example](https://a.example/e)",
        "High. [b.example](https://b.example/f) Then low.",
    ]
