"""The tables of opencode 2, and what a person saw or typed outside plain prompts and replies."""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from pond_adapter_opencode import OpencodeAdapter
from pond_core import Archive
from pond_core.adapters import File, Unread
from pond_core.testing import exchanges, read_samples, read_transcripts
from samples import story
from support.clients import Client, history, install_opencode_2
from support.environment import sample_roots
from support.stored import hits

OPENCODE = OpencodeAdapter()
THEN = 1790000000000
TOKENS = {"input": 400, "output": 30, "reasoning": 5, "cache": {"read": 60, "write": 0}}
NEW = """
CREATE TABLE session_v2 (id, fork_session_id, directory, title, version, time_created);
CREATE TABLE session_message (id, session_id, type, seq, time_updated, data);
CREATE TABLE session_part (message_id, session_id, ordinal, time_updated, data);
CREATE TABLE session_inbox (id, session_id, type, payload);
CREATE TABLE blob (hash, data);
CREATE TABLE blob_ref (session_id, hash);
INSERT INTO session_v2 VALUES ('ses_a', NULL, '/work/app', 'Tides', '2.2.5', 1790000000000);
"""
OLD = """
CREATE TABLE session (id, title);
CREATE TABLE message (id, session_id, data);
CREATE TABLE part (id, message_id, session_id, time_updated, data);
INSERT INTO session VALUES ('ses_a', 'Before');
"""


@pytest.fixture
def database(tmp_path):
    with closing(sqlite3.connect(tmp_path / "opencode.db", isolation_level=None)) as connection:
        connection.executescript(NEW)
        yield connection


def entry(database, seq, kind, session="ses_a", **data):
    row = (f"msg_{session}{seq}", session, kind, seq, THEN, json.dumps({"time": {"created": THEN + seq}} | data))
    database.execute("INSERT INTO session_message VALUES (?, ?, ?, ?, ?, ?)", row)


def reply(database, seq, *content, **more):
    blocks = [{"type": "text", "text": each} if isinstance(each, str) else each for each in content]
    entry(database, seq, "assistant", model={"id": "m"}, content=blocks, tokens=TOKENS, **more)


def old(database, seq, role, *parts, **more):
    info = {"role": role, "time": {"created": THEN + seq}} | more
    database.execute("INSERT INTO message VALUES (?, 'ses_a', ?)", (f"msg_ses_a{seq}", json.dumps(info)))
    for part in parts:
        row = (f"prt_{seq}", f"msg_ses_a{seq}", THEN, json.dumps(part))
        database.execute("INSERT INTO part VALUES (?, ?, 'ses_a', ?, ?)", row)


def tool(name, text, **metadata):
    state = {"status": "completed", "input": {}, "content": [{"type": "text", "text": text}], "metadata": metadata}
    return {"type": "tool", "id": "c1", "name": name, "state": state}


def said(root):
    messages = read_transcripts(OPENCODE, root)["ses_a"].messages
    texts = (
        (m.role, m.content or "".join(getattr(p, "text", None) or getattr(p, "result", "") for p in m.parts))
        for m in messages
    )
    return [(role, text) for role, text in texts if text]


def test_an_upgraded_session_goes_on_and_its_migrated_messages_count_once(tmp_path, database):
    database.executescript(OLD)
    old(database, 1, "user", {"type": "text", "text": "When?"})
    old(database, 2, "assistant", {"type": "text", "text": "Noon."}, tokens=TOKENS)
    entry(database, 1, "user", text="When?")
    reply(database, 2, "Noon.")
    entry(database, 9, "user", text="Where?")
    reply(database, 10, "Brest.")
    found = read_transcripts(OPENCODE, tmp_path)["ses_a"]
    assert [text for _, text in exchanges(found.messages)] == ["When?", "Noon.", "Where?", "Brest."]
    assert (found.session.title, found.session.project) == ("Tides", "/work/app")
    assert sum(message.input_tokens or 0 for message in found.messages) == 800


def test_a_new_database_gives_commands_answers_failures_and_waiting_prompts(tmp_path, database):
    entry(database, 1, "shell", command="date", output={"output": "Monday"})
    reply(database, 2, tool("question", "Answered.", answers=[["Brest"]]))
    reply(database, 3, error={"type": "provider.error", "message": "Overloaded"})
    database.execute(
        """INSERT INTO session_part VALUES ('msg_ses_a3', 'ses_a', 0, 1, '{"type":"text","text":"It is"}')"""
    )
    entry(database, 4, "idle", outcome="interrupted")
    database.execute("""INSERT INTO session_inbox VALUES ('msg_q', 'ses_a', 'user', '{"text":"Go on"}')""")
    assert said(tmp_path) == [
        *[("user", "! date"), ("tool", "Monday"), ("tool", "Answered."), ("user", "Brest"), ("assistant", "It is")],
        *[("system", "[API error] Overloaded"), ("system", "[Interrupted]"), ("user", "Go on")],
    ]


