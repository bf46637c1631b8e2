"""The messages that replace a conversation at compaction.

Hermes merges neighbours of one role, drops a tool result without its call, and lets a system message replace its own
prompt. So the result is a user message, an acknowledgement, and a tail that starts at a whole step.
"""

import json
import re
from typing import Any, TypeAlias

from pond_common.marks import HANDOFF, HANDOFF_END, briefs, defused, without_own_blocks

Message: TypeAlias = dict[str, Any]

RECENT_MESSAGES = 12
_ACKNOWLEDGEMENT = "Understood. I will carry on from there."
_SCAFFOLDING = ("[System: ", "[Your active task list", "[IMPORTANT: Background process", "[CONTEXT COMPACTION")
_NOTE = re.compile(r"^\[Baton could not .*\n*", re.M)
_QUOTED_LENGTH, _SHORTEST_RESULT = 3000, 2000


def after_handoff(messages: list[Message], banner: str, brief: str, room: int) -> list[Message]:
    """The brief, the user's last message, and as many of the steps since as fit `room` characters."""
    inner = brief.strip().removeprefix(HANDOFF).removesuffix(HANDOFF_END).strip()
    asked = max((at for at, message in enumerate(messages) if _is_request(message)), default=-1)
    since = [message for message in messages[asked + 1 :] if message.get("role") != "user"]
    request = [messages[asked]] if asked >= 0 else []
    return _join(f"{HANDOFF}\n{defused(banner)}\n\n{inner}\n{HANDOFF_END}", request + _fitting(since, room))


def without_handoff(messages: list[Message], reason: str, room: int) -> list[Message]:
    """The recent messages, under a note that says what went and why. The last brief and the user's words stay."""
    start = max(len(messages) - RECENT_MESSAGES, 0)
    while start and messages[start].get("role") == "tool":
        start -= 1
    # An earlier brief and its acknowledgement move into the note, however recent they are.
    briefed = [at for at, message in enumerate(messages) if _is_brief(message)]
    if briefed and briefed[-1] >= start:
        start = briefed[-1] + 1
    start += start < len(messages) and _text(messages[start]) == _ACKNOWLEDGEMENT

    earlier = briefs(_text(messages[briefed[-1]]))[0] if briefed else ""
    dropped = (
        f"{start} earlier messages were removed, and no summary covers them" if start else "No message was removed"
    )
    note = f"[Baton could not make a handoff ({defused(' '.join(reason.split()))}). {dropped}.]"
    kept = "\n\n".join(filter(None, (note, _NOTE.sub("", earlier).strip())))
    requests = (message for message in messages[:start] if _is_request(message) or _is_brief(message))
    said = "\n\n".join(filter(None, (without_own_blocks(_text(message)).strip() for message in requests)))
    # The user's words stay outside the tags, so that the next capture reads them as theirs.
    text = f"{HANDOFF}\n{kept}\n{HANDOFF_END}\n\n{_shortened(said, _QUOTED_LENGTH)}".strip()
    return _join(text, [_clipped(message, room) for message in messages[start:]])


def _join(text: str, tail: list[Message]) -> list[Message]:
    head = [{"role": "user", "content": text}]
    if tail and tail[0].get("role") == "user":
        head.append({"role": "assistant", "content": _ACKNOWLEDGEMENT})
    # Hermes would not store a message again that still carries its mark.
    return head + [{key: value for key, value in message.items() if key != "_db_persisted"} for message in tail]


def _fitting(messages: list[Message], room: int) -> list[Message]:
    """The last whole steps that fit. The very last always stays, as the model has yet to read its results."""
    starts = [at for at, message in enumerate(messages) if message.get("role") == "assistant"]
    if not starts:
        return []
    start = starts.pop()
    if _length(messages[start:]) > room:
        return [_clipped(message, room // (len(messages) - start)) for message in messages[start:]]
    while starts and _length(messages[starts[-1] :]) <= room:
        start = starts.pop()
    return messages[start:]


def _clipped(message: Message, room: int) -> Message:
    content = message.get("content")
    if message.get("role") != "tool" or not isinstance(content, str):
        return message
    return message | {"content": _shortened(content, max(room, _SHORTEST_RESULT))}


def _shortened(text: str, length: int) -> str:
    if len(text) <= length:
        return text
    return f"{text[: length // 2]}\n[… {len(text) - length} characters removed at compaction …]\n{text[-length // 2 :]}"


def _length(messages: list[Message]) -> int:
    return len(json.dumps(messages, default=str))


def _is_request(message: Message) -> bool:
    return message.get("role") == "user" and not (_is_brief(message) or _text(message).startswith(_SCAFFOLDING))


def _is_brief(message: Message) -> bool:
    return _text(message).startswith(HANDOFF) and bool(briefs(_text(message)))


def _text(message: Message) -> str:
    content = message.get("content")
    if isinstance(content, list):
        return "\n".join(str(part.get("text") or "") for part in content if isinstance(part, dict))
    return content if isinstance(content, str) else ""
