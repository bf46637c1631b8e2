"""A session and its subagents as one file, and that file as Markdown."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone

from attrs import field, frozen

from pond_core.model.days import local
from pond_core.model.json import LOCAL
from pond_core.model.records import Message
from pond_core.operations.inert import fenced, inert_json, inert_markdown, literal, verbatim
from pond_core.operations.notebook import Shown
from pond_core.operations.requests import OpenRequest
from pond_core.operations.sessions import SessionSummary, session_name
from pond_core.operations.style import PLAIN, Style, counted, one_line
from pond_core.operations.transcripts import Block, Entry, ToolUse, TranscriptPage

_SPEAKERS = {"user": "User", "assistant": "Assistant", "tool": "Assistant", "system": "System"}
_STANDINGS = {"live": "", "abandoned": " (abandoned branch)", "superseded": " (superseded)"}
_CAPTIONS = {"reasoning": "Reasoning", "summary": "Context compacted"}
_LANGUAGE = re.compile(r"(?:.*\.)?(\w{1,12})")


@frozen
class ExportRequest(OpenRequest["ExportResponse"]):
    """Gather a session and its subagents for one file: `render()` gives Markdown, and `render_json()` JSON.

    The JSON has every message, with or without `everything`. A handle that masks credentials always does.

    :param id: A session's id, or a unique prefix of it.
    :param everything: Add injected text, the client's own records, abandoned branches, superseded messages, and the
        history that a subagent copied.
    :param mask_secrets: Mask likely credentials.
    """

    id: str
    everything: bool = field(default=False, kw_only=True)
    mask_secrets: bool = field(default=True, kw_only=True)


@frozen(kw_only=True)
class ExportResponse(Shown):
    """`messages` are all of the session's, in source order; `abandoned` names those on branches that it left.

    `subagents` are those at any depth, each without subagents of its own. `page` is the whole session laid out.
    """

    session: SessionSummary
    masked: bool
    messages: list[Message]
    abandoned: list[str]
    subagents: list["ExportResponse"]
    page: TranscriptPage = field(metadata=LOCAL)

    def render(self, style: Style = PLAIN) -> str:
        """As Markdown in which archived text is no HTML, loads no image and links only to the web."""
        paragraphs = list(_session(self.page, ""))
        for subagent in self.subagents:
            paragraphs += ["---", *_session(subagent.page, "Subagent: ")]
        note = "Likely credentials are masked." if self.masked else "Credentials are not masked."
        return "\n\n".join([*filter(None, paragraphs), "---", f"Exported from Pond. {note}"]) + "\n"

    def render_json(self) -> str:
        """As JSON in which every control character is escaped."""
        return inert_json(self)


def _session(page: TranscriptPage, prefix: str) -> Iterator[str]:
    session = page.session
    yield f"# {prefix}{_name(session)}"
    facts = {
        "Session": session.session_id,
        "Client": session.source_agent,
        "Project": session.project,
        "Branch": session.git_branch,
        "Started": _time(session.created_at),
        "Parent": session.parent_session_id,
    }
    yield "\n".join(f"- {name}: {literal(value)}" for name, value in facts.items() if value)
    if page.files:
        yield "Files changed:"
        yield "\n".join(f"- {literal(file.path)}" for file in page.files)
    if page.copied:
        yield f"*Left out here: {counted(page.copied, 'message')} copied from the session that started this one.*"
    speaker = None
    for entry in page.entries:
        yield _gap(entry.passed_over)
        if entry.pieces and speaker != (now := _speaker(entry)):
            speaker = now
            yield " · ".join(filter(None, [f"## {speaker}", _time(entry.timestamp)]))
        for piece in entry.pieces:
            yield from _tool_use(piece) if isinstance(piece, ToolUse) else _block(piece)
        yield from map(_subagent, entry.subagents)
    yield _gap(page.passed_over)


def _gap(count: int) -> str:
    return (
        f"*Left out here: {counted(count, 'message')} that the session rewound, replaced or set aside.*"
        if count
        else ""
    )


def _speaker(entry: Entry) -> str:
    is_said = any(piece.kind not in ("injected", "summary") for piece in entry.pieces)
    return _SPEAKERS[entry.role if is_said else "system"] + _STANDINGS[entry.standing]


def _tool_use(use: ToolUse) -> Iterator[str]:
    if use.input is not None:
        yield f"### Tool: {literal(use.name)}"
        yield from (text for block in use.input for text in _block(block))
    outcome = "Failed" if use.failed else "Result" if use.result_ids else "No result was recorded"
    whose = f" ({literal(use.name)})" if use.input is None else ""
    yield f"*{outcome}{whose}{':' if use.output else ', with no output.' if use.result_ids else '.'}*"
    yield from (text for block in use.output for text in _block(block))
    yield from map(_subagent, use.subagents)


def _block(block: Block) -> Iterator[str]:
    if block.kind == "image":
        yield f"![{literal(block.label or 'image')}]({block.text})"
        return
    if caption := _CAPTIONS.get(block.kind) or block.label:
        yield f"*{literal(caption)}{':' * bool(block.text)}*"
    if not block.text:
        return
    if block.kind == "typed":
        yield verbatim(block.text)
    elif block.kind == "prose":
        yield inert_markdown(block.text)
    elif block.kind in _CAPTIONS:
        yield inert_markdown("\n".join(f"> {line}" if line else ">" for line in block.text.strip("\n").split("\n")))
    elif block.kind == "tasks":
        yield "\n".join(f"- {line[:4]}{literal(line[4:])}" for line in block.text.split("\n"))
    else:
        named = _LANGUAGE.fullmatch(block.language or "")
        yield fenced(block.text, "diff" if block.kind == "diff" else named[1] if named else "")


def _subagent(session: SessionSummary) -> str:
    return f"*Subagent, in full below:* {_name(session)}"


def _name(session: SessionSummary) -> str:
    return literal(one_line(session_name(session), 120))


def _time(time: datetime | None) -> str | None:
    """On the user's clock, and with its offset, as the file may be read anywhere: `2026-03-01 01:30 UTC+09:00`."""
    if time is None:
        return None
    shown = local(time)
    return f"{shown:%Y-%m-%d %H:%M} {timezone(shown.utcoffset() or timedelta())}"
