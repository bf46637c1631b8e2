import hashlib
import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from pond_adapter_cursor import CursorAdapter
from pond_core import Archive
from pond_core.adapters import json_lines
from pond_core.testing import AdapterSuite, exchanges, read_samples, read_transcripts
from support.environment import CORPUS, all_roots, needs_shared

CURSOR = CursorAdapter()
TABLE = "CREATE TABLE {} (key TEXT UNIQUE ON CONFLICT REPLACE, value BLOB)"


class TestCursor(AdapterSuite):
    adapter = CURSOR
    roots = all_roots(adapter.name)


@pytest.fixture
def editor(home):
    return home / ".config/Cursor"


@pytest.fixture
def put(editor):
    (editor / "User/globalStorage").mkdir(parents=True)
    with closing(sqlite3.connect(editor / "User/globalStorage/state.vscdb", isolation_level=None)) as database:
        for table in ("ItemTable", "cursorDiskKV"):
            database.execute(TABLE.format(table))
        database.execute("INSERT INTO ItemTable VALUES ('cursorAuth/accessToken', 'hunter2')")
        yield lambda key, **value: database.execute("INSERT INTO cursorDiskKV VALUES (?, ?)", (key, json.dumps(value)))


def transcribe(home, session_id, *texts):
    folder = home / ".cursor/projects/work-my-app/agent-transcripts" / session_id
    folder.mkdir(parents=True)
    lines = [{"role": "user", "message": {"content": [{"type": "text", "text": text}]}} for text in texts]
    (folder / f"{session_id}.jsonl").write_bytes(json_lines(lines))


def test_no_credential_or_encryption_key_is_archived(editor, put):
    put("composerData:c", blobEncryptionKey="hunter2", speculativeSummarizationEncryptionKey="hunter2", name="Kept")
    put("bubbleId:c:1", type=1, text='say "myEncryptionKey": "typed"')
    put("secret:c:token", value="hunter2")
    (sample,) = read_samples(CURSOR, editor)
    assert b"hunter2" not in sample.data
    assert b"Kept" in sample.data and b"typed" in sample.data


def test_the_list_orders_bubbles_and_those_edited_away_are_superseded(editor, put):
    put("composerData:c", fullConversationHeadersOnly=[{"bubbleId": "z"}, {"bubbleId": "a"}])
    for bubble in "amz":
        put(f"bubbleId:c:{bubble}", type=1, text=bubble)
    messages = read_transcripts(CURSOR, editor)["c"].messages
    assert [(message.id, message.superseded) for message in messages] == [("m", True), ("z", False), ("a", False)]


def test_a_replaced_row_of_the_same_size_is_noticed(editor, put):
    put("bubbleId:c:1", type=1, text="abc")
    (before,) = CURSOR.discover(editor)
    put("bubbleId:c:1", type=1, text="xyz")
    assert next(CURSOR.discover(editor)).fingerprint != before.fingerprint


def test_early_releases_keep_bubbles_in_the_composer(editor, put):
    put("composerData:c", conversation=[{"type": 1, "text": "Hi."}, {"type": 2, "text": "Hello."}])
    put("composerData:draft", conversation=[])
    (transcript,) = read_transcripts(CURSOR, editor).values()
    assert exchanges(transcript.messages) == [("user", "Hi."), ("assistant", "Hello.")]


def test_a_chat_in_both_places_is_read_from_the_editor(home, put):
    put("bubbleId:both:1", type=1, text="Hi.")
    transcribe(home, "both", "Hi.")
    transcribe(home, "only", "Hi.")
    assert [source.sidecar_of for source in CURSOR.discover(home / ".cursor")] == ["both", None]


def test_only_the_query_of_a_prompt_was_typed(home):
    transcribe(home, "t", "<attached_files>a.py</attached_files>\n<user_query>\nWhy </user_query>?\n</user_query>")
    (message,) = read_transcripts(CURSOR, home / ".cursor")["t"].messages
    assert [part.text for part in message.parts if part.provenance == "conversational"] == ["Why </user_query>?"]


@pytest.mark.parametrize(
    ("written", "time"),
    [
        ("Friday, Mar 6, 2026, 12:05 AM (UTC-8)", "2026-03-06T08:05"),
        ("Friday, March 6, 2026, 12:05\u202fPM (UTC+5:30)", "2026-03-06T06:35"),
        ("Friday, Mar 6, 2026, 18:05 (UTC)", "2026-03-06T18:05"),
        ("Monday, Feb 30, 2026, 1:05 PM (UTC)", None),
    ],
)
def test_a_prompt_has_the_time_in_its_tag(home, written, time):
    transcribe(home, "t", f"<timestamp>{written}</timestamp>\n<user_query>\nWhy?\n</user_query>")
    (message,) = read_transcripts(CURSOR, home / ".cursor")["t"].messages
    assert (message.timestamp and f"{message.timestamp:%Y-%m-%dT%H:%M}") == time