def test_opencode_1_gives_commands_and_aborted_turns(tmp_path, database):
    database.executescript(OLD)
    old(database, 1, "user", {"type": "text", "text": "The following tool was executed by the user", "synthetic": True})
    state = {"status": "completed", "input": {"command": "date"}, "output": "Monday"}
    old(database, 2, "assistant", {"type": "tool", "tool": "bash", "callID": "c", "state": state})
    old(database, 3, "assistant", error={"name": "MessageAbortedError", "data": {"message": "Stopped"}})
    assert said(tmp_path)[1:] == [("user", "! date"), ("tool", "Monday"), ("system", "[Interrupted] Stopped")]


def test_a_compaction_has_its_summary_model_and_tokens(tmp_path, database):
    entry(database, 1, "compaction", status="completed", summary="So far.", model={"id": "small"}, tokens=TOKENS)
    (message,) = read_transcripts(OPENCODE, tmp_path)["ses_a"].messages
    assert (message.compaction, message.model, message.input_tokens, message.output_tokens) == (True, "small", 400, 35)


def test_an_attachment_gets_its_bytes_from_the_table_of_media(tmp_path, database):
    entry(database, 1, "user", text="See", files=[{"uri": "media:ab", "mime": "image/png", "name": "a.png"}])
    database.executescript("INSERT INTO blob VALUES ('ab', x'010203'); INSERT INTO blob_ref VALUES ('ses_a', 'ab')")
    parts = read_transcripts(OPENCODE, tmp_path)["ses_a"].messages[0].parts
    assert [(part.file_name, part.data.value) for part in parts if isinstance(part, File)] == [("a.png", "AQID")]


def test_a_fork_names_its_parent_and_shares_the_identity_of_what_it_copied(tmp_path, database):
    database.execute("INSERT INTO session_v2 VALUES ('ses_b', 'ses_a', '/work/app', 'Fork', '2.2.5', 1)")
    reply(database, 1, "Noon.")
    reply(database, 1, "Noon.", session="ses_b")
    first, fork = read_transcripts(OPENCODE, tmp_path).values()
    assert (fork.session.relation, fork.session.parent_session_id) == ("fork", "ses_a")
    assert fork.messages[0].identity == first.messages[0].identity is not None


def test_an_unknown_type_is_named_with_the_release_that_wrote_it(tmp_path, database):
    entry(database, 1, "hologram")
    assert Unread("hologram", "2.2.5") in read_samples(OPENCODE, tmp_path)[0].parse()


def test_long_output_is_archived_with_the_session_that_names_it_and_restored(tmp_path, database):
    (tmp_path / "shell/p").mkdir(parents=True)
    for name in ("sh_1.out", "sh_2.out"):
        (tmp_path / "shell/p" / name).write_text("all of it")
    reply(database, 1, tool("shell", "[full output saved to /elsewhere/shell/p/sh_1.out]", truncated=True))
    with Archive.open(tmp_path / "store") as archive:
        archive.sync("opencode", path=tmp_path)
        response = archive.resume("ses_a", out_dir=tmp_path / "out")
    assert [path.name for path in (tmp_path / "out/shell/p").iterdir()] == ["sh_1.out"]
    assert "opencode session import" in response.render()
    assert said(tmp_path / "out") == said(tmp_path)


def test_a_request_for_a_title_counts_and_a_reverted_reply_only_once(tmp_path, database):
    def spent(total):
        database.execute("UPDATE session_v2 SET tokens_input = ?", (total,))
        archive.sync("opencode", path=tmp_path)
        return archive.usage().total.input_tokens

    database.execute("ALTER TABLE session_v2 ADD tokens_input")
    with Archive.open(tmp_path / "store") as archive:
        reply(database, 1, "One")
        assert spent(425) == 425
        reply(database, 2, "Two")
        assert spent(825) == 825
        database.execute("DELETE FROM session_message WHERE seq = 2")
        reply(database, 3, "Instead")
        assert spent(1230) == 1230
        archive.rebuild()
        assert archive.usage().total.input_tokens == 1230


