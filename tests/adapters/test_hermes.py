import json
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import pytest

from pond_adapter_hermes import HermesAdapter
from pond_adapter_hermes.__main__ import hermes_python
from pond_core import Archive
from pond_core.adapters import Problem, Skipped, Source, Target
from pond_core.testing import AdapterSuite, awkward_conversation, exchanges, read_transcripts
from support.environment import CORPUS, all_roots, needs_shared
from support.hermes import Hermes

HERMES = HermesAdapter()
COMPACTED = "20261225_052430_7d8ab0"
TOTAL = "SELECT sum(input_tokens) AS n FROM messages WHERE NOT replayed"
SUMMARY = "[CONTEXT COMPACTION — REFERENCE ONLY] All is well.\n\n--- END OF CONTEXT SUMMARY — go on ---"
SCHEMA = """
CREATE TABLE sessions (id PRIMARY KEY, source DEFAULT 'cli', model_config, parent_session_id, end_reason,
    started_at DEFAULT 1000, input_tokens DEFAULT 0, model, cwd, user_id, chat_id, thread_id, session_key);
CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id, role, content, timestamp,
    active DEFAULT 1, compacted DEFAULT 0);
"""


class TestHermes(AdapterSuite):
    adapter = HERMES
    roots = all_roots(adapter.name)


class State:
    """A `state.db`, changed in the ways that Hermes changes it."""

    def __init__(self, root):
        self.root, self.time = root, 1_800_000_000.0
        root.mkdir(parents=True)
        with closing(sqlite3.connect(root / "state.db")) as connection:
            connection.executescript(SCHEMA)
        self.execute("INSERT INTO sessions (id) VALUES ('s')")

    def execute(self, statement, *parameters):
        return query(self.root / "state.db", statement, *parameters)

    def say(self, *texts, session="s", apart=1.0):
        """Texts in capitals are the assistant's."""
        self.time += 1
        for text in texts:
            self.time += apart
            values = (session, "assistant" if text.isupper() else "user", text, self.time)
            self.execute("INSERT INTO messages (session_id, role, content, timestamp) VALUES (?, ?, ?, ?)", *values)

    def compact(self, *texts, apart=1e-6):
        self.execute("UPDATE messages SET active = 0, compacted = 1 WHERE active")
        self.say(*texts, apart=apart)

    def conversation(self, session="s"):
        messages = read_transcripts(HERMES, self.root)[session].messages
        own = [message for message in messages if not message.superseded and not message.copied_from]
        return [part.text for message in own for part in message.parts if part.provenance == "conversational"]


def query(path, statement, *parameters):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.row_factory = sqlite3.Row
        return [dict(row) for row in connection.execute(statement, parameters)]


@pytest.fixture
def state(tmp_path):
    return State(tmp_path / "root")


@pytest.fixture
def archive(tmp_path):
    with Archive.open(tmp_path / "store") as archive:
        yield archive


@pytest.fixture
def real_root(tmp_path):
    return shutil.copytree(CORPUS / "hermes" / "mock-model", tmp_path / "real", copy_function=shutil.copyfile)


def test_what_compactions_copy_is_said_once_but_what_the_user_repeats_is_said_again(state):
    state.say("start", "OK", "more", "OK")
    state.compact("start", SUMMARY, "more", "OK")
    state.say("more", "OK")
    state.compact("a brief from a plugin", "NOTED", "more", "OK")
    state.say("start", "DONE")
    assert state.conversation() == ["start", "OK", "more", "OK", "more", "OK", "start", "DONE"]
    messages = read_transcripts(HERMES, state.root)["s"].messages
    first_kept = [message.options["first_kept_id"] for message in messages if message.compaction]
    assert first_kept == [messages[2].id, messages[8].id]


def test_a_session_without_a_folder_belongs_to_its_sender_or_its_parents_project(state):
    rows = [
        ("in-folder", "cli", None, "/srv/app", None, None),
        ("delegate", "subagent", "in-folder", None, None, None),
        ("its-delegate", "subagent", "delegate", None, None, None),
        ("chat", "matrix", None, None, "@al:example.com", "!room:example.com"),
        ("chats-delegate", "subagent", "chat", None, None, None),
        ("loop", "cli", "loop", None, None, None),
    ]
    for row in rows:
        columns = "id, source, parent_session_id, cwd, user_id, chat_id"
        state.execute(f"INSERT INTO sessions ({columns}) VALUES (?, ?, ?, ?, ?, ?)", *row)
    found, chat = read_transcripts(HERMES, state.root), "hermes:matrix:@al%3Aexample.com:!room%3Aexample.com"
    assert [found[row[0]].session.project for row in rows] == ["/srv/app"] * 3 + [chat] * 2 + [None]