def test_a_transcript_in_plain_text_is_read(home):
    (folder := home / ".cursor/projects/app/agent-transcripts").mkdir(parents=True)
    (folder / "t.txt").write_text("user:\n<user_query>\nWhen?\n</user_query>\n\nassistant:\nNoon.\n")
    assert words(read_transcripts(CURSOR, home / ".cursor")["t"]) == ["When?", "Noon."]


def test_selected_text_and_errors_are_in_an_editor_chat(editor, put):
    put("bubbleId:c:1", type=1, text="Why?", context={"terminalSelections": [{"text": "exit 3"}]})
    put("bubbleId:c:2", type=2, errorDetails={"message": "Overloaded"})
    found = read_transcripts(CURSOR, editor)["c"]
    assert (words(found), found.messages[-1].content) == (["Why?", "exit 3"], "[API error] Overloaded")


def field(number, data):
    return bytes([number << 3 | 2, len(data)]) + data


@pytest.fixture
def cli_chat(home):
    (folder := home / ".cursor/chats/md5/c").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "store.db")) as database, database:
        database.executescript("CREATE TABLE blobs (id, data); CREATE TABLE meta (key, value)")

        def blob(data):
            database.execute("INSERT INTO blobs VALUES (?, ?)", (hashlib.sha256(data).hexdigest(), data))
            return hashlib.sha256(data).digest()

        def said(role, content):
            return field(1, blob(json.dumps({"role": role, "content": content}).encode()))

        named = {"toolCallId": "1", "toolName": "Read"}
        said("user", "<user_query>Rewound</user_query>")
        root = said("tool", [{"type": "tool-result", "result": "12:00"} | named])
        root = said("assistant", [{"type": "tool-call", "args": {}} | named]) + root
        root += field(13, blob(said("user", "<user_query>When?</user_query>"))) + field(9, b"file:///work/my%20app")
        root += field(
            8, blob(field(2, field(1, blob(field(1, b"date"))) + field(2, blob(field(1, b"Monday") + b"\x18\x02"))))
        )
        meta = {"latestRootBlobId": blob(b"\x50\x81\x01" + root).hex(), "name": "Tides", "blobEncryptionKey": "hunter2"}
        database.execute("INSERT INTO meta VALUES ('0', ?)", (json.dumps(meta).encode().hex(),))
    return home / ".cursor"


def words(transcript):
    parts = [part for message in transcript.messages if not message.superseded for part in message.parts]
    typed = [part for part in parts if not (hasattr(part, "text") and part.provenance == "injected")]
    return [getattr(part, "text", None) or getattr(part, "result", None) or part.name for part in typed]


def test_a_chat_of_the_cli_is_read_in_the_order_of_its_root(cli_chat):
    found = read_transcripts(CURSOR, cli_chat)["c"]
    assert words(found) == ["! date", "Monday", "When?", "Read", "12:00"]
    assert (found.session.title, found.session.project) == ("Tides", "/work/my app")
    (sample,) = read_samples(CURSOR, cli_chat)
    assert b"hunter2" not in sample.data and b"Tides" in sample.data


def test_a_store_adds_only_what_the_transcript_of_its_chat_lacks(home, cli_chat):
    transcribe(home, "c", "When?")
    found = read_transcripts(CURSOR, cli_chat)["c"]
    assert words(found) == ["When?", "! date", "Monday", "12:00"]
    assert (found.messages[0].id, found.session.title) == ("c:1", "Tides")


@pytest.mark.parametrize("has_transcript", [False, True])
def test_a_restored_chat_of_the_cli_reads_the_same(home, cli_chat, tmp_path, has_transcript):
    if has_transcript:
        transcribe(home, "c", "When?")
    (cli_chat / "chats/md5/unused").mkdir()
    (cli_chat / "chats/md5/unused/store.db").touch()
    with Archive.open(tmp_path / "store") as archive:
        report = archive.sync("cursor", path=cli_chat)
        archive.resume("c", out_dir=tmp_path / "out")
    assert (report.problems, report.drift) == ([], [])
    assert words(read_transcripts(CURSOR, tmp_path / "out")["c"]) == words(read_transcripts(CURSOR, cli_chat)["c"])


@needs_shared
def test_projects_are_found(tmp_path):
    roots = shutil.copytree(CORPUS / "cursor", tmp_path / "cursor").iterdir()
    assert {found.session.project for root in roots for found in read_transcripts(CURSOR, root).values()} == {
        "/Users/aidancunniffe/Desktop/testing-gitflows-git-ai",
        "/Users/svarlamov/projects/git-ai",
    }


ASKED = {"questions": [{"id": "q", "prompt": "Which?", "options": [{"id": "a", "label": "The neap tide"}]}]}


