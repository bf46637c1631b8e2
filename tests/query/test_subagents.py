"""Every surface takes the same sessions for subagents, however their sender marked them."""

import pytest

from pond_core import ActivityRequest, Scope
from support.events import archive_of, message, session, text

FAMILY = {
    "root": {},
    "both": {"source_agent": "app/helper", "parent_session_id": "root", "relation": "subagent"},
    "by-relation": {"parent_session_id": "root", "relation": "subagent"},
    "by-name": {"source_agent": "app/helper", "parent_session_id": "root"},
    "grandchild": {"parent_session_id": "by-name", "relation": "subagent"},
    "orphan": {"relation": "subagent"},
    "job": {"source_agent": "app/cron"},
    "job-again": {"source_agent": "app/cron", "parent_session_id": "job", "relation": "continuation"},
    "fork": {"parent_session_id": "root", "relation": "fork"},
    "forks-helper": {"parent_session_id": "fork", "relation": "subagent"},
    "unexplained": {"parent_session_id": "root"},
}
OWN = {"root", "fork", "unexplained"}
STARTED = {"root": {"both", "by-relation", "by-name", "grandchild"}, "fork": {"forks-helper"}, "job": set()}


def member(name, **fields):
    said = message("q", "user", text("a heron")), message("a", "assistant", text("yes"), output_tokens=1)
    return session(name, *said, **{"source_agent": "app", "project": f"key:{name}"} | fields)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    with archive_of(tmp_path_factory.mktemp("store"), *(member(name, **FAMILY[name]) for name in FAMILY)) as opened:
        yield opened


def ids(sessions):
    return {each.session_id for each in sessions}


def test_all_agree_on_which_sessions_are_subagents(archive):
    assert ids(archive.sessions().sessions) == OWN
    for mode in ("fts", "exact"):
        assert ids(archive.search("heron", mode=mode, limit=20).sessions) == OWN
    assert {row.key for row in archive.usage(by="session", include_subagents=False).rows} == OWN
    assert archive.run(ActivityRequest()).prompts == len(OWN)
    assert archive.status().corpus.subagent_sessions == len(FAMILY) - len(OWN)
    for handle in (archive, archive.restricted(mask_secrets=True)):
        rows = handle.sql("SELECT session_id, is_subagent FROM sessions").to_pylist()
        assert {row["session_id"]: row["is_subagent"] for row in rows} == {name: name not in OWN for name in FAMILY}


@pytest.mark.parametrize("name", STARTED)
def test_all_agree_on_whose_subagents_they_are(archive, name):
    family = {name, *STARTED[name]}
    others = {"exclude_session": name, "include_subagents": True, "limit": 20}

    assert ids(archive.sessions(**others).sessions) == FAMILY.keys() - family
    assert ids(archive.search("heron", **others).sessions) == FAMILY.keys() - family
    assert archive.usage(session_id=name).total.output_tokens == len(family)
    assert {row.key: row.output_tokens for row in archive.usage(by="session").rows}[name] == len(family)
    assert ids(each.session for each in archive.export(name).subagents) == STARTED[name]
    assert ids(archive.erase([name], dry_run=True).erased) == family
    spawned = archive.restricted(Scope(projects=[f"key:{name}"], spawned=True))
    assert ids(spawned.sessions(include_subagents=True).sessions) == family


def test_a_session_that_is_called_a_subagent_late_is_one_from_then_on(tmp_path):
    with archive_of(tmp_path / "store", member("root"), member("late")) as archive:
        assert ids(archive.search("heron").sessions) == {"root", "late"}
        archive.ingest(member("late", parent_session_id="root", relation="subagent"))
        assert ids(archive.search("heron").sessions) == {"root"}


def test_sessions_that_name_each_other_as_parents_are_each_counted_once(tmp_path):
    ring = (member(name, parent_session_id=other, relation="subagent") for name, other in ("ab", "ba"))
    with archive_of(tmp_path / "store", *ring) as archive:
        assert ids(each.session for each in archive.export("a").subagents) == {"b"}
        assert archive.usage(by="session").total.output_tokens == 2
        assert ids(archive.erase(["a"], dry_run=True).erased) == {"a", "b"}
