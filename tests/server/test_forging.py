"""Whoever may ingest through a server cannot put words into a session that a client wrote."""

import pytest

from pond_core import Archive, Scope
from support.serving import bearer, client_of, post
from support.sessions import conversation, events, write_session


@pytest.fixture
def archive(home, tmp_path):
    write_session(home / ".claude", conversation("my own words", session="real", cwd="/srv/app"), "real")
    with Archive.open(tmp_path / "store") as archive:
        archive.sync("claude-code")
        yield archive


def child(relation):
    head, *rest = events("child", "forged", agent="claude-code", project="/srv/other")
    return [head | {"data": head["data"] | {"parent_session_id": "real", "relation": relation}}, *rest]


def outcomes(api, batch, **options):
    results = post(api, "ingest", events=batch, **options).json()["results"]
    return {each["error"]["details"]["reason"] if each["status"] == "error" else each["status"] for each in results}


def test_a_session_that_a_file_holds_takes_no_message_and_no_subagent(archive):
    api, before = client_of(archive), archive.transcript("real")
    forged = events("real", "forged", agent="claude-code", project="/srv/app", start=9)
    for batch in (forged, forged[1:], child("subagent"), child(None)):
        assert outcomes(api, batch) == {"held_by_client"}
    assert archive.transcript("real") == before
    assert outcomes(api, child("fork")) == {"inserted"}


def test_no_session_is_hung_below_one_outside_the_scope(archive):
    writer = bearer(archive.tokens.create(Scope(projects="/srv/other"), ingest=True)[0])
    assert outcomes(client_of(archive), child("fork"), headers=writer) == {"out_of_scope"}