@pytest.mark.parametrize(
    ("key", "thread", "owner"),
    [
        ("group:#team", None, "=shared"),
        ("group:#team:7", "7", "=shared"),
        ("group:#team:anna", None, "anna"),
        ("group:#team:7:anna", "7", "anna"),
        ("dm:#team", None, "anna"),
    ],
)
def test_a_session_that_a_chat_shares_is_not_its_first_speakers(state, key, thread, owner):
    chat = "source = 'irc', user_id = 'anna', chat_id = '#team'"
    state.execute(f"UPDATE sessions SET {chat}, thread_id = ?, session_key = ?", thread, f"agent:main:irc:{key}")
    state.execute("INSERT INTO sessions (id, source, parent_session_id) VALUES ('delegate', 'subagent', 's')")
    found = read_transcripts(HERMES, state.root)
    assert [found[name].session.project for name in ("s", "delegate")] == [f"hermes:irc:{owner}:#team"] * 2


def test_tokens_fall_on_the_model_that_used_them(state, archive):
    state.say("start", "OK")
    state.execute("CREATE TABLE session_model_usage (session_id, model, task, input_tokens, first_seen, last_seen)")
    for model, tokens, total in (("small", 100, 100), ("large", 30, 130)):
        state.execute("UPDATE sessions SET model = ?, input_tokens = ?", model, total)
        state.execute("INSERT INTO session_model_usage VALUES ('s', ?, '', ?, ?, ?)", model, tokens, *[1e9 + total] * 2)
        archive.sync("hermes", path=state.root)
    by_model = "SELECT model, sum(input_tokens) FROM messages WHERE input_tokens > 0 GROUP BY model ORDER BY model"
    assert [tuple(row.values()) for row in archive.sql(by_model).to_pylist()] == [("large", 30), ("small", 100)]


def test_copies_are_found_whatever_their_times(state):
    state.say("start", "OK", "more", "FINE")
    state.compact(SUMMARY, "more", "FINE", apart=1)
    state.say("more", "FINE")
    assert state.conversation() == ["start", "OK", "more", "FINE", "more", "FINE"]


def test_a_compaction_that_keeps_nothing_hides_nothing(state):
    state.say("start", "OK")
    state.compact(SUMMARY)
    state.say("new question", "OK")
    assert state.conversation() == ["start", "OK", "new question", "OK"]


def test_changing_rows_and_totals_are_stored_and_counted_once(state, archive):
    def stored():
        archive.sync("hermes", path=state.root)
        rows = archive.sql("SELECT superseded FROM messages WHERE role <> 'system' ORDER BY seq").to_pylist()
        return [row["superseded"] for row in rows], archive.sql(TOTAL).to_pylist()[0]["n"]

    state.say("one", "TWO", "three", "FOUR")
    state.execute("UPDATE sessions SET input_tokens = 100")
    assert stored() == ([False] * 4, 100)
    state.execute("UPDATE messages SET id = id + 10")  # a rewrite
    state.execute("UPDATE messages SET active = 0 WHERE id > 12")  # an undo
    assert stored() == ([False, False, True, True], 100)
    state.compact(SUMMARY, "one", "TWO")
    state.execute("UPDATE sessions SET input_tokens = 250")
    assert stored() == ([False, False, True, True, False], 250)
    archive.rebuild()
    assert stored() == ([False, False, True, True, False], 250)


def test_totals_go_on_in_a_copy_of_the_database(state, archive, tmp_path):
    state.say("one", "TWO")
    for tokens in (50, 100):
        state.execute("UPDATE sessions SET input_tokens = ?", tokens)
        archive.sync("hermes", path=state.root)
    state.root = shutil.copytree(state.root, tmp_path / "another machine")
    for tokens in (250, 300):
        state.say("three", "FOUR")
        state.execute("UPDATE sessions SET input_tokens = ?", tokens)
        archive.sync("hermes", path=state.root)
        assert archive.sql(TOTAL).to_pylist() == [{"n": tokens}]


