"""Filters on text read only the rows that the index leaves, and give the rows that a scan gives."""

import random
import re
from collections import Counter
from unittest.mock import patch

import pytest

from pond_core import InvalidRequest, Scope
from pond_core.sql.engine import Query
from pond_core.sql.parameters import bound
from pond_core.store.schema import MESSAGES
from pond_core.store.table import Table
from support.events import archive_of, call, message, reasoning, result, session, text

TOKEN = "ghp_" + "Zx81Qm4Lp0Rt" * 3
WORDS = [
    *("heron", "Heron", "lease_keeper", "retry", "100%", "C:\\Users\\me", "a\\%b", "it's", "x", "[ok]", "two\nlines"),
    *("naïve", "重试逻辑", "TAKSİ", "taksi", "\u212aelvin", "kelvin", "me\u017f\u017fage", "message", "github", TOKEN),
    "<pond-recall>quoted egret</pond-recall>",
]
SOUGHT = [*WORDS, "[masked:github", "ken] retry", "masked", "egret", "attached", "hunter2", "absent", "\n"]
FORMS = [
    "SELECT * FROM {view} WHERE {a}",
    "SELECT message_id FROM {view} WHERE {a} AND {b}",
    "SELECT message_id FROM {view} WHERE {a} OR {b}",
    "SELECT message_id FROM {view} WHERE {a} AND role NOT IN ('user', 'system')",
    "SELECT message_id FROM {view} WHERE {a} OR role = 'user'",
    "SELECT message_id FROM {view} WHERE NOT ({a}) OR ({b}) IS NULL",
    "SELECT message_id, {a} AS a FROM {view} WHERE ({a} AND {b}) OR ({a} AND role = 'tool')",
    "SELECT message_id FROM (SELECT message_id, 'heron retry' AS {text} FROM {view} WHERE {a}) WHERE {b}",
    "SELECT message_id FROM (SELECT * FROM {view} ORDER BY message_id, {text} LIMIT 30) WHERE {a}",
    "SELECT n FROM (SELECT {text}, count(*) OVER (PARTITION BY role) AS n FROM {view}) WHERE {a}",
    "SELECT s.session_id, message_id FROM sessions s LEFT JOIN {view} v ON s.session_id = v.session_id AND {a}",
    "SELECT s.session_id, message_id FROM {view} v LEFT JOIN sessions s ON s.session_id = v.session_id AND {a}",
    "WITH t AS (SELECT {text} FROM {view}) SELECT * FROM (SELECT * FROM t WHERE {a}) x FULL JOIN t USING ({text})",
    "SELECT {text} FROM {view} WHERE {a} UNION ALL SELECT {text} FROM {view} WHERE {b}",
    "SELECT {text}, (SELECT max({text}) FROM {view}) AS last FROM {view} WHERE {a}",
    "SELECT session_id FROM sessions WHERE session_id NOT IN (SELECT session_id FROM {view} WHERE {a})",
]


def run(archive, query):
    """In this process, where reads can be watched. A worker runs the same."""
    return [row for batch in Query(archive._context, query, "UTC").batches(None) for row in batch.to_pylist()]


def scanned(archive, query):
    with patch("pond_core.sql.engine.text_filters", return_value={}):
        return run(archive, query)


def said(name, rng, **labels):
    def words():
        return " ".join(rng.choices(WORDS, k=rng.randint(1, 4)))

    def file():
        data = {"kind": "string", "value": f"attached {words()}"}
        return {"type": "file", "provenance": "conversational", "media_type": "text/plain", "data": data}

    kinds = [
        lambda: ("user", text(words()), text(words()), text(words(), "injected")),
        lambda: ("user", text(words()), file()),
        lambda: ("assistant", reasoning(words()), text(words())),
        lambda: ("assistant", call("pond_search", {"query": words(), "password": "hunter2Xq9vLm3Zp"})),
        lambda: ("tool", result("line after line " * 120 + words()), result(None)),
    ]
    return session(name, *(message(f"m{n}", *kinds[n % 5]()) for n in range(25)), **labels)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    rng = random.Random(1)
    rare = message("rare", "user", text("The ECONNRESET came at 50% of load_test."))
    sessions = said("one", rng), said("two", rng, project="/srv/other"), session("rare", rare)
    with archive_of(tmp_path_factory.mktemp("store"), *sessions) as archive:
        with archive._context.store.lease():
            for index in MESSAGES.indexes:
                archive._context.store.table(MESSAGES).build_index(index)
        archive.ingest(said("later", rng))  # which those indexes do not cover
        yield archive


def callers(archive):
    scope = Scope(projects=["/srv/app"])
    return archive, archive.restricted(scope), archive.restricted(mask_secrets=True)


def condition(rng, column):
    def piece():
        word = rng.choice(SOUGHT).replace("'", "''")
        return word if "'" in word or rng.random() < 0.7 else word[rng.randint(0, 2) : rng.randint(3, 9)]

    one, other = piece(), piece()
    escaped = re.sub(r"[%_\\]", r"\\\g<0>", one)
    pattern = rng.choice([f"%{one}%", f"%{escaped}%", f"%{one}%{other}%", f"{escaped}%", f"%{one}", f"%{one}_{other}%"])
    return rng.choice([
        *[f"{column} LIKE '{pattern}'"] * 3, f"{column} NOT LIKE '{pattern}'", f"{column} ILIKE '{pattern}'",
        f"lower({column}) LIKE '{pattern}'", f"contains({column}, '{one}')", f"strpos({column}, '{one}') > 0",
        f"contains_tokens({column}, '{one} {other}')", f"ends_with({column}, '{one}')", f"{column} IS NULL",
    ])  # fmt: skip


