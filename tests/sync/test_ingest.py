import json

import pytest

from pond_core import Scope, to_json
from support.environment import pond_json
from support.sessions import canonical_rows, events, said, table


def statuses(report):
    return [result.error.reason if result.error else result.status for result in report.results]


def changed(event, **fields):
    return event | {"data": event["data"] | fields}


SESSION, MESSAGE, PART = events("s1", "one")


def test_sending_again_changes_nothing_and_later_batches_add(archive):
    assert statuses(archive.ingest(events("s1", "one"))) == ["inserted"] * 3
    version = table(archive, "originals").version
    assert statuses(archive.ingest(events("s1", "one"))) == ["matched"] * 3
    assert table(archive, "originals").version == version

    report = archive.ingest(events("s1", "two", start=1)[1:])
    assert [result.pk for result in report.results] == [["s1", "m1"], ["s1", "m1", "m1:0000"]]
    assert said(archive) == ["one", "two"]


def test_a_batch_may_end_between_a_message_and_its_parts(archive):
    stream = [
        SESSION,
        MESSAGE,
        changed(PART, ordinal=0),
        changed(PART, ordinal=1, text="more"),
        *events("s1", "two", start=1)[1:],
    ]
    for _ in range(2):
        assert [archive.ingest([event]).rejected for event in stream[:4]] == [0] * 4
        archive.ingest(stream[4:])
    assert said(archive) == ["one more", "two"]
    assert statuses(archive.ingest(stream)) == ["matched"] * 6


def test_another_record_under_a_used_id_is_kept_beside_it(archive):
    archive.ingest(events("s1", "one"))
    first, again = archive.ingest(events("s1", "uno")), archive.ingest(events("s1", "uno"))
    assert (statuses(first), statuses(again)) == (["matched", "inserted", "inserted"], ["matched"] * 3)
    assert [message.id for message in archive.transcript("s1").messages] == ["m0", first.results[1].pk[1]]
    archive.ingest([changed(PART, ordinal=1, text="late")])
    assert said(archive) == ["one late", "uno"]
    assert archive.transcript("s1").messages[1].id == first.results[1].pk[1]
    before = canonical_rows(archive)
    archive.rebuild()
    assert canonical_rows(archive) == before


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ([changed(SESSION, source_agent=" ")], "empty_source_agent"),
        ([changed(SESSION, project="")], "empty_project"),
        ([changed(SESSION, parent_message_id="m")], "parent_message_without_session"),
        ([changed(SESSION, created_at="yesterday")], "invalid_field"),
        ([MESSAGE], "message_before_session"),
        ([SESSION, changed(MESSAGE, session_id="other")], "message_session_mismatch"),
        ([SESSION, MESSAGE, MESSAGE], "duplicate_message_id"),
        ([SESSION, changed(MESSAGE, content="x")], "content_on_non_system_message"),
        ([SESSION, changed(MESSAGE, input_tokens=2**70)], "invalid_field"),
        ([SESSION, PART], "part_before_message"),
        ([SESSION, MESSAGE, changed(PART, message_id="other")], "part_message_mismatch"),
        ([SESSION, MESSAGE, changed(PART, id="p"), changed(PART, id="p")], "duplicate_part_key"),
        ([SESSION, MESSAGE, changed(PART, type="reasoning")], "part_role_mismatch"),
        ([SESSION, MESSAGE, changed(PART, provenance=None)], "invalid_provenance"),
        ([b"{not json"], "invalid_field"),
        ([["a", "list"]], "invalid_field"),
    ],
)
def test_a_bad_event_is_refused_alone_with_its_reason(shared_archive, request, bad, reason):
    name = f"case-{request.node.callspec.id}"
    own = [json.loads(json.dumps(e).replace('"s1"', f'"{name}"')) if isinstance(e, dict) else e for e in bad]
    report = shared_archive.ingest(
        [*own, *events(f"good-{name}", "fine")] if reason != "message_before_session" else own
    )
    assert [status for status in statuses(report) if status != "inserted"] == [reason]
    assert statuses(report)[len(bad) - 1] == reason


def test_every_kind_of_part_and_unknown_fields_come_back(archive):
    parts = [
        {"type": "reasoning", "text": "hm"},
        {"type": "file", "media_type": "image/png", "data": {"kind": "bytes", "value": "AAAA"}},
        {"type": "tool_call", "call_id": "c", "name": "sh", "params": {"n": [1, None]}, "provider_executed": True},
        {"type": "tool_result", "call_id": "c", "name": "sh", "is_failure": True, "result": {"code": 1}},
        {"type": "tool_approval_request", "approval_id": "a", "tool_call_id": "c"},
    ]
    keys = {"session_id": "s1", "message_id": "m0", "provenance": "injected"}
    message = changed(MESSAGE, role="assistant", mood="calm", options={"pond": {"ingest": "forged"}})
    archive.ingest([SESSION, message, *({"kind": "part", "data": keys | part} for part in parts)])

    [stored] = archive.transcript("s1").messages
    assert [{name: to_json(got)[name] for name in part} for got, part in zip(stored.parts, parts, strict=True)] == parts
    assert stored.options["source"] == {"mood": "calm"}
    assert set(stored.options["pond"]["ingest"]["host"]) == {"username", "hostname", "device_name"}


def test_bytes_may_come_as_numbers(archive):
    data = {name: value for name, value in PART["data"].items() if name != "text"}
    file = {"kind": "part", "data": data | {"type": "file", "data": {"kind": "bytes", "value": [137, 80, 78]}}}
    archive.ingest([SESSION, MESSAGE, file])
    assert archive.transcript("s1").messages[0].parts[0].data.value == "iVBO"


def test_a_stored_label_is_kept_and_a_null_one_filled(archive):
    archive.ingest(events("s1", "one", project=None))
    assert archive.ingest([SESSION]).relabeled_sessions == 0
    assert archive.ingest([changed(SESSION, project="/other")]).relabeled_sessions == 1
    assert archive.sql("SELECT DISTINCT project FROM parts").to_pylist() == [{"project": "/work/app"}]


def test_a_scoped_caller_writes_only_inside_its_scope(archive):
    archive.ingest(events("s1", "private", project="/private"))
    scoped = archive.restricted(Scope(project_prefixes=["/work"]))
    assert scoped.ingest(events("s1", "x", start=1)).accepted == 0
    assert scoped.ingest(events("s1", "x", start=1)[1:]).accepted == 0
    assert scoped.ingest(events("s2", "x", project="/workshop")).accepted == 0
    assert scoped.ingest(events("s3", "x")).rejected == 0
    assert said(archive) == ["private"]


def test_the_command_reads_standard_input():
    text = "\n".join([*map(json.dumps, events("s1", "one")), "", "nonsense"])
    report = pond_json("ingest", input=text)
    assert (report["accepted"], report["rejected"], report["results"][3]["index"]) == (3, 1, 3)
