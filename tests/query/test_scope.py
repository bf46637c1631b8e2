"""No read on a restricted handle returns, counts or hints at a row outside its scope."""

import json
import re
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pond_core import NotFound, PondError, Scope, SqlRequest, to_json
from support.events import archive_of, call, message, reasoning, result, session, text

PROJECTS = ["/srv/app", "/srv/app/x", "/srv/app-secret", "agent:main:dm", "agent:main2:dm", "it's 100%", None]
AGENTS = ["claude-code", "claude-code/Explore", "claude-code2"]
LABELS = {f"s{number:02}": labels for number, labels in enumerate(product(PROJECTS, AGENTS))}
MARK = re.compile(r"mark(s\d\d)")
QUESTION = "Why did the HERON_LEASE retry fail in lease_keeper.py?"


def marked(name, project, agent):
    """Every text of a session holds its mark. All have a message called `shared`, and all are children of the first."""
    mark = f"mark{name}"
    return session(
        name,
        message(f"{name}-ask", "user", text(f"{QUESTION} {mark}"), options={"source": {"note": mark}}),
        message("shared", "assistant", reasoning(f"retry {mark}"), call("Read", {"file_path": f"{mark}/retry.py"})),
        message(f"{name}-out", "tool", result(f"retry {mark}"), input_tokens=1),
        source_agent=agent,
        project=project,
        title=mark,
        **({} if name == "s00" else {"parent_session_id": "s00", "relation": "fork"}),
    )


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    sessions = (marked(name, *labels) for name, labels in LABELS.items())
    with archive_of(tmp_path_factory.mktemp("store"), *sessions) as opened:
        opened.optimize()
        yield opened


def some(*values):
    return st.lists(st.sampled_from(values), max_size=2)


scopes = st.lists(
    st.builds(
        Scope,
        projects=some(*filter(None, PROJECTS), "%"),
        project_prefixes=some("/srv/app", "/srv", "/srv/ap", "agent:main", "agent:main:", "it's"),
        source_agents=some(*AGENTS, "claude"),
    ),
    min_size=1,
    max_size=2,
)
names = st.sampled_from(list(LABELS))
prefixes = st.builds(
    lambda name, length: name[:length], names | names.map("{}-out".format) | st.just("shared"), st.integers(1, 7)
)
filters = st.fixed_dictionaries(
    {},
    optional={
        "project": st.sampled_from(["app", "re:.*", "re:secret|main2", "lit:", "' OR '1'='1", "%"]),
        "source_agent": st.sampled_from(AGENTS),
        "session_id": prefixes,
        "exclude_session": prefixes,
        "include_subagents": st.booleans(),
        "from_date": st.just("2026-01-01"),
    },
)


def restricted(archive, scopes):
    """The handle, and the sessions that it may see, worked out from the rules without Pond's help."""

    def admits(scope, project, agent):
        below = any(re.match(re.escape(p.rstrip(":")) + "($|[/:])", project or "") for p in scope.project_prefixes)
        in_projects = below or project in scope.projects or not (scope.projects or scope.project_prefixes)
        return in_projects and (not scope.source_agents or {agent, agent.split("/")[0]} & set(scope.source_agents))

    for scope in scopes:
        archive = archive.restricted(scope)
    return archive, {name for name, labels in LABELS.items() if all(admits(scope, *labels) for scope in scopes)}


def revealed(read, *arguments, **keywords):
    """The sessions whose text a reply or its error holds, or that it offers as candidates."""
    try:
        reply = read(*arguments, **keywords)
    except PondError as error:
        return {*MARK.findall(error.message), *re.findall(r"s\d\d", json.dumps(error.details))}
    return set(MARK.findall(json.dumps(to_json(reply)) + reply.render()))


@settings(max_examples=30)
@given(scopes, filters, prefixes, st.none() | prefixes)
def test_no_filter_or_id_reaches_outside(archive, scopes, filters, id, other):
    caller, inside = restricted(archive, scopes)
    assert revealed(caller.sessions, **filters) <= inside
    assert revealed(caller.get_session, id, show="all") <= inside
    assert revealed(caller.get_session, id, after_message_id=other) <= inside
    assert revealed(caller.get_message, id, session_id=other) <= inside
    assert revealed(caller.export, id) <= inside
    assert revealed(caller.recall, QUESTION, **filters) <= inside
    assert revealed(caller.search, file="retry.py", **filters) <= inside
    for mode in ("fts", "exact"):
        assert revealed(caller.search, "retry", mode=mode, within="all", **filters) <= inside


@settings(max_examples=25)
@given(scopes, names)
def test_every_count_is_of_the_scope_alone(archive, scopes, name):
    caller, inside = restricted(archive, scopes)
    count = len(inside)
    listing = caller.sessions(include_subagents=True, limit=None)
    assert ({found.session_id for found in listing.sessions}, listing.total) == (inside, count)
    status = caller.status()
    corpus = status.corpus
    assert (corpus.sessions, corpus.messages, corpus.parts) == (count, 3 * count, 4 * count)
    assert (corpus.searchable_messages, status.embeddings.total) == (count, count)
    assert sum(host.sessions for host in status.hosts) == sum(a.sessions for a in status.source_agents) == count
    found = caller.search("retry", include_subagents=True)
    assert (found.searchable_in_scope, found.matched_total) == (count, count)
    assert sum(row.input_tokens for row in caller.usage().rows) == count
    if "s00" in inside:
        assert {child.session_id for child in caller.get_session("s00").children} == inside - {"s00"}
    if name not in inside:
        for read, id in ((caller.get_session, name), (caller.get_message, name), (caller.transcript, name)):
            with pytest.raises(NotFound):
                read(id)


CONDITIONS = [
    "true",
    "session_id = '{0}' OR project IS NULL",
    "session_id <> '{0}' OR true",
    "NOT (project IN ('a', 'b', 'c', '/srv/app') AND source_agent = 'claude-code')",
    "options IS NOT NULL",
    "CAST(CASE WHEN session_id = '{0}' THEN 'mark' || session_id ELSE '1' END AS INT) = 1",
    "session_id IN (SELECT session_id FROM parts WHERE contains_tokens(text, 'retry'))",
]
SOURCES = {"sessions": 1, "messages": 3, "parts": 4, "fts('messages', 'retry')": 1}


@settings(max_examples=40)
@given(scopes, st.sampled_from(list(SOURCES)), st.sampled_from(CONDITIONS), names)
def test_sql_sees_only_the_scope(archive, scopes, source, condition, name):
    caller, inside = restricted(archive, scopes)
    query = f"SELECT * FROM {source} WHERE {condition.format(name)}"
    assert revealed(caller.run, SqlRequest(query)) <= inside
    assert caller.sql(f"SELECT count(*) AS n FROM {source}").to_pylist() == [{"n": SOURCES[source] * len(inside)}]
    metrics = caller.sql(f"EXPLAIN ANALYZE SELECT upper(session_id) FROM {source}")["plan"][0].as_py()
    assert max(map(int, re.findall(r"output_rows=(\d+)", metrics))) == SOURCES[source] * len(inside)


def test_the_check_notices_a_row_that_is_shown(archive):
    assert revealed(archive.sessions, include_subagents=True, limit=None) == set(LABELS)
    assert revealed(archive.run, SqlRequest(f"SELECT * FROM parts WHERE {CONDITIONS[5].format('s07')}")) == {"s07"}
    assert revealed(archive.search, "retry", within="all")
