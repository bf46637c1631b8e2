"""Archived sessions as canonical events, in the form that `ingest` takes."""

from collections.abc import Iterator

from pond_core.model.parts import JsonObject
from pond_core.model.records import Transcript
from pond_core.sync.events import SET_BY_CORE
from pond_core.wire import to_json


def transcript_events(transcript: Transcript) -> Iterator[JsonObject]:
    yield {"kind": "session", "data": _given(to_json(transcript.session))}
    for message in transcript.messages:
        fields = to_json(message)
        marks = {"superseded": True} if message.superseded else {}
        yield {"kind": "message", "data": _given(fields) | marks}
        for part in fields["parts"]:
            yield {"kind": "part", "data": {"session_id": message.session_id, "message_id": message.id} | part}


def _given(fields: JsonObject) -> JsonObject:
    return {name: value for name, value in fields.items() if value is not None and name not in SET_BY_CORE}
