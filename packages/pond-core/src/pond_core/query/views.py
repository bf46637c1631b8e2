"""Sessions and messages in brief, as responses carry them."""

from collections.abc import Iterable

from attrs import fields

from pond_core.context import Context
from pond_core.model.json import dump_json
from pond_core.model.parts import (
    File,
    Part,
    Reasoning,
    Text,
    ToolApprovalRequest,
    ToolApprovalResponse,
    ToolCall,
    ToolResult,
)
from pond_core.model.records import Message, Session
from pond_core.model.text import part_text
from pond_core.query.masking import masked_session
from pond_core.query.responses import MessageView, PartSummary, SessionSummary

_PREVIEW_CHARACTERS = 160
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
        summaries = [PartSummary(kind="record", preview=_preview(dump_json(source).decode()))]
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


def part_summary(part: Part) -> PartSummary:
    match part:
        case ToolCall() | ToolResult():
            failed = bool(part.is_failure) if isinstance(part, ToolResult) else None
            preview = _preview(part_text(part))
            return PartSummary(
                kind=part.type, label=part.name, call_id=part.call_id, is_failure=failed, preview=preview
            )
        case File():
            return PartSummary(kind=part.type, label=part.file_name or part.media_type)
        case ToolApprovalRequest():
            return PartSummary(kind=part.type, label=part.approval_id, call_id=part.tool_call_id)
        case ToolApprovalResponse():
            refused = not part.approved
            return PartSummary(
                kind=part.type, label=part.approval_id, is_failure=refused, preview=_preview(part.reason)
            )
    return PartSummary(kind=part.type)


def _joined(parts: Iterable[Text | Reasoning]) -> str | None:
    return "\n".join(part.text for part in parts if part.text) or None


def _preview(text: str | None) -> str | None:
    if not text:
        return None
    window = 8 * _PREVIEW_CHARACTERS
    line = " ".join(text[:window].split())
    cut = len(line) > _PREVIEW_CHARACTERS or len(text) > window
    return f"{line[:_PREVIEW_CHARACTERS]}… ({len(text):,} characters)" if cut else line
