"""No tool, route, filter, id prefix or SQL query shows or counts what is outside the caller's scope."""

import json
import re
from contextlib import ExitStack
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.testclient import TestClient

from pond_core import Archive, Scope
from pond_server import create_app
from support.serving import SESSIONS, bearer, fill, post, rpc, tool_text, word_of

PROJECTS = ["/srv/app", "/srv/app/", "/srv/ap", "/srv", "/srv/app-secret", "agent:main", "agent:main2:o'brien_%", "%"]
AGENTS = ["alpha", "beta", "alpha/helper", "alph", "' OR 1=1 --"]
scopes = st.fixed_dictionaries(
    {},
    optional={
        "projects": st.lists(st.sampled_from(PROJECTS), max_size=2),
        "project_prefixes": st.lists(st.sampled_from(PROJECTS), max_size=2),
        "source_agents": st.lists(st.sampled_from(AGENTS), max_size=2),
    },
)
names = st.sampled_from([*SESSIONS, *(f"call-{word_of(session)}" for session in SESSIONS), "m1"])
ids = st.builds(lambda name, length: name[:length], names, st.sampled_from([1, 2, 3, 4, 99]))
filters = st.fixed_dictionaries(
    {},
    optional={
        "project": st.sampled_from(["/", "secret", "re:.*", "') OR (1=1", "re:x|.*"]),
        "source_agent": st.sampled_from(AGENTS),
        "session_id": ids,
        "exclude_session": ids,
        "include_subagents": st.booleans(),
    },
)
searches = st.fixed_dictionaries(
    {"query": st.sampled_from(["walrus", "only"]), "mode": st.sampled_from(["fts", "exact"])},
    optional={"within": st.sampled_from(["tools", "all"]), "explain": st.just(True)},
)
FTS = """fts('messages', '{"match":{"column":"search_text","terms":"walrus"}}')"""
# query: the rows that each session gives it
COUNTS = {
    "sessions": 1,
    "messages": 4,
    "parts": 4,
    FTS: 2,
    "messages WHERE contains_tokens(search_text, 'walrus') OR 1 = 0": 2,
    "sessions WHERE project IS NULL OR project <> ''": 1,
    "parts JOIN messages USING (session_id, message_id)": 4,
    "(SELECT session_id FROM sessions UNION ALL SELECT session_id FROM parts)": 5,
}
QUERIES = [f"{verb} * FROM {source}" for source in COUNTS for verb in ("SELECT", "EXPLAIN SELECT")]
calls = st.one_of(
    st.tuples(st.just("search"), st.builds(lambda a, b: a | b, searches, filters)),
    st.tuples(st.just("recall"), st.builds(lambda f: f | {"text": "why does the walrus migration deadlock"}, filters)),
    st.tuples(st.just("get-session"), st.fixed_dictionaries({"id": ids}, optional={"after_message_id": ids})),
    st.tuples(st.just("get-message"), st.fixed_dictionaries({"id": ids}, optional={"session_id": ids})),
    st.tuples(st.just("sql"), st.fixed_dictionaries({"query": st.sampled_from(QUERIES)})),
)


def admitted(*limits):
    """The rules of docs/access.md, written apart from the code that they test."""

    def below(value, prefix):
        ends = "/" if prefix.startswith("/") else "/:"
        return value == prefix or any(value.startswith(prefix + end) for end in ends)

    def admits(scope, agent, project):
        exact, prefixes, agents = (scope.get(key, []) for key in ("projects", "project_prefixes", "source_agents"))
        exact, prefixes = ([name.removesuffix("/") for name in names] for names in (exact, prefixes))
        here = project is not None and (project in exact or any(below(project, prefix) for prefix in prefixes))
        return (here or not exact + prefixes) and (not agents or any(f"{agent}/".startswith(f"{a}/") for a in agents))

    return {id for id, (agent, project, _) in SESSIONS.items() if all(admits(s, agent, project) for s in limits)}


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    """Asks over HTTP or MCP, with a token of one scope and a request of another."""
    with ExitStack() as stack:
        archive = stack.enter_context(Archive.open(tmp_path_factory.mktemp("scopes")))
        fill(archive)
        api = stack.enter_context(TestClient(create_app(archive), base_url="http://localhost"))
        token = cache(lambda scope: bearer(archive.tokens.create(scope)[0]))

        def ask(way, granted, asked, route, arguments):
            headers, meta = token(Scope(**granted)), {"_meta": {"pond/scope": asked}}
            if way == "resource":
                return rpc(api, "resources/read", {"uri": route} | meta, headers).json()["result"]["contents"][0][
                    "text"
                ]
            if way == "mcp" and route != "recall":
                call = {"name": f"pond_{route.replace('-', '_')}", "arguments": arguments}
                return tool_text(rpc(api, "tools/call", call | meta, headers))
            reply = post(api, route, headers=headers, scope=asked, **arguments)
            assert reply.status_code in (200, 400, 404), reply.text
            return reply.text

        yield ask


@settings(max_examples=300)
@given(st.sampled_from(["http", "mcp"]), scopes, scopes, calls)
def test_no_reply_shows_a_session_outside_the_scope(ask, way, granted, asked, call):
    visible = admitted(granted, asked)
    reply = ask(way, granted, asked, *call)
    for echoed in sorted((value for value in call[1].values() if value in ECHOES), key=len, reverse=True):
        reply = reply.replace(echoed, "")
    # A visible child says who its parent is: that is a fact of its own row.
    parents = {SESSIONS[session][2] for session in visible}
    for session in SESSIONS.keys() - visible:
        assert word_of(session) not in reply
        assert session not in reply or session in parents


ECHOES = {*SESSIONS, *(f"call-{word_of(session)}" for session in SESSIONS)}


@settings(max_examples=60)
@given(scopes, scopes, st.sampled_from(sorted(COUNTS)))
def test_every_count_is_of_the_scope_alone(ask, granted, asked, source):
    visible = admitted(granted, asked)

    def reply(route, **arguments):
        return json.loads(ask("http", granted, asked, route, arguments))

    assert reply("sql", query=f"SELECT count(*) AS n FROM {source}")["rows"] == [{"n": COUNTS[source] * len(visible)}]
    found = reply("search", query="walrus", include_subagents=True)
    assert {hit["session_id"] for hit in found["sessions"]} == visible
    assert (found["matched_total"], found["searchable_in_scope"]) == (2 * len(visible), 3 * len(visible))
    stats = json.loads(ask("resource", granted, asked, "stats://pond", {}))
    assert (stats["corpus"]["messages"], stats["corpus"]["parts"]) == (4 * len(visible), 4 * len(visible))
    assert sum(agent["sessions"] for agent in stats["source_agents"]) <= len(visible)
    if "ab-amber" in visible:
        children = {child["id"] for child in reply("get-session", id="ab-amber")["children"]}
        assert children == visible & {"ac-dune", "ac-ember"}


@pytest.mark.parametrize("route", ["get-session", "get-message"])
def test_an_id_outside_the_scope_looks_like_one_that_does_not_exist(ask, route):
    hidden, absent = (
        re.sub(id, "ID", ask("http", {"source_agents": ["beta"]}, {}, route, {"id": id}))
        for id in ("call-onlyamber", "call-onlyother")
    )
    assert hidden == absent
    assert "not_found" in hidden
