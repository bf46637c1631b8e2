"""Any session as the plain conversation that `Renderer.render` is promised."""

import hashlib
import re
import uuid
from collections import Counter
from collections.abc import Iterator
from datetime import datetime

import attrs

from pond_core.model.branches import live_branch
from pond_core.model.json import dump_json
from pond_core.model.parts import Part, Text, ToolCall
from pond_core.model.records import Message, Role, Transcript
from pond_core.operations.resume import DEFAULT_MAX_TOKENS, OmissionKind
from pond_core.restore.fitting import fitting_turns
from pond_core.restore.turns import Turn

_NO_PROMPT = "[This conversation began without a typed prompt.]"
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_MAX_NAME = 64
_MAX_CALL_ID = 40  # OpenAI's chat completions refuse longer ones


@attrs.frozen
class Conversation:
    """A plain transcript, the id that it is restored under, and what its session had beyond it."""

    transcript: Transcript
    restored_id: str
    omitted: Counter[OmissionKind]


def plain_conversation(
    source: Transcript, *, destination: str, now: datetime, max_tokens: int = DEFAULT_MAX_TOKENS
) -> Conversation:
    """Make a session plain. It has no messages if nothing was said in it.

    Ids follow from the origin, the `destination` and the words, so restoring again gives the same session, and
    restoring one that has since grown gives a new one. `now` only dates a session that holds no time at all.
    """
    branch = live_branch(source.messages)
    turns, omitted = fitting_turns(branch, max_tokens)
    live = set(map(id, branch))
    for message in source.messages:
        if id(message) not in live:
            omitted["abandoned" if message.parts else "harness_records"] += 1
    if turns and turns[0].role != "user":
        turns.insert(0, Turn("user", turns[0].timestamp, [Text(text=_NO_PROMPT)]))
    _name_calls(turns)
    words = [[attrs.astuple(part) for part in (*turn.parts, *turn.results)] for turn in turns]
    restored_id = _uuid(dump_json([source.session.id, destination, words]))
    start = next((turn.timestamp for turn in turns if turn.timestamp), source.session.created_at or now)
    session = attrs.evolve(source.session, created_at=source.session.created_at or start)
    messages = list(_messages(turns, session.id, restored_id, start))
    return Conversation(Transcript(session, messages), restored_id, +omitted)


def _name_calls(turns: list[Turn]) -> None:
    used: set[str] = set()
    for turn in turns:
        calls = [part for part in turn.parts if isinstance(part, ToolCall)]
        for call, result in zip(calls, turn.results, strict=True):
            call_id, attempt = call.call_id or "", len(used)
            while not 0 < len(call_id) <= _MAX_CALL_ID or _UNSAFE.search(call_id) or call_id in used:
                call_id, attempt = f"call_{attempt:06}", attempt + 1
            used.add(call_id)
            call.call_id = result.call_id = call_id
            name = _UNSAFE.sub("_", call.name or "unknown")
            call.name = result.name = (name if name[0].isalpha() or name[0] == "_" else f"_{name}")[:_MAX_NAME]


def _messages(turns: list[Turn], session_id: str, restored_id: str, time: datetime) -> Iterator[Message]:
    parent_id, seq = None, 0
    for turn in turns:
        time = max(time, turn.timestamp or time)  # some clients sort by time, and some write it out of order
        records: list[tuple[Role, list[Part]]] = [(turn.role, turn.parts)]
        records += [("tool", [result]) for result in turn.results]
        for role, parts in records:
            message_id = _uuid(f"{restored_id}:{seq}".encode())
            yield Message(
                id=message_id,
                session_id=session_id,
                role=role,
                timestamp=time,
                parent_id=parent_id,
                parts=parts,
                model=turn.model if role == "assistant" else None,
                seq=seq,
            )
            parent_id, seq = message_id, seq + 1


def _uuid(seed: bytes) -> str:
    """Shaped as a random UUID, which is the kind that every client accepts."""
    return str(uuid.UUID(bytes=hashlib.sha256(seed).digest()[:16], version=4))