@pytest.mark.parametrize(
    ("end_reason", "config", "relation", "own"),
    [
        ("compression", {}, "continuation", ["two", "NEW"]),
        ("branched", {}, "fork", ["two", "NEW"]),
        ("cli_close", {"_branched_from": "s"}, "fork", ["two", "NEW"]),
        ("compression", {"_delegate_from": "s"}, "subagent", ["one", "OLD", "two", "NEW"]),
    ],
)
def test_a_child_is_told_by_its_kind_and_its_copies_are_marked(state, end_reason, config, relation, own):
    state.say("one", "OLD")
    state.execute("UPDATE sessions SET end_reason = ?", end_reason)
    state.execute("INSERT INTO sessions (id, parent_session_id, model_config) VALUES ('c', 's', ?)", json.dumps(config))
    state.say("one", "OLD", "two", "NEW", session="c")
    assert read_transcripts(HERMES, state.root)["c"].session.relation == relation
    assert state.conversation("c") == own


def test_a_list_of_parts_gives_text_and_an_image(state):
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    state.say("\0json:" + json.dumps([{"type": "text", "text": "see"}, image]))
    text, file = read_transcripts(HERMES, state.root)["s"].messages[0].parts
    assert (text.text, file.media_type, file.data.value) == ("see", "image/png", "AAAA")


def test_bad_files_are_reported_and_cost_no_session(state):
    (state.root / "profiles" / "broken").mkdir(parents=True)
    (state.root / "profiles" / "broken" / "state.db").write_text("not a database, whatever its name says")
    (state.root / "history.jsonl").write_text('{"prompt": "hi"}\n')
    line = json.dumps({"id": "x", "started_at": 1, "messages": [{"role": "user", "content": "hi"}]})
    (state.root / "export.jsonl").write_text(f"{line[:40]}\n{line}\n")
    assert [type(found) for found in HERMES.discover(state.root)] == [Source, Source, Source, Skipped, Problem]
    assert set(read_transcripts(HERMES, state.root)) == {"s", "x"}


@needs_shared
def test_token_sums_equal_what_hermes_recorded(real_root):
    found = read_transcripts(HERMES, real_root).values()
    (recorded,) = query(real_root / "state.db", "SELECT sum(input_tokens) AS n FROM session_model_usage")
    assert sum(message.input_tokens or 0 for one in found for message in one.messages) == recorded["n"]


@needs_shared
def test_an_exact_restore_gives_the_rows_and_never_touches_a_database_that_is_there(real_root, archive, tmp_path):
    archive.sync("hermes", path=real_root)
    database = tmp_path / "out" / "state.db"
    archive.resume(COMPACTED, out_dir=database.parent, exact=True)
    for rows in ("sessions WHERE id", "messages WHERE session_id", "session_model_usage WHERE session_id"):
        statement = f"SELECT * FROM {rows} = ? ORDER BY 1, 2, 3"
        assert query(database, statement, COMPACTED) == query(real_root / "state.db", statement, COMPACTED)
    before = database.read_bytes()
    archive.resume("20261225_052212_834b0c", out_dir=database.parent, exact=True)
    assert database.read_bytes() == before
    assert set(read_transcripts(HERMES, database.parent)) == {COMPACTED, "20261225_052212_834b0c"}


def test_the_import_finds_the_python_behind_the_installers_launcher(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ValueError, match="not on PATH"):
        hermes_python()
    python = tmp_path / "my venv" / "bin" / "python"
    python.parent.mkdir(parents=True)
    python.touch()
    (tmp_path / "hermes").write_text(f'#!/usr/bin/env bash\nunset PYTHONPATH\nexec "{python.parent}/hermes" "$@"\n')
    (tmp_path / "hermes").chmod(0o700)
    assert hermes_python() == python


@pytest.mark.clients
def test_hermes_continues_a_rendered_conversation_under_any_root(tmp_path):
    hermes = Hermes(tmp_path, root=tmp_path / "it's elsewhere")
    del hermes.env["HERMES_HOME"]
    target = Target(root=hermes.root, session_id="restored", cwd=str(tmp_path), now=datetime.now(UTC))
    (file,) = HERMES.render(awkward_conversation(), target)
    (hermes.root / file.name).parent.mkdir()
    (hermes.root / file.name).write_bytes(file.read())
    run = hermes.shell(HERMES.resume_command([file], target) + " -Q -q 'go on'")
    marks = ["I will read it", "mcp__shell__run", "exit 1", "Just tell me.", "Nothing is wrong.", "Are you there?"]
    assert sorted(marks, key=json.dumps(run.requests[-1]["messages"]).index) == marks
    found = read_transcripts(HERMES, hermes.root)["restored"]
    assert found.session.parent_session_id == awkward_conversation().session.id
    own = [message for message in found.messages if not message.copied_from]
    assert exchanges(own) == [("user", "go on"), ("assistant", "Done.")]


