"""Sessions written out as canonical events, for tests of reading."""

from pond_core import Archive

NOON = "2026-03-01T12:00:00Z"


def text(words, provenance="conversational"):
    return {"type": "text", "provenance": provenance, "text": words}


def reasoning(words):
    return {"type": "reasoning", "provenance": "conversational", "text": words}


def call(name, params, call_id="c1"):
    return {"type": "tool_call", "provenance": "conversational", "name": name, "params": params, "call_id": call_id}


def result(value, call_id="c1", failed=False):
    return {"type": "tool_result", "provenance": "injected", "result": value, "call_id": call_id, "is_failure": failed}


def message(message_id, role, *parts, timestamp=NOON, **fields):
    return {"id": message_id, "role": role, "timestamp": timestamp, **fields}, parts


def session(session_id, *messages, source_agent="claude-code", project="/srv/app", created_at=NOON, **fields):
    labels = {"source_agent": source_agent, "project": project, "created_at": created_at}
    events = [{"kind": "session", "data": {"id": session_id, **labels, **fields}}]
    for record, parts in messages:
        events.append({"kind": "message", "data": {"session_id": session_id, **record}})
        keys = {"session_id": session_id, "message_id": record["id"]}
        events += [
            {"kind": "part", "data": {**keys, "id": f"p{place}", "ordinal": place, **part}}
            for place, part in enumerate(parts)
        ]
    return events


def archive_of(store, *sessions):
    """An open archive that holds these sessions."""
    archive = Archive.open(store)
    outcome = archive.ingest([event for events in sessions for event in events])
    assert outcome.rejected == 0, outcome.render()
    return archive
