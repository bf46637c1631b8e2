import io
import os
import shutil
import subprocess
import sys

import pytest
import zstandard

from pond_core import Archive, Config, NotFound, from_json
from pond_core.parsing.capture import _sealed_start
from pond_core.store.heads import load_heads
from pond_core.store.originals import chain, load_blocks
from support.environment import pond, pond_json
from support.sessions import append, conversation, lines, record, restored, said, table, write_session

NAME = "projects/-work-app/s1.jsonl"


def archived_bytes(archive):
    return sum(table(archive, "originals").to_table(["length"])["length"].to_pylist())


def on_host(archive, host):
    return Archive.open(archive.location, config=from_json(Config, {"sync": {"host": host}}))


def test_a_file_that_grew_adds_only_its_tail(archive, root, tmp_path):
    path = write_session(root, conversation("one", "two"))
    first = archive.sync()
    append(path, conversation("three", start=2))
    second = archive.sync()

    assert (first.sessions_added, first.messages_added) == (1, 2)
    assert (second.sessions_added, second.sessions_updated, second.messages_added) == (0, 1, 1)
    assert archived_bytes(archive) == path.stat().st_size
    assert restored(archive, "s1", tmp_path / "out") == {NAME: path.read_bytes()}
    assert (archive.sync().unchanged, archive.sync().archived) == (1, 0)