@needs_shared
@pytest.mark.clients
@pytest.mark.parametrize("in_use", [False, True], ids=["new home", "home in use"])
@pytest.mark.slow
def test_hermes_continues_its_own_compacted_session_as_the_same_one(real_root, archive, tmp_path, in_use):
    archive.sync("hermes", path=real_root)
    (before,) = archive.sql(TOTAL).to_pylist()
    hermes = Hermes(tmp_path / "home")
    if in_use:
        hermes.chat("something else")
    (restored,) = archive.resume(COMPACTED, out_dir=hermes.root, cwd=tmp_path).sessions
    run = hermes.shell(f"{restored.resume_command} -Q -q 'go on'")
    sent = [message["content"] for message in run.requests[-1]["messages"][1:]]
    assert (len(sent), "CONTEXT COMPACTION" in sent[1], sent[-1]) == (9, True, "go on")
    assert archive.sync("hermes", path=hermes.root).sessions_added == in_use
    prompts = f"SELECT superseded FROM messages WHERE session_id = '{COMPACTED}' AND role = 'user'"
    assert archive.sql(prompts).to_pylist() == [{"superseded": False}] * 9
    assert archive.sql(TOTAL).to_pylist() == [{"n": before["n"] + 1000 * (1 + in_use)}]


def test_a_total_written_as_text_is_counted(state):
    state.say("start", "OK")
    state.execute("UPDATE sessions SET input_tokens = '12'")
    assert state.conversation() == ["start", "OK"]
    assert sum(message.input_tokens or 0 for message in read_transcripts(HERMES, state.root)["s"].messages) == 12


def tool_said(state, content):
    state.execute("INSERT INTO messages (session_id, role, content, timestamp) VALUES ('s', 'tool', ?, 1.9e9)", content)


def test_a_row_edited_at_the_same_length_is_archived(state, archive):
    state.say("plant leeks", "OK")
    archive.sync(HERMES.name, path=state.root)
    state.execute("UPDATE messages SET content = 'plant beets' WHERE role = 'user'")
    archive.sync(HERMES.name, path=state.root)
    assert archive.search("beets", mode="exact").sessions


@pytest.mark.parametrize("total", [900, 0])
def test_each_model_has_its_own_tokens_day_and_answers(state, total):
    state.say("a", "A")
    first, state.time = state.time, state.time + 200_000
    state.say("b", "B")
    state.execute("UPDATE sessions SET model = 'small', input_tokens = ?", total)
    state.execute("CREATE TABLE session_model_usage (session_id, model, task, input_tokens, first_seen, last_seen)")
    for model, count, time in (("big", 800, first), ("small", 100, state.time)):
        state.execute("INSERT INTO session_model_usage VALUES ('s', ?, '', ?, ?, ?)", model, count, time, time)
    messages = read_transcripts(HERMES, state.root)["s"].messages
    spent = [(one.model, one.input_tokens, one.timestamp.timestamp()) for one in messages if one.input_tokens]
    assert spent == [("big", 800, first), ("small", 100, state.time)]
    assert [message.model for message in messages if message.role == "assistant"] == ["big", "small"]


def test_steering_answers_and_skills_are_conversation(state):
    steer = "[OUT-OF-BAND USER MESSAGE — from the user]\n{}\n[/OUT-OF-BAND USER MESSAGE]".format
    state.execute("ALTER TABLE messages ADD display_kind")
    state.say(steer("skip the beans"))
    state.execute("UPDATE messages SET display_kind = 'steer'")
    state.say('[IMPORTANT: The user has invoked the "sow" skill.]\nDig.\nUser instruction: in rows')
    state.say("[The user sent an image~ Here's what I can see:\nA bed]\n[If you need a closer look, ask ~]\n\nthis bed")
    tool_said(state, json.dumps({"question": "Where?", "user_response": "by the wall"}) + "\n\n" + steer("and water"))
    tool_said(state, f"a file that quotes\n\n{steer('no prompt')}\nand goes on")
    said = [
        part.text
        for message in read_transcripts(HERMES, state.root)["s"].messages
        for part in message.parts
        if message.role == "user" and part.provenance == "conversational"
    ]
    assert said == ["skip the beans", "/sow", "in rows", "this bed", "by the wall", "and water"]