def assert_as_by_scan(caller, query):
    rows = run(caller, query)
    assert Counter(map(repr, rows)) == Counter(map(repr, scanned(caller, query))), query
    return len(rows)


@pytest.mark.parametrize("rounds", [2, pytest.param(30, marks=pytest.mark.slow)])
def test_a_query_gives_the_rows_that_a_scan_gives(archive, rounds):
    rng, answered = random.Random(rounds), 0
    for form in FORMS * rounds:
        view, column = rng.choice([("parts", "text"), ("messages", "search_text")])
        query = form.format(view=view, text=column, a=condition(rng, column), b=condition(rng, column))
        answered += bool(assert_as_by_scan(rng.choice(callers(archive)), query))
    assert answered > len(FORMS) * rounds / 2


@pytest.mark.parametrize(
    "source",
    [
        "messages WHERE search_text LIKE '%attached%'",
        "messages WHERE search_text LIKE '%heron%retry%' OR search_text LIKE '%retry\nheron%'",
        "parts WHERE text LIKE '%masked:github%'",
        "parts WHERE text LIKE '%[masked:%'",
        "parts WHERE text LIKE '%egret%' AND type = 'tool_result'",
        "parts WHERE lower(text) ILIKE '%TAKSI%'",
        "parts WHERE text ILIKE '%MESSAGE%'",
        "messages WHERE lower(search_text) LIKE '%kelvin%'",
    ],
)
def test_text_that_differs_from_what_is_indexed_is_found(archive, source):
    assert assert_as_by_scan(archive.restricted(mask_secrets=True), f"SELECT message_id FROM {source}")


@pytest.mark.parametrize(
    "null", ["text LIKE NULL", "tool_name = NULL", "type NOT IN ('file', NULL)", "ordinal = nullif(1, 1)"]
)
def test_a_comparison_with_null_is_never_true_beside_another(archive, null):
    assert run(archive, f"SELECT id FROM parts WHERE {null} AND type = 'text'") == []
    texts = run(archive, "SELECT id FROM parts WHERE type = 'text' ORDER BY id")
    assert run(archive, f"SELECT id FROM parts WHERE {null} OR type = 'text' ORDER BY id") == texts != []


def test_a_null_pattern_matches_nothing(archive):
    assert run(archive, "SELECT id FROM parts WHERE text LIKE '%heron%' AND text LIKE NULL") == []


@pytest.fixture
def texts_read(monkeypatch):
    read, batches, take = [], Table.batches, Table.take

    def noted(rows):
        read.append(len(rows) * bool({"text", "search_text"} & {*rows.schema.names}))
        return rows

    monkeypatch.setattr(Table, "batches", lambda *given, **named: map(noted, batches(*given, **named)))
    monkeypatch.setattr(Table, "take", lambda *given: noted(take(*given)))
    return read


@pytest.mark.parametrize(
    ("caller", "source"),
    [
        (0, "parts WHERE text LIKE $pattern"),
        (1, "parts p JOIN sessions USING (session_id) WHERE p.text LIKE '%ECONN%load\\_test%' AND type = 'text'"),
        (2, "parts WHERE contains_tokens(text, 'load ECONNRESET') AND text LIKE 'The %'"),
        (0, "(WITH t AS (SELECT text AS said FROM parts) SELECT * FROM t) WHERE said LIKE '%at 50\\% of%'"),
        (0, "parts WHERE contains(text, 'ECONNRESET') OR strpos(text, 'ETIMEDOUT') > 0 OR text ~ 'EPIPE'"),
        (0, "parts WHERE text ILIKE '%econnreset%' OR lower(text) LIKE '%etimedout%'"),
        (0, "messages WHERE search_text LIKE 'The ECONNRESET%'"),
        (2, "messages JOIN parts USING (session_id, message_id) WHERE contains_tokens(text, 'ECONNRESET')"),
        (2, "messages WHERE contains_tokens(search_text, 'ECONNRESET') AND role = 'user'"),
    ],
)
def test_a_filter_on_text_reads_few_rows(archive, texts_read, caller, source):
    query = bound(f"SELECT count(*) AS n FROM {source}", {"pattern": "%ECONNRESET%"})
    assert run(callers(archive)[caller], query) == [{"n": 1}]
    assert 0 < sum(texts_read) <= (16 if "search_text" in source else 5)  # 15 of the 76 messages have a file


@pytest.mark.parametrize(("view", "column"), [("parts", "text"), ("messages", "search_text")])
def test_a_masked_caller_cannot_tell_a_right_guess_at_a_credential_from_a_wrong_one(archive, view, column):
    masked = archive.restricted(mask_secrets=True)

    def told(guess):
        source = f"{view} WHERE {column} LIKE '%{guess}%' OR {column} LIKE '%ECONNRESET%'"
        [plan] = run(masked, f"EXPLAIN ANALYZE SELECT {column} FROM {source}")
        with pytest.raises(InvalidRequest) as error:
            run(masked, f"SELECT 1 FROM {view} WHERE CAST({column} AS int) > 0 AND ({source.partition('WHERE')[2]})")
        return re.findall(r"output_\w+=[\d.]+|selectivity=[^,\]]+", plan["plan"]), str(error.value)

    right = told(TOKEN[:12])
    assert right[0]
    assert right == told("ghp_Aa00Bb11")
