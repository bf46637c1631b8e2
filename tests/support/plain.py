"""The promises that `Renderer.render` makes about its conversation, as assertions."""

import re
import uuid

from pond_core import File, Text, ToolCall, ToolResult

_ALLOWED = {"user": (Text, File), "assistant": (Text, ToolCall), "tool": (ToolResult,)}


def assert_plain(transcript):
    messages = transcript.messages
    assert not messages or messages[0].role == "user"
    assert len({uuid.UUID(message.id) for message in messages}) == len(messages)
    times = [transcript.session.created_at and message.timestamp for message in messages]
    assert None not in times and times == sorted(times)
    seen, waiting = set(), []
    for message in messages:
        assert message.parts and all(isinstance(part, _ALLOWED[message.role]) for part in message.parts)
        if message.role == "tool":
            (result,) = message.parts
            assert result.call_id == waiting.pop(0) and isinstance(result.result, str)
            continue
        assert not waiting
        for part in message.parts:
            if isinstance(part, ToolCall):
                assert re.fullmatch(r"[\w-]{1,64} [\w-]{1,64}", f"{part.call_id} {part.name}", re.ASCII)
                assert part.call_id not in seen and isinstance(part.params, dict)
                seen.add(part.call_id)
                waiting.append(part.call_id)
            elif isinstance(part, Text):
                assert part.text.strip() and not waiting
    assert not waiting
