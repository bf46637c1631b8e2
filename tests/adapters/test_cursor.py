import json
import shutil
import sqlite3
from contextlib import closing

import pytest

from pond_adapter_cursor import CursorAdapter
from pond_core.adapters import Problem, json_lines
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


def test_sessions_that_only_the_cli_store_has_are_reported(home):
    (home / ".cursor/chats/md5/id").mkdir(parents=True)
    (home / ".cursor/chats/md5/id/store.db").touch()
    assert [type(found) for found in CURSOR.discover(home / ".cursor")] == [Problem]


@needs_shared
def test_projects_are_found(tmp_path):
    roots = shutil.copytree(CORPUS / "cursor", tmp_path / "cursor").iterdir()
    assert {found.session.project for root in roots for found in read_transcripts(CURSOR, root).values()} == {
        "/Users/aidancunniffe/Desktop/testing-gitflows-git-ai",
        "/Users/svarlamov/projects/git-ai",
    }