def test_a_stopped_turn_leaves_a_mark(state):
    state.say("go", "X")
    state.execute("UPDATE messages SET content = 'Operation interrupted.' WHERE content = 'X'")
    assert state.conversation() == ["go"]
    assert read_transcripts(HERMES, state.root)["s"].messages[-1].content.startswith("[Interrupted]")


def test_spilled_output_is_the_tools_result_and_is_restored(state, archive, tmp_path):
    spill = state.root / "cache/spillover/call_1.txt"
    spill.parent.mkdir(parents=True)
    spill.write_text("rows and rows, then a marrow")
    state.say("list")
    tool_said(state, f"<persisted-output>\nToo large.\nFull output saved to: {spill}\nrows\n</persisted-output>")
    archive.sync(HERMES.name, path=state.root)
    assert archive.transcript("s").messages[-1].parts[0].result == spill.read_text()
    archive.resume("s", out_dir=tmp_path / "new")
    assert (tmp_path / "new/cache/spillover/call_1.txt").read_text() == spill.read_text()


def test_a_day_keeps_its_tokens_through_later_syncs_copies_and_a_rebuild(state, archive, tmp_path):
    def days():
        return [row.input_tokens for row in archive.usage(by="day", timezone="UTC").rows]

    def spend(total, later=86_400):
        state.time += later
        state.say(*(["more", "OK"] if later else []))
        state.execute("UPDATE sessions SET input_tokens = ?", total)
        archive.sync("hermes", path=state.root)
        return days()

    assert spend(1000) == [1000]
    stale = shutil.copytree(state.root, tmp_path / "stale")
    assert spend(1010) == [1000, 10]
    archive.sync("hermes", path=stale)
    assert days() == [1000, 10]
    state.root = shutil.copytree(state.root, tmp_path / "moved")
    assert spend(1015, later=0) == [1000, 15]
    assert spend(1115) == [1000, 15, 100]
    archive.rebuild()
    assert days() == [1000, 15, 100]


def test_a_copy_with_only_the_whole_total_adds_nothing_to_the_models_shares(state, archive, tmp_path):
    state.say("start", "OK")
    state.execute("UPDATE sessions SET model = 'large', input_tokens = 130")
    archive.sync("hermes", path=shutil.copytree(state.root, tmp_path / "export"))
    state.execute("CREATE TABLE session_model_usage (session_id, model, input_tokens, first_seen, last_seen)")
    state.execute("INSERT INTO session_model_usage VALUES ('s', 'small', 100, 1, 1), ('s', 'large', 30, 2, 2)")
    archive.sync("hermes", path=state.root)
    assert {row.key: row.input_tokens for row in archive.usage(by="model").rows} == {"small": 100, "large": 30}


def test_a_custom_provider_nearby_has_no_list_price(state, archive):
    routes = {
        "own": ("custom", "http://localhost:1234/v1"),
        "lan": ("custom:box", "http://192.168.1.9/v1"),
        "hosted": ("custom", "https://api.example.com/v1"),
        "proxied": ("openai", "http://127.0.0.1:4000"),
    }
    state.execute(
        "CREATE TABLE session_model_usage (session_id, model, input_tokens, billing_provider, billing_base_url)"
    )
    for name, route in routes.items():
        state.execute("INSERT INTO sessions (id) VALUES (?)", name)
        state.say("start", "OK", session=name)
        state.execute("INSERT INTO session_model_usage VALUES (?, 'gpt-5', 50, ?, ?)", name, *route)
    archive.sync("hermes", path=state.root)
    assert {row.key for row in archive.usage(by="session").rows if row.cost_usd is None} == {"own", "lan"}


def test_neither_a_voice_messages_wrapper_nor_a_thought_in_tags_was_said(state):
    state.say("""[The user sent a voice message~ Here's what they said: "sow it"]\n\nsay ["a"]""", "X")
    state.execute("UPDATE messages SET content = '<think>Beans?</think> Sown.' WHERE content = 'X'")
    parts = [part for message in read_transcripts(HERMES, state.root)["s"].messages for part in message.parts]
    said = [(part.type, part.text) for part in parts if part.type == "reasoning" or part.provenance != "injected"]
    assert said[0] == ("text", "sow it")
    assert said[1:] == [("text", 'say ["a"]'), ("reasoning", "Beans?"), ("text", "Sown.")]