@pytest.mark.parametrize("order", [("before", "after"), pytest.param(("after", "before"), marks=pytest.mark.slow)])
def test_a_revert_counts_once_from_copies_of_the_database_in_any_order(tmp_path, database, archive, order):
    def copy(name, total):
        database.execute("UPDATE session_v2 SET tokens_input = ?", (total,))
        (tmp_path / name).mkdir()
        shutil.copy(tmp_path / "opencode.db", tmp_path / name)

    def shown():
        texts = [one.text for one in archive.transcript("ses_a").messages if one.text and not one.superseded]
        return texts, archive.usage().total.input_tokens

    database.execute("ALTER TABLE session_v2 ADD tokens_input")
    reply(database, 1, "One")
    entry(database, 2, "user", text="Again")
    reply(database, 3, "Two")
    copy("before", 825)
    database.execute("DELETE FROM session_message WHERE seq > 1")
    entry(database, 4, "user", text="Again")
    reply(database, 5, "Instead")
    copy("after", 1230)
    for name in order:
        archive.sync("opencode", path=tmp_path / name)
    assert shown() == (["One", "Again", "Instead"], 1230)
    archive.rebuild()
    assert shown() == (["One", "Again", "Instead"], 1230)


@pytest.mark.slow
def test_copies_that_each_went_on_both_stand(tmp_path, database, archive):
    database.executescript("ALTER TABLE session_v2 ADD tokens_input; UPDATE session_v2 SET tokens_input = 825")
    reply(database, 1, "One")
    for seq, name in ((2, "Here"), (3, "There")):
        database.execute("DELETE FROM session_message WHERE seq > 1")
        reply(database, seq, name)
        archive.sync("opencode", path=shutil.copy(tmp_path / "opencode.db", tmp_path / f"{name}.db"))
    assert not any(one.superseded for one in archive.transcript("ses_a").messages)
    assert archive.usage().total.input_tokens == 1225


def upgraded(database, *copied):
    """Two turns of opencode 1, of which opencode 2 has the `copied` messages, and then one of its own."""
    database.executescript(f"""{OLD} ALTER TABLE session_v2 ADD tokens_input; ALTER TABLE session_v2 ADD time_updated;
        UPDATE session_v2 SET tokens_input = 1225, time_updated = {THEN + 9}""")
    for seq, text in enumerate(["When?", "Noon.", "Where?", "Brest."], 1):
        role, counts = ("user", {}) if seq % 2 else ("assistant", {"tokens": TOKENS})
        old(database, seq, role, {"type": "text", "text": text}, **counts)
        if seq in copied:
            entry(database, seq, role, **counts)
    entry(database, 8, "user", text="Why?")
    reply(database, 9, "Moon.")


def live_words(root):
    return [text for _, text in exchanges(read_transcripts(OPENCODE, root)["ses_a"].messages)]


@pytest.mark.parametrize(("copied", "kept"), [((1, 2), ["When?", "Noon."]), ((), [])])
def test_a_revert_takes_back_migrated_messages_whose_old_rows_stay(tmp_path, database, copied, kept):
    upgraded(database, *copied)
    assert live_words(tmp_path) == [*kept, "Why?", "Moon."]
    assert sum(one.input_tokens or 0 for one in read_transcripts(OPENCODE, tmp_path)["ses_a"].messages) == 1225


def test_what_opencode_1_added_after_the_upgrade_is_not_reverted(tmp_path, database):
    upgraded(database, 1, 2)
    database.execute("UPDATE session_v2 SET tokens_input = 825")
    assert "Brest." in " ".join(live_words(tmp_path))


@pytest.mark.parametrize("kind", ["subtask", "compaction"])
def test_what_the_upgrade_does_not_copy_is_not_reverted(tmp_path, database, kind):
    upgraded(database, 1, 2)
    database.execute("UPDATE part SET data = ? WHERE id = 'prt_3'", (json.dumps({"type": kind}),))
    assert "Brest." in " ".join(live_words(tmp_path))


@pytest.mark.slow
def test_a_revert_of_migrated_messages_holds_for_an_older_copy(tmp_path, database, archive):
    upgraded(database, 1, 2, 3, 4)
    archive.sync("opencode", path=shutil.copy(tmp_path / "opencode.db", tmp_path / "before.db"))
    database.execute("DELETE FROM session_message WHERE seq > 2")
    database.execute("UPDATE session_v2 SET time_updated = time_updated + 1")
    archive.sync("opencode", path=tmp_path / "opencode.db")
    assert [text for _, text in exchanges(archive.transcript("ses_a").messages)] == ["When?", "Noon."]
    assert archive.usage().total.input_tokens == 1225


