"""Where in its parent's transcript a subagent started. Few clients say, so the best evidence at hand decides."""

from collections.abc import Mapping

from pond_core.context import Context
from pond_core.model.parts import ToolCall
from pond_core.model.records import Message, Session
from pond_core.model.text import part_text
from pond_core.operations.transcripts import Entry, ToolUse
from pond_core.reading.layout import Layout
from pond_core.reading.summaries import session_summary

_OPENING = 60


def place_subagents(
    context: Context,
    layout: Layout,
    entries: Mapping[int, Entry],
    messages: Mapping[int, Message],
    found: list[Session],
) -> None:
    """Add each subagent that started on this page to its call, or failing that to the entry before its start."""
    if not found:
        return
    calls = [(at, *pair) for at, entry in entries.items() for pair in _calls(entry, messages[at])]
    shown = layout.shown(False)
    for child in found:
        summary = session_summary(context, child)
        named_at, call_id = layout.caller(_named_ids(child)) or (layout.position(child.parent_message_id), None)
        if named_at is not None:
            start: int | None = layout.entry_of(named_at)
        else:  # without a prompt, it is a helper that the client started by itself
            start = layout.last_before(child.created_at, shown) if child.created_at and child.preview else None
        opening = " ".join((summary.preview or "").split())[:_OPENING].removesuffix("…")
        fitting = [
            use
            for at, call, text, use in calls
            if (at == start or (named_at is None and (start is None or at < start)))
            and (call.call_id == call_id if call_id else opening and opening in text)
        ]
        if fitting:
            min(reversed(fitting), key=lambda use: len(use.subagents)).subagents.append(summary)
        elif start is not None and start in entries:
            entries[start].subagents.append(summary)


def _calls(entry: Entry, message: Message) -> list[tuple[ToolCall, str, ToolUse]]:
    calls = [part for part in message.parts if isinstance(part, ToolCall)]
    uses = [piece for piece in entry.pieces if isinstance(piece, ToolUse) and piece.input is not None]
    return [(call, " ".join((part_text(call) or "").split()), use) for call, use in zip(calls, uses, strict=True)]


def _named_ids(child: Session) -> list[str]:
    """What may be the id of the call: the end of the subagent's own id, or a value in its header."""
    header = child.options.get("source")
    values = header.values() if isinstance(header, dict) else ()
    return [child.id.rpartition("/")[2], *(value for value in values if isinstance(value, str) and value.isascii())]
