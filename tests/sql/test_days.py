from datetime import UTC, datetime, timedelta

import pytest

from pond_core import SqlRequest
from support.events import archive_of, message, session, text

# In Tokyo these are the last half hour of 28 February, and the first and the last of 1 March.
TIMES = {"eve": "2026-02-28T14:30:00Z", "dawn": "2026-02-28T15:30:00Z", "dusk": "2026-03-01T14:30:00Z"}


@pytest.fixture(scope="module")
def days(tmp_path_factory):
    sessions = (session(name, message("m", "user", text("the ferry"), timestamp=at)) for name, at in TIMES.items())
    with archive_of(tmp_path_factory.mktemp("store"), *sessions) as archive:
        yield archive


@pytest.mark.parametrize(
    "condition",
    [
        "CAST(timestamp AS DATE) = '2026-03-01'",
        "timestamp::date = DATE '2026-03-01'",
        "date_trunc('day', timestamp) = '2026-03-01'",
        "date_trunc('day', timestamp) = DATE '2026-03-01'",
        "date_trunc('month', timestamp) = date_trunc('month', DATE '2026-03-15')",
        "date_bin(INTERVAL '1 day', timestamp) = '2026-03-01'",
        "to_char(timestamp, '%Y-%m-%d') = '2026-03-01'",
        "date_part('day', timestamp) = 1",
        "timestamp >= '2026-03-01'",
        "timestamp >= DATE '2026-03-01'",
        "'2026-03-01'::date <= m.timestamp",
        "timestamp >= CAST('2026-03-02' AS DATE) - INTERVAL '1 day'",
        "timestamp >= (make_date(2026, 2, 28) + 1)",
        "timestamp BETWEEN DATE '2026-03-01' AND DATE '2026-03-02'",
        "timestamp NOT BETWEEN DATE '2026-02-01' AND DATE '2026-03-01'",
        "timestamp >= TIMESTAMP '2026-03-01 00:00:00'",
        "timestamp >= '2026-02-28T15:00:00Z'",
        "timestamp >= TIMESTAMP '2026-02-28T15:00:00Z'",
        "timestamp >= '2026-02-28T15:00:00Z'::timestamp",
        "timestamp >= DATE '2026-03-01'::timestamp",
        "CAST(timestamp AS TIMESTAMP) >= '2026-03-01'",
        "timestamp >= from_unixtime(1772290800)",
        "timestamp >= to_timestamp(1772290800)",
        "timestamp >= to_timestamp('2026-03-01')",
        "timestamp >= to_timestamp(1772290800.5)",
        "timestamp >= first.day",
        "DATE '2026-03-02' - timestamp::date < 2",
    ],
)
@pytest.mark.parametrize("name", ["Asia/Tokyo", "JST-9"])
def test_a_day_in_a_query_is_the_users_day(days, zone, name, condition):
    zone(name)
    query = (
        f"WITH first AS (SELECT DATE '2026-03-01' AS day) SELECT session_id FROM messages m, first WHERE {condition}"
    )
    assert sorted(days.sql(query)["session_id"].to_pylist()) == ["dawn", "dusk"]


@pytest.mark.parametrize("name", ["Pacific/Kiritimati", "Etc/GMT+12"])
def test_today_is_the_users_today(days, zone, name):
    zone(name)
    before = datetime.now(UTC).astimezone().date()
    query = "SELECT current_date AS today, date_trunc('day', now()) = current_date AS agree"
    [row] = days.sql(query).to_pylist()
    assert row["agree"]
    assert row["today"] in (before, datetime.now(UTC).astimezone().date())


def test_summer_time_is_that_of_the_date(days, zone):
    zone("Europe/Oslo")
    [row] = days.sql("SELECT '2026-01-01'::timestamp AS winter, '2026-07-01'::timestamp AS summer").to_pylist()
    assert (row["winter"].utcoffset(), row["summer"].utcoffset()) == (timedelta(hours=1), timedelta(hours=2))


def test_times_in_json_are_rfc_3339_and_show_the_users_day(days, zone):
    zone("Asia/Tokyo")
    query = "SELECT timestamp, date_trunc('day', timestamp) AS start, timestamp::date AS day FROM messages"
    assert days.run(SqlRequest(f"{query} WHERE session_id = 'dawn'")).rows == [
        {"timestamp": "2026-03-01T00:30:00+09:00", "start": "2026-03-01T00:00:00+09:00", "day": "2026-03-01"}
    ]


def test_markdown_and_the_dates_in_a_search_follow_the_same_day(days, zone):
    zone("Asia/Tokyo")
    assert "## User · 2026-03-01 00:30 UTC+09:00" in days.export("dawn").render()
    for named, timezone, expected in (("2026-03-01", None, {"dawn", "dusk"}), ("1 March", "UTC", {"dusk"})):
        hits = days.search(f"ferry {named}", timezone=timezone, explain=True).sessions
        assert {hit.session_id for hit in hits if hit.explanation.evidence["date"]} == expected
