import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pond_core import InvalidRequest, SqlRequest
from pond_core.sql import statement
from support.events import archive_of, message, session, text

WRITES = [
    "DELETE FROM messages",
    "UPDATE sessions SET title = 'x'",
    "INSERT INTO sessions SELECT * FROM sessions",
    "DROP TABLE parts",
    "CREATE TABLE t AS SELECT 1",
    "SELECT 1 AS a INTO t",
    "WITH t AS (SELECT * FROM sessions) INSERT INTO sessions SELECT * FROM t",
    "COPY (SELECT 1) TO '{folder}/out.csv'",
    "EXPLAIN ANALYZE COPY (SELECT 1) TO '{folder}/out.csv'",
    "CREATE EXTERNAL TABLE t STORED AS CSV LOCATION '{folder}/private.csv'",
    "SET datafusion.execution.batch_size = 1",
    "SELECT 1; DROP TABLE parts",
    "/* SELECT /* nested */ */ DROP TABLE parts -- SELECT",
]


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture
def folder(sql_archive, tmp_path):
    """A folder with a private file. Neither it nor the store may change."""
    (tmp_path / "private.csv").write_text("a\nconfidential\n")
    before = contents(tmp_path), contents(sql_archive.location)
    yield tmp_path
    assert (contents(tmp_path), contents(sql_archive.location)) == before
    assert sql_archive.sql("SELECT count(*) AS n FROM messages").to_pylist() == [{"n": 7}]


@pytest.mark.parametrize("query", WRITES)
def test_each_layer_alone_refuses_a_write(sql_archive, folder, monkeypatch, query):
    with pytest.raises(InvalidRequest, match=r"read-only|only one statement"):
        sql_archive.sql(query.format(folder=folder))
    monkeypatch.setattr(statement, "check", lambda query: None)
    with pytest.raises(InvalidRequest, match=r"not supported|single SQL statement|not implemented"):
        sql_archive.sql(query.format(folder=folder))


@pytest.mark.parametrize("source", ["'{0}'", '"{0}"', "'file://{0}'", "read_csv('{0}')"])
def test_no_file_is_read(sql_archive, folder, source):
    with pytest.raises(InvalidRequest, match="no file is read"):
        sql_archive.sql("SELECT * FROM " + source.format(folder / "private.csv"))


@pytest.mark.parametrize(
    "query",
    [
        "SELECT 'a; DROP TABLE parts -- into' AS \"insert;\";",
        "-- why; not\n(SELECT 1) /* ; */",
        "SELECT 'C:\\', $$;$$",
        "explain verbose with t as (select 1) select * from t",
    ],
)
def test_words_in_strings_and_comments_are_no_statements(sql_archive, query):
    assert sql_archive.sql(query).num_rows


@pytest.mark.parametrize(
    ("query", "seconds", "cause"),
    [
        ("SELECT sum(a.v * b.v % 7) FROM range(1000000) a(v) CROSS JOIN range(1000000) b(v)", 0.5, "time limit"),
        (
            "SELECT repeat('x', 2000000000), repeat('y', 2000000000)",
            60,
            "memory",
        ),
        ("SELECT repeat(CAST(v AS TEXT), 100000) FROM range(9000) t(v) ORDER BY 1", 60, "memory"),
    ],
)
def test_a_runaway_query_is_stopped_and_the_next_one_runs(sql_archive, folder, query, seconds, cause):
    with pytest.raises(InvalidRequest, match=cause):
        sql_archive.run(SqlRequest(query, limit=None, timeout_seconds=seconds))


def test_a_result_stops_at_its_size_limit(sql_archive):
    wide = "SELECT repeat('x', 1000) FROM range(100)"
    reply = sql_archive.run(SqlRequest(wide, limit=None, max_bytes=10_500))
    assert (reply.row_count, reply.truncated) == (10, True)
    with pytest.raises(InvalidRequest, match="larger than its limit"):
        sql_archive.run(SqlRequest(wide, max_bytes=500))


def test_concurrent_callers_get_their_own_answers(sql_archive):
    with ThreadPoolExecutor(6) as threads:
        answers = threads.map(
            lambda n: sql_archive.sql(f"SELECT count(*) + {n} FROM sessions")[0][0].as_py(), range(30)
        )
    assert list(answers) == list(range(2, 32))


def test_a_warm_worker_sees_later_commits(tmp_path):
    with archive_of(tmp_path, session("first")) as archive:
        assert archive.sql("SELECT * FROM fts('messages', 'heron')").num_rows == 0
        archive.ingest(session("second", message("m", "user", text("heron"))))
        assert archive.sql("SELECT * FROM fts('messages', 'heron')").num_rows == 1


def test_a_script_needs_no_main_guard_and_its_folder_is_not_imported_from(sql_archive, tmp_path):
    (tmp_path / "checkout").mkdir()
    (tmp_path / "checkout" / "datafusion.py").write_text("raise SystemExit")
    (tmp_path / "script.py").write_text(
        "import sys\nfrom pond_core import Archive\nprint(Archive.open(sys.argv[1]).sql('SELECT 1').num_rows)"
    )
    command = [sys.executable, tmp_path / "script.py", sql_archive.location]
    done = subprocess.run(command, cwd=tmp_path / "checkout", capture_output=True, text=True, timeout=120)
    assert (done.stdout, done.stderr) == ("1\n", "")
