"""Sessions and messages in brief, as responses carry them."""

from collections.abc import Iterable

from attrs import fields

from pond_core.context import Context
from pond_core.model.json import dump_json
from pond_core.model.parts import (
    Part,
    Reasoning,
    Text,
)
from pond_core.model.records import Message, Session
from pond_core.operations.messages import MessageView, PartSummary, part_summary, preview_of
from pond_core.operations.sessions import SessionSummary
from pond_core.reading.masking import masked_session

_COPIED = tuple(field.name for field in fields(SessionSummary) if field.name not in ("id", "session_id"))


def session_summary(context: Context, session: Session) -> SessionSummary:
    seen = masked_session(context, session)
    return SessionSummary(session_id=seen.id, **{name: getattr(seen, name) for name in _COPIED})


def message_view(message: Message, *, everything: bool = False, live: bool = True) -> MessageView:
    """Of a message that is already masked. Reasoning and injected text show if asked for, or if it has nothing else."""
    said = _joined(part for part in message.parts if isinstance(part, Text) and part.provenance == "conversational")
    summaries = part_summaries(message.parts)
    everything = everything or message.compaction or not (said or summaries)
    injected = _joined(part for part in message.parts if isinstance(part, Text) and part.provenance == "injected")
    if not message.parts and not message.content and (source := message.options.get("source")):
        summaries = [PartSummary(kind="record", preview=preview_of(dump_json(source).decode()))]
    return MessageView(
        id=message.id,
        role=message.role,
        timestamp=message.timestamp,
        seq=message.seq or 0,
        text=said,
        content=message.content or (injected if everything else None),
        reasoning=_joined(part for part in message.parts if isinstance(part, Reasoning)) if everything else None,
        parts_summary=summaries or None,
        model=message.model,
        compaction=bool(message.compaction),
        abandoned=bool(message.parts) and not (live or message.superseded),
        superseded=bool(message.superseded),
        replayed=bool(message.replayed),
    )


def part_summaries(parts: Iterable[Part]) -> list[PartSummary]:
    """One for each part that is neither text nor reasoning. The parts are already masked."""
    return [part_summary(part) for part in parts if not isinstance(part, Text | Reasoning)]


def _joined(parts: Iterable[Text | Reasoning]) -> str | None:
    return "\n".join(part.text for part in parts if part.text) or None