@pytest.mark.slow
def test_a_queued_prompt_is_found_once_when_another_copy_has_it_delivered(tmp_path, database, archive):
    entry(database, 1, "user", text="When?")
    database.execute("""INSERT INTO session_inbox VALUES ('msg_ses_a2', 'ses_a', 'user', '{"text":"In metres"}')""")
    archive.sync("opencode", path=shutil.copy(tmp_path / "opencode.db", tmp_path / "before.db"))
    database.execute("DELETE FROM session_inbox")
    entry(database, 2, "user", text="In metres")
    archive.sync("opencode", path=tmp_path / "opencode.db")
    assert hits(archive, "metres") == ["msg_ses_a2"]


def test_a_root_of_opencode_2_gets_its_own_kind_of_import(tmp_path, database):
    with Archive.open(tmp_path / "store") as archive:
        archive.sync("opencode", path=shutil.copytree(sample_roots("opencode")[0], tmp_path / "old"))
        session = archive.search(story.FIX, mode="exact").sessions[0].session_id
        (restored,) = archive.resume(session, out_dir=tmp_path).sessions
        assert "opencode session import" in restored.resume_command
        again = read_transcripts(OPENCODE, tmp_path)[session]
        assert exchanges(again.messages) == exchanges(archive.transcript(session).messages)


@pytest.mark.clients
@pytest.mark.slow
@pytest.mark.parametrize("adapter", ["opencode", "pi-coding-agent"])
def test_the_real_opencode_2_continues_a_session_of_opencode_1_or_another_client(tmp_path, adapter):
    client = Client("opencode", tmp_path / "home")
    client.env["PATH"] = f"{install_opencode_2()}:{client.env['PATH']}"
    client.run("run", "--standalone", "hello")
    with Archive.open(tmp_path / "store") as archive:
        archive.sync("opencode", path=client.root)
        assert archive.usage().total.input_tokens == 200  # a reply and a title
        archive.sync(adapter, path=shutil.copytree(sample_roots(adapter)[0], tmp_path / "old"))
        session = archive.search(story.FIX, mode="exact").sessions[0].session_id
        (restored,) = archive.resume(session, to="opencode", out_dir=client.root, cwd=tmp_path).sessions
        before = archive.usage().total.input_tokens
        # Without the flag, it leaves a server running.
        command = restored.resume_command.replace("session import", "session import --standalone")
        run = client.resume(f"{command} --standalone", "onwards", script=[{"text": "Going."}])
        sent = json.dumps(history(run, "onwards"), ensure_ascii=False)
        assert sent.index(story.FIX) < sent.index("negative height") < sent.index(story.FIXED)
        archive.sync("opencode", path=client.root)
        assert exchanges(archive.transcript(restored.restored_id).messages)[-1] == ("assistant", "Going.")
        assert archive.usage().total.input_tokens == before + 100


@pytest.mark.parametrize("later", [5, 20])
def test_deleting_an_upgraded_session_takes_nothing_back_and_turns_stay_in_order(tmp_path, database, archive, later):
    database.executescript(OLD)
    old(database, 1, "user", {"type": "text", "text": "When?"})
    entry(database, 1, "user", text="When?")
    entry(database, 9, "user", text="Where?")
    old(database, later, "user", {"type": "text", "text": "Why?"})
    archive.sync("opencode", path=tmp_path / "opencode.db")
    database.executescript("DELETE FROM session_v2; DELETE FROM session_message")
    for step in (lambda: archive.sync("opencode", path=tmp_path / "opencode.db"), archive.rebuild):
        step()
        found = archive.transcript("ses_a")
        standing = [part.text for message in found.messages if not message.superseded for part in message.parts]
        assert standing == (["When?", "Why?", "Where?"] if later == 5 else ["When?", "Where?", "Why?"])
        assert found.session.title == "Tides"


def test_an_older_database_that_is_put_back_takes_nothing_back(tmp_path, database, archive):
    for seq in (1, 2):
        entry(database, seq, "user", text=f"Prompt {seq}")
    archive.sync("opencode", path=tmp_path / "opencode.db")
    database.execute("DELETE FROM session_message WHERE seq = 2")
    archive.sync("opencode", path=tmp_path / "opencode.db")
    assert not any(message.superseded for message in archive.transcript("ses_a").messages)