def test_a_rewrite_at_the_same_size_and_mtime_supersedes_in_place(archive, root, tmp_path):
    path = write_session(root, conversation("one", "two", "three"))
    archive.sync()
    before = path.stat()
    path.write_bytes(conversation("one", "TWO", "three"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    archive.sync()

    messages = archive.transcript("s1").messages
    assert said(archive) == ["one", "(two)", "TWO", "three"]
    assert [message.seq for message in messages] == [0, 1, 2, 3]
    assert messages[2].id.startswith(f"{messages[1].id}~")
    assert restored(archive, "s1", tmp_path / "out") == {NAME: path.read_bytes()}

    path.write_bytes(conversation("one", "two", "three"))
    assert archive.sync().messages_added == 0
    assert said(archive) == ["one", "two", "(TWO)", "three"]


def test_the_usage_of_a_changed_record_counts_once(archive, root):
    def answer(text, tokens):
        reply = record(1, text)
        reply["message"] |= {"id": "response", "usage": {"output_tokens": tokens}}
        return lines(record(0), reply)

    path = write_session(root, answer("draft", 5))
    archive.sync()
    path.write_bytes(answer("final", 9))
    archive.sync()
    assert archive.sql("SELECT sum(output_tokens) AS n FROM messages WHERE NOT replayed").to_pylist() == [{"n": 9}]


def test_a_rewrite_deep_in_a_large_file_that_also_grew_is_found(archive, root):
    filler = [os.urandom(1_000_000).hex() for _ in range(9)]
    data = [lines(record(n, f"turn {n}", padding=padding)) for n, padding in enumerate(filler)]
    path = write_session(root, b"".join(data))
    archive.sync()
    path.write_bytes(b"".join(data).replace(b"turn 4", b"TURN 4") + conversation("last", start=9))

    assert archive.sync().messages_added == 2
    assert said(archive)[4:6] == ["(turn 4)", "TURN 4"]


def test_a_moved_file_keeps_its_head_and_a_deleted_one_its_session(archive, root, tmp_path):
    path = write_session(root, conversation("one", "two"))
    archive.sync()
    elsewhere = tmp_path / "moved"
    shutil.move(root, elsewhere)
    assert archive.sync("claude-code", path=elsewhere).messages_added == 0
    assert table(archive, "sources").count_rows() == 1

    path = write_session(elsewhere, conversation("one", "other"))
    archive.sync("claude-code", path=elsewhere)
    data = path.read_bytes()
    path.unlink()
    archive.sync("claude-code", path=elsewhere)
    assert said(archive) == ["one", "(two)", "other"]
    assert restored(archive, "s1", tmp_path / "out") == {NAME: data}


def test_a_file_that_was_compressed_adds_nothing_and_a_cut_one_fails(archive, home):
    meta = {"timestamp": "2026-01-01T00:00:00Z", "type": "session_meta", "payload": {"id": "t1", "cwd": "/work/app"}}
    path = home / ".codex/sessions/2026/01/01/rollout-2026-01-01T00-00-00-t1.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes(data := lines(meta))
    archive.sync()
    path.unlink()
    packed = path.with_name(f"{path.name}.zst")

    packed.write_bytes(zstandard.compress(data)[:-3])
    assert "cut short" in archive.sync().problems[0].reason
    packed.write_bytes(zstandard.compress(data[:9]) + zstandard.compress(data[9:]))
    report = archive.sync()
    assert (report.unchanged, report.failed, archived_bytes(archive)) == (1, 0, len(data))


def test_a_half_written_line_is_archived_at_once_and_read_when_it_is_whole(archive, root, tmp_path):
    data = conversation("one", "two")
    path = write_session(root, data[:-30])
    [problem] = archive.sync().problems
    assert (problem.path, problem.line, said(archive)) == (str(path), 2, ["one"])
    assert restored(archive, "s1", tmp_path / "torn") == {NAME: data[:-30]}

    for piece in (data[-30:-1], data[-1:]):
        append(path, piece)
        assert archive.sync().problems == []
        assert said(archive) == ["one", "two"]


def test_a_copy_that_is_a_prefix_adds_nothing(archive, root, tmp_path):
    data = conversation("one", "two", "three")
    path = write_session(root, data)
    archive.sync()
    write_session(tmp_path / "backup", data[:-50])
    path.write_bytes(conversation("one"))

    for report in (archive.sync(), on_host(archive, "laptop").sync("claude-code", path=tmp_path / "backup")):
        assert (report.unchanged, report.archived, report.problems) == (1, 0, [])
    assert (said(archive), archived_bytes(archive)) == (["one", "two", "three"], len(data))
    assert restored(archive, "s1", tmp_path / "out") == {NAME: data}


def test_copies_that_diverged_both_stay_and_neither_supersedes_the_other(archive, root, tmp_path):
    write_session(root, conversation("one", "two", "here"))
    archive.sync()
    write_session(tmp_path / "laptop", conversation("one", "two") + lines(record(2, "there", uuid="other")))
    on_host(archive, "laptop").sync("claude-code", path=tmp_path / "laptop")
    assert said(archive) == ["one", "two", "here", "there"]


def test_a_project_that_is_learned_late_reaches_every_row(archive, root):
    path = write_session(root, conversation("early words", cwd=None))
    archive.sync()
    append(path, conversation("later", start=1))
    archive.sync()
    for name in ("sessions", "messages", "parts", "conversation"):
        assert set(table(archive, name).to_table(["project"])["project"].to_pylist()) == {"/work/app"}


@pytest.mark.parametrize("order", [("s1", "s2"), ("s2", "s1")])
def test_copied_history_is_replayed_whichever_session_comes_first(archive, root, order):
    history = conversation("one", "two")
    files = {"s1": history, "s2": history + conversation("three", start=2, session="s2")}
    for session in order:
        write_session(root, files[session], session)
        archive.sync()
    for view in ("messages", "parts"):
        rows = table(archive, view).to_table(["session_id", "message_id"], filter="replayed").to_pylist()
        assert sorted(tuple(row.values()) for row in rows) == [("s2", "s1-u0"), ("s2", "s1-u1")]


def test_one_unreadable_file_does_not_stop_the_others(root):
    path = write_session(root, conversation("one"))
    path.with_name("broken.jsonl").symlink_to("nowhere")
    report = pond_json("sync", status=1)
    assert (report["sessions_added"], report["failed"]) == (1, 1)
    assert report["problems"][0]["path"].endswith("broken.jsonl")


def test_a_dry_run_counts_and_writes_nothing(root, home):
    write_session(root, conversation("one", "two"))
    assert pond_json("sync", "--dry-run")["messages_added"] == 2
    assert not (home / ".local").exists()


def test_the_retention_warning_is_given_once(archive, root):
    write_session(root, conversation("one"))
    assert "cleanupPeriodDays" in archive.sync().warnings[0]
    assert archive.sync().warnings == []


def test_a_store_made_anew_at_the_same_path_is_filled_again(root, tmp_path):
    write_session(root, conversation("one"))
    for _ in range(2):
        with Archive.open(tmp_path / "again") as archive:
            assert archive.sync().sessions_added == 1
        shutil.rmtree(tmp_path / "again")


def test_an_idle_sync_and_the_help_load_nothing_heavy(root):
    write_session(root, conversation("one"))
    pond("sync")
    for arguments in (["sync"], ["--help"]):
        done = subprocess.run(
            [sys.executable, "-X", "importtime", "-m", "pond_cli", *arguments], capture_output=True, check=True
        )
        loaded = {line.rpartition("|")[2].strip() for line in done.stderr.decode().splitlines()}
        assert "click" in loaded
        assert not loaded & {"lance", "pyarrow", "numpy", "mcp", "datafusion", "structlog", "rich"}


def test_excluded_projects_are_never_archived_until_the_setting_goes(archive, root):
    path = write_session(root, conversation("private", cwd="/work/client/x"))
    sidecar = path.parent / "s1" / "tool-results" / "out.txt"
    sidecar.parent.mkdir(parents=True)
    sidecar.write_text("private output")
    other = write_session(root, conversation("public", session="s2", cwd="/work/client-two"), "s2")

    with Archive.open(
        archive.location, config=from_json(Config, {"sync": {"exclude_projects": ["/work/client"]}})
    ) as strict:
        for _ in range(2):
            assert {skipped.path for skipped in strict.sync().skipped} == {str(path), str(sidecar)}
    assert archived_bytes(archive) == other.stat().st_size
    with pytest.raises(NotFound):
        archive.transcript("s1")
    assert archive.sync().archived == 2
    assert said(archive) == ["private"]


def test_the_longest_of_copies_that_agree_is_restored(archive, root, tmp_path):
    texts = ["one", "two", "three", "four", "five"]
    path = write_session(root, conversation(*texts[:3]))
    archive.sync()
    path.write_bytes(conversation(*texts))
    write_session(tmp_path / "backup", conversation(*texts[:4]))

    def other_host_gets_in_first(stage, done, total):
        archive.sync()

    on_host(archive, "laptop").sync("claude-code", path=tmp_path / "backup", progress=other_host_gets_in_first)
    assert restored(archive, "s1", tmp_path / "out") == {NAME: path.read_bytes()}


def test_a_copy_that_diverged_does_not_take_over_from_a_deleted_file(archive, root, tmp_path):
    path = write_session(root, conversation("one", "two"))
    archive.sync()
    path.unlink()
    write_session(tmp_path / "old", conversation("one") + lines(record(1, "other", uuid="other")))
    archive.sync("claude-code", path=tmp_path / "old")
    assert said(archive) == ["one", "two", "other"]


def test_ids_survive_a_rebuild_of_copies_that_used_one_id_differently(archive, root, tmp_path):
    path = write_session(root, conversation("one"))
    archive.sync()
    write_session(tmp_path / "laptop", conversation("one", "there"))
    on_host(archive, "laptop").sync("claude-code", path=tmp_path / "laptop")
    append(path, conversation("here", start=1))
    archive.sync()

    def texts_by_id():
        return {message.id: message.parts[0].text for message in archive.transcript("s1").messages}

    before = texts_by_id()
    archive.rebuild()
    assert (texts_by_id(), len(before)) == (before, 3)


def test_odd_file_names_stop_nothing(archive, root, tmp_path):
    path = write_session(root, conversation("one"))
    for name in (os.fsdecode(b"bad\xff/tool-results/x.txt"), "s1/tool-results/not-packed.zst"):
        (path.parent / name).parent.mkdir(parents=True)
        (path.parent / name).write_text("output")
    assert (archive.sync().archived, archive.sync().unchanged) == (3, 3)
    assert restored(archive, "s1", tmp_path / "out")["projects/-work-app/s1/tool-results/not-packed.zst"] == b"output"


def test_what_grew_while_excluded_is_archived_afterwards_despite_a_rebuild(archive, root):
    path = write_session(root, conversation("one"))
    archive.sync()
    append(path, conversation("two", start=1))
    with Archive.open(archive.location, config=from_json(Config, {"sync": {"exclude_projects": ["/work"]}})) as strict:
        strict.sync()
        strict.rebuild()
    assert said(archive) == ["one"]
    archive.sync()
    assert said(archive) == ["one", "two"]


def test_a_file_that_grew_is_recognised_by_its_seal_alone(archive, root):
    path = write_session(root, conversation("one", "two"))
    for number in range(2, 5):
        append(path, conversation("more", start=number))
        archive.sync()
        [head] = load_heads(archive._context.store)
        [revision] = head.revisions
        blocks = chain(load_blocks(archive._context.store, None), revision)

        assert _sealed_start(io.BytesIO(path.read_bytes() + b"{}\n"), blocks, revision.seal)
        assert not _sealed_start(io.BytesIO(path.read_bytes().replace(b"two", b"TWO")), blocks, revision.seal)
        assert not _sealed_start(io.BytesIO(path.read_bytes()[:-1]), blocks, revision.seal)
