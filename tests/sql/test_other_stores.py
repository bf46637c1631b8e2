import json

import pytest

from support.events import archive_of, message, session, text
from support.s3 import seaweed
from support.searching import with_embeddings
from support.sessions import conversation, write_session


def test_embedding_model_and_status_tell_which_messages_have_a_vector(tmp_path):
    archive_of(tmp_path, session("one", message("early", "user", text("a heron")))).close()
    with with_embeddings(tmp_path) as archive:
        archive.optimize(only="embed")
    with archive_of(tmp_path, session("one", message("late", "user", text("an osprey")))) as archive:
        rows = archive.sql("SELECT message_id FROM messages WHERE embedding_model IS NOT NULL").to_pylist()
    assert rows == [{"message_id": "early"}]
    with with_embeddings(tmp_path) as archive:
        assert "1 of 2 messages" in archive.status().render()


@pytest.mark.slow
@pytest.mark.s3
@pytest.mark.xdist_group("s3")
def test_sql_and_status_work_on_an_object_store(home, tmp_path):
    write_session(home / ".claude", conversation("a heron", "an osprey"))
    with seaweed(tmp_path) as bucket:
        bucket.pond(home, "sql", "sync")
        query = "SELECT search_text FROM fts('messages', 'heron')"
        assert bucket.pond(home, "sql", "sql", query, "--format", "ndjson") == '{"search_text":"a heron"}\n'
        status = json.loads(bucket.pond(home, "sql", "status", "--format", "json"))
    assert (status["corpus"]["messages"], status["size_bytes"] > 0) == (2, True)
