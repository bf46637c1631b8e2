import csv
import io
import json

import pyarrow.parquet

from pond_cli.terminal import TerminalStyle
from pond_core import SqlRequest, to_json
from support.environment import pond, pond_json


def exported(archive, query, format):
    archive.run(SqlRequest(query)).write(file := io.BytesIO(), format)
    return file.getvalue().decode()


def test_every_type_has_a_json_form(sql_archive):
    expected = {
        "TIMESTAMP '2026-03-01 12:00:00.123456789'": "2026-03-01T12:00:00.123456Z",
        "[TIMESTAMP '2026-03-01 12:00:00.000000001']": ["2026-03-01T12:00:00Z"],
        "DATE '2026-03-01'": "2026-03-01",
        "INTERVAL '1 day 2 seconds'": "P0M1DT2S",
        "TIMESTAMP '2026-03-02' - TIMESTAMP '2026-03-01'": "P0M0DT86400S",
        "1.50::DECIMAL(4, 2)": 1.5,
        "'nan'::DOUBLE": "nan",
        "X'00ff'": "00ff",
        "named_struct('a', [1, NULL])": {"a": [1, None]},
        "NULL": None,
    }
    query = "SELECT " + ", ".join(f"{expression} AS c{place}" for place, expression in enumerate(expected))
    assert list(json.loads(exported(sql_archive, query, "ndjson")).values()) == list(expected.values())


def test_columns_that_share_a_name_are_all_kept(sql_archive):
    reply = sql_archive.run(SqlRequest("SELECT a.session_id, b.session_id FROM sessions a, sessions b ORDER BY 1, 2"))
    assert to_json(reply)["rows"][1] == {"session_id": "one", "session_id_2": "two"}


def test_csv_keeps_text_from_running_as_a_formula(sql_archive):
    query = """SELECT text AS "=a", ' @x', -1 AS n, 'a,"b"\nc' AS t FROM parts WHERE text LIKE '=%'"""
    names, row = csv.reader(io.StringIO(exported(sql_archive, query, "csv")))
    assert (names[0], row) == ("'=a", ["'=HYPERLINK(1), said the occ", "' @x", "-1", 'a,"b"\nc'])


def test_text_is_bounded_and_marks_each_cut(sql_archive):
    shown = sql_archive.run(SqlRequest("SELECT repeat('é', 1500) AS long FROM range(200)")).render()
    assert len(shown.encode()) < 80_000
    assert f"[{shown.count('… [+500]')} of 100+ rows fit" in shown
    assert "substr(column, 1001)" in shown


def test_a_narrow_terminal_gets_a_block_for_each_row(sql_archive):
    reply = sql_archive.run(SqlRequest("SELECT session_id, source_agent, project FROM sessions ORDER BY 1 LIMIT 1"))
    assert reply.render().splitlines()[2] == "one        | claude-code  | /srv/app"
    assert "source_agent | claude-code" in reply.render(TerminalStyle(color=False, width=30)).splitlines()


def test_the_command_limits_a_reply_but_not_an_export(sql_archive, tmp_path):
    store, query = ("--storage-path", sql_archive.location), "SELECT v FROM range(150) t(v)"
    reply = pond_json("sql", "-", *store, input=query)
    assert (reply["columns"], reply["rows"][-1], reply["truncated"]) == (["v"], {"v": 99}, True)
    assert len(pond("sql", query, "--format", "csv", *store).stdout.splitlines()) == 151
    pond("sql", query, "-o", "out.parquet", *store, cwd=tmp_path)
    assert pyarrow.parquet.read_table(tmp_path / "out.parquet")["v"].to_pylist() == list(range(150))
    assert [path.stat().st_mode & 0o777 for path in tmp_path.iterdir()] == [0o600]
    assert "cannot write" in pond("sql", query, "-o", tmp_path / "no" / "out.csv", *store, status=4).stderr
    assert "read-only" in pond("sql", "DROP TABLE parts", *store, status=2).stderr