def test_an_answer_in_the_editor_is_the_users_message(editor, put):
    result = {"answers": [{"questionId": "q", "selectedOptionIds": ["a"], "freeformText": "at dawn"}]}
    tool = {"name": "ask_question", "params": json.dumps(ASKED), "result": json.dumps(result)}
    put("bubbleId:c:1", type=2, toolFormerData=tool)
    assert exchanges(read_transcripts(CURSOR, editor)["c"].messages)[-1] == ("user", "The neap tide at dawn")


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ("Selected option(s) a, freeform: at dawn", ["The neap tide\nat dawn"]),
        ("Neither.\nQuestion it: why?", ["Neither.\nQuestion it: why?"]),
        ("No answer provided", []),
    ],
)
def test_an_answer_in_the_cli_is_the_users_message(tmp_path, given, said):
    named = {"toolCallId": "1", "toolName": "AskQuestion"}
    blocks = {
        "assistant": {"type": "tool-call", "args": ASKED},
        "tool": {"type": "tool-result", "result": f"User questions responses:\nQuestion q: {given}"},
    }
    rows = [{"id": role, "data": json.dumps({"role": role, "content": [one | named]})} for role, one in blocks.items()]
    (tmp_path / "cli-chats").mkdir()
    (tmp_path / "cli-chats/c.jsonl").write_bytes(json_lines(rows))
    messages = read_transcripts(CURSOR, tmp_path)["c"].messages
    assert [part.text for message in messages if message.role == "user" for part in message.parts] == said


def test_a_command_of_the_users_fails_by_its_exit_code(cli_chat):
    parts = [part for message in read_transcripts(CURSOR, cli_chat)["c"].messages for part in message.parts]
    assert {part.result: part.is_failure for part in parts if hasattr(part, "result")} == {
        "12:00": False,
        "Monday": True,
    }


@pytest.mark.parametrize(("status", "said"), [("submitted", ["The neap tide at dusk"]), ("pending", [])])
def test_an_answer_that_only_the_form_holds_counts_once_it_is_submitted(editor, put, status, said):
    form = {
        "status": status,
        "currentSelections": {"q": ["a", "__freeform_other__"]},
        "freeformTexts": {"q": "at dusk"},
    }
    put(
        "bubbleId:c:1",
        type=2,
        toolFormerData={"name": "ask_question", "params": json.dumps(ASKED), "additionalData": form},
    )
    assert [one[1] for one in exchanges(read_transcripts(CURSOR, editor)["c"].messages) if "dusk" in one[1]] == said


def test_a_store_gives_the_turns_that_came_after_its_transcript_and_a_summary_is_not_typed(home, archive):
    texts = ["When?", "Noon.", "[Previous conversation summary]: It is noon", "Where?", "Here."]
    roles = ["user", "assistant", "user", "user", "assistant"]
    blobs = [json.dumps({"role": role, "content": text}).encode() for role, text in zip(roles, texts, strict=True)]
    blobs.append(b"".join(field(1, hashlib.sha256(blob).digest()) for blob in blobs))
    (folder := home / ".cursor/chats/md5/c").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "store.db")) as database, database:
        database.executescript("CREATE TABLE blobs (id, data); CREATE TABLE meta (key, value)")
        database.executemany(
            "INSERT INTO blobs VALUES (?, ?)", [(hashlib.sha256(one).hexdigest(), one) for one in blobs]
        )
        meta = json.dumps({"latestRootBlobId": hashlib.sha256(blobs[-1]).hexdigest()})
        database.execute("INSERT INTO meta VALUES ('0', ?)", (meta.encode().hex(),))
    archive.sync("cursor", path=home / ".cursor")
    transcribe(home, "c", "<user_query>\nWhen?\n</user_query>")
    archive.sync("cursor", path=home / ".cursor")
    found = archive.transcript("c")
    assert words(found) == ["When?", "Where?", "Here."]
    assert sum(message.compaction for message in found.messages) == 1
    assert len(archive.search("When?", mode="exact").sessions[0].matches) == 1


def test_a_new_role_and_moved_content_in_a_store_are_reported(cli_chat, archive):
    changed = [{"role": "narrator", "content": "A"}, {"role": "user", "parts": ["B"]}]
    changed.append({"role": "assistant", "content": [{"type": "text", "value": "C"}]})
    with closing(sqlite3.connect(cli_chat / "chats/md5/c/store.db")) as database, database:
        database.executemany("INSERT INTO blobs VALUES (?, ?)", [(one["role"], json.dumps(one)) for one in changed])
    (drift,) = archive.sync("cursor", path=cli_chat).drift
    assert {each.type for each in drift.unread} == {"message/narrator", "user/no-content", "text/no-content"}


def test_a_chat_of_the_cli_ends_when_its_description_says_and_an_empty_one_is_no_session(cli_chat, tmp_path):
    (cli_chat / "chats/md5/empty").mkdir()
    with closing(sqlite3.connect(cli_chat / "chats/md5/empty/store.db")) as database, database:
        database.executescript(
            "CREATE TABLE blobs (id, data); CREATE TABLE meta AS SELECT '0' key, '7b2261223a317d' value"
        )
    with Archive.open(tmp_path / "store") as archive:
        for seconds in (1_790_000_000, 1_790_000_600):
            (cli_chat / "chats/md5/c/meta.json").write_text(json.dumps({"updatedAtMs": seconds * 1000}))
            assert not archive.sync("cursor").drift
            assert [session.updated_at.timestamp() for session in archive.sessions().sessions] == [seconds]
