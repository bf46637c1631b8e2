"""A change inside a record of a known type is reported, as an unknown type is."""

from collections import Counter
from io import BytesIO

import pytest

from pond_core.adapters import Original, json_lines
from pond_core.parsing.drift import Drift
from pond_core.plugins import Registry

TIME = {"timestamp": "2026-01-02T03:04:05.000Z"}
RENAMED = {"prompt": 70, "completion": 7}
USAGE = "usage/unknown-keys"
CHANGED = {
    "claude-code": [
        ({"type": "user", "message": {"role": "user", "words": "Hi"}}, "user/no-content"),
        ({"type": "assistant", "message": {"content": "Hello", "usage": RENAMED}}, USAGE),
        ({"type": "assistant", "message": {"content": "Hi", "spent": {"input_tokens": 7, "output_tokens": 0}}}, USAGE),
        ({"type": "user", "message": {"content": "Hi"}, "timestamp": "noon"}, "timestamp/unknown-format"),
        ({"type": "system", "subtype": "whisper", "content": "Psst"}, "system/whisper"),
        ({"type": "system", "subtype": "away_summary", "content": "Done"}, None),
        ({"type": "queue-operation", "operation": "enqueue"}, None),
        ({"type": "queue-operation", "operation": "enqueue", "words": "Hi"}, "queue-operation/no-content"),
        ({"type": "custom-title", "words": "Hi"}, "custom-title/no-content"),
        ({"type": "user", "message": {"content": [{"type": "tool_result", "words": "Hi"}]}}, "tool_result/no-content"),
    ],
    "codex-cli": [
        ({"type": "session_meta", "payload": {"id": "s"}}, None),
        (
            {"type": "response_item", "payload": {"type": "message", "role": "user", "words": "Hi"}},
            "message/no-content",
        ),
        ({"type": "event_msg", "payload": {"type": "token_count", "info": {"total_token_usage": RENAMED}}}, USAGE),
        ({"type": "event_msg", "payload": {"type": "token_count", "rate_limits": {}}}, None),
        ({"type": "event_msg", "payload": {"type": "token_count", "usage": RENAMED}}, USAGE),
    ],
    "pi-coding-agent": [
        ({"type": "session", "version": 3, "id": "s"}, None),
        ({"type": "message", "message": {"role": "user", "words": "Hi"}}, "message/user/no-content"),
        ({"type": "message", "message": {"role": "user", "content": [{"type": "text", "words": "Hi"}]}}, "block/text"),
        ({"type": "message", "message": {"role": "assistant", "content": "Hello", "usage": RENAMED}}, USAGE),
    ],
    "gemini-cli": [
        ({"sessionId": "s", "projectHash": "p"}, None),
        ({"id": "u", "type": "user", "words": "Hi"}, "user/no-content"),
        ({"id": "g", "type": "gemini", "words": "Hello"}, "gemini/no-content"),
        ({"id": "a", "type": "gemini", "content": "Hello", "tokens": RENAMED}, USAGE),
    ],
    "copilot-cli": [
        ({"type": "session.start", "data": {"sessionId": "s"}}, None),
        ({"type": "user.message", "data": {"words": "Hi"}}, "user.message/no-content"),
        ({"type": "user.message", "data": {"content": [{"text": "Hi"}]}}, "user.message/no-content"),
        ({"type": "assistant.message", "data": {"content": ""}}, None),
        ({"type": "assistant.message", "data": {"words": "Hello"}}, "assistant.message/no-content"),
        ({"type": "session.shutdown", "data": {"modelMetrics": {"m": {"usage": RENAMED}}}}, USAGE),
    ],
}


@pytest.mark.parametrize("client", CHANGED)
def test_content_and_tokens_under_new_names_are_reported(client):
    adapter = Registry.installed().adapters[client]
    stream = BytesIO(json_lines([TIME | record for record, _ in CHANGED[client]]))
    drift = Drift.of(adapter, adapter.parse(Original(key="s", name="projects/p/s.jsonl", stream=stream, context={})))
    assert Counter(kind for kind, _ in drift.unread.elements()) == Counter(kind for _, kind in CHANGED[client] if kind)
