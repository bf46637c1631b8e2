"""Reading a page of a session, or one message. The text has a bounded size, and each cut says how to read on."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from attrs import field, frozen

from pond_core.model.json import LOCAL, OMIT_NONE
from pond_core.model.parts import JsonObject, Part
from pond_core.operations.messages import MessageView, Show, brief, full, header
from pond_core.operations.notebook import Shown
from pond_core.operations.requests import OpenRequest, between, choice
from pond_core.operations.sessions import DEFAULT_PAGE, SessionSummary, session_name
from pond_core.operations.style import PLAIN, Style, counted, fair_share, flowed, one_line
from pond_core.operations.synopsis import MOST_CHARACTERS, Synopsis, synopsis_lines

_PAGE_BYTES = 24_000
_BYTES_A_MESSAGE = 600  # what a larger limit adds to the page
_MOST_BYTES = 140_000
_LEAST_SHOWN = 400
_PIECE_BYTES = 20_000
_NEIGHBOUR_CHARACTERS = 1_000
_MOST_CHILDREN = 12
_HIDDEN = {"conversation": "tools, reasoning, harness records", "activity": "reasoning, harness records"}


@frozen
class GetSessionRequest(OpenRequest["GetSessionResponse"]):
    """Read a page of a session, in source order. A message given as `id` opens it, or with `from_="end"` closes it.

    :param id: A session's id or title, or a message's id to open it there. A prefix will do.
    :param limit: How many messages the page holds.
    :param from_: Read the first page or the last.
    :param after_message_id: The page that follows this message.
    :param before_message_id: The page that leads up to this message.
    :param show: `outline` is the whole session in brief. `activity` adds tools to the `conversation`, and `all` the
        remaining records.
    """

    id: str
    limit: int = field(default=DEFAULT_PAGE, kw_only=True, validator=between(1, 1000))
    from_: Literal["start", "end"] = field(default="start", kw_only=True, validator=choice)
    after_message_id: str | None = field(default=None, kw_only=True)
    before_message_id: str | None = field(default=None, kw_only=True)
    show: Show = field(default="activity", kw_only=True, validator=choice)


@frozen
class GetMessageRequest(OpenRequest["GetMessageResponse"]):
    """Read one message with all its parts, and what was said around it.

    :param id: A message's id, or a unique prefix of it.
    :param session_id: The session that holds it, if several do.
    :param context_before: How many messages to show before it.
    :param context_after: How many to show after it.
    :param offset: Start the text this many characters in, to go on with a long message.
    """

    id: str
    session_id: str | None = field(default=None, kw_only=True)
    context_before: int = field(default=3, kw_only=True, validator=between(0, 100))
    context_after: int = field(default=3, kw_only=True, validator=between(0, 100))
    offset: int = field(default=0, kw_only=True, validator=between(0))


@frozen(kw_only=True)
class GetSessionResponse(Shown):
    """The remaining counts are of messages that `show` admits; `hidden` counts the session's other records.

    `children` (subagents, forks and continuations) come with every page that was not reached by paging. With
    `show="outline"` there is an `outline` in place of `messages`, and the remaining counts are of prompts.
    """

    session: SessionSummary
    scope: Literal["session"] = "session"
    messages: list[MessageView]
    before_remaining: int
    after_remaining: int
    show: Show
    hidden: int
    children: list[SessionSummary]
    resolved_from_message_id: str | None = field(default=None, metadata=OMIT_NONE)
    outline: Synopsis | None = field(default=None, metadata=OMIT_NONE)
    warnings: list[str] | None = field(default=None, metadata=OMIT_NONE)
    before: str | None = field(default=None, metadata=LOCAL)
    paged: bool = field(default=False, metadata=LOCAL)
    limit: int = field(default=DEFAULT_PAGE, metadata=LOCAL)
    backwards: bool = field(default=False, metadata=LOCAL)

    def render(self, style: Style = PLAIN, *, most_bytes: int = _MOST_BYTES) -> str:
        warnings = [style.warning(warning) for warning in self.warnings or ()]
        if self.outline:
            return "\n".join([*warnings, _in_outline(self, self.outline, style)])
        size = min(max(_PAGE_BYTES, self.limit * _BYTES_A_MESSAGE), most_bytes)
        budget = _characters(size, [brief(view, style) for view in self.messages])
        views = _fitting(self, budget, style)
        dropped = len(self.messages) - len(views)
        before = self.before_remaining + dropped * self.backwards
        after = self.after_remaining + dropped * (not self.backwards)
        labels = range(before + 1, before + 1 + len(views))

        lines = [*warnings, *_heading(self.session, style), *_children(self, style), ""]
        lines += _entries(self.session, views, labels, budget, style)
        return "\n".join([*lines, *([""] if views else []), *_footer(self, views, before, after, style)])


@frozen(kw_only=True)
class GetMessageResponse(Shown):
    """`siblings` are the messages said before and after the target, in order; `seq` tells which side each is on."""

    session: SessionSummary
    scope: Literal["message"] = "message"
    target: MessageView
    target_parts: list[Part]
    target_parts_remaining: int = 0
    target_options: JsonObject
    siblings: list[MessageView]
    context_before: int
    context_after: int
    offset: int = field(default=0, metadata=LOCAL)

    def render(self, style: Style = PLAIN, *, most_bytes: int = _MOST_BYTES) -> str:
        session, target, start, piece = self.session, self.target, self.offset, min(_PIECE_BYTES, most_bytes)
        text = full(target, self.target_parts, self.target_options)
        stop = start + len(text[start : start + piece].encode()[:piece].decode(errors="ignore"))
        # A reader who is working through a long message has seen its neighbours.
        earlier = [view for view in self.siblings if view.seq < target.seq and not start]
        later = [view for view in self.siblings if view.seq > target.seq and not start]

        lines = [*_heading(session, style), ""]
        lines += _entries(session, earlier, range(-len(earlier), 0), _NEIGHBOUR_CHARACTERS * len(earlier), style)
        lines += [style.hit(header(target, "target", style)), text[start:stop]]
        if start or stop < len(text):
            rest = style.command("get_message", id=target.id, session_id=session.id, offset=stop)
            way_on = f"; the rest: {rest}" if stop < len(text) else ""
            lines.append(style.warning(f"[characters {start:,} to {stop:,} of {len(text):,}{way_on}]"))
        labels = [f"+{place + 1}" for place in range(len(later))]
        lines += _entries(session, later, labels, _NEIGHBOUR_CHARACTERS * len(later), style)
        return "\n".join(
            [*lines, "", f"Read on: {style.command('get_session', id=session.id, after_message_id=target.id)}"]
        )


def _in_outline(page: GetSessionResponse, synopsis: Synopsis, style: Style) -> str:
    kinds = Counter(child.relation or "child session" for child in page.children)
    family = [f"It has {', '.join(counted(count, kind) for kind, count in kinds.items())}."] * bool(kinds)
    # What came of it may be in a later session.
    later = [child.id for child in page.children if child.relation in ("fork", "continuation")][-2:]
    lines = [
        *_heading(page.session, style),
        *map(style.faint, family + [f"It goes on in {each}" for each in later]),
        "",
    ]
    room = MOST_CHARACTERS - sum(len(line) + 1 for line in lines)
    around = {"earlier": page.before_remaining, "later": page.after_remaining}
    return "\n".join(
        [
            *lines,
            *synopsis_lines(
                synopsis,
                room,
                style,
                page.session.id,
                **around,
                paged=page.paged,
                before=page.before,
                typed=page.session.prompt_count or 0,
            ),
        ]
    )


def _heading(session: SessionSummary, style: Style) -> list[str]:
    times = dict.fromkeys(style.time(time) for time in (session.created_at, session.updated_at) if time)
    facts = [f"session {session.id}", session.source_agent, session.project, session.git_branch, " to ".join(times)]
    if session.parent_session_id:
        facts.append(f"{session.relation or 'child'} of {session.parent_session_id}")
    return [style.strong(one_line(session_name(session), style.width)), *map(style.faint, flowed(facts, style.width))]


def _children(page: GetSessionResponse, style: Style) -> list[str]:
    if not page.children:
        return []
    lines = [f"{counted(len(page.children), 'child session')}:"]
    for child in page.children[:_MOST_CHILDREN]:
        name = one_line(session_name(child), min(style.width or 80, 80) - 4)
        lines += flowed((child.id, child.relation, name), style.width, "  ")
    if more := len(page.children[_MOST_CHILDREN:]):
        parent = page.session.id.replace("'", "''")
        query = f"SELECT session_id, relation, title FROM sessions WHERE parent_session_id = '{parent}'"
        lines.append(f"  [{more:,} more: {style.command('sql', query=query)}]")
    return lines


def _characters(size: int, bodies: list[str]) -> int:
    """About how many characters of these texts make `size` bytes. Hosts cap a reply in bytes, or in tokens."""
    sample = "".join(body[: size // len(bodies)] for body in bodies) or " "
    return size * len(sample) // len(sample.encode())


def _fitting(page: GetSessionResponse, budget: int, style: Style) -> list[MessageView]:
    """As many messages as fit when each is cut to the least, from the end at which the page is anchored."""
    direction = -1 if page.backwards else 1
    kept: list[MessageView] = []
    for view in page.messages[::direction]:
        size = len(brief(view, style))
        budget -= len(header(view, page.before_remaining, style)) + min(size, _LEAST_SHOWN) + 4
        budget -= len(_cut_note(page.session, view, size, style)) if size > _LEAST_SHOWN else 0
        if budget < 0 and kept:
            break
        kept.append(view)
    return kept[::direction]


def _entries(
    session: SessionSummary, views: Sequence[MessageView], labels: Sequence[object], budget: int, style: Style
) -> list[str]:
    """Short messages stay whole, and the long ones share what is left of the budget."""
    headers = [header(view, label, style) for view, label in zip(views, labels, strict=True)]
    bodies = [brief(view, style) for view in views]
    notes = [len(_cut_note(session, view, len(body), style)) for view, body in zip(views, bodies, strict=True)]
    share = fair_share([len(body) for body in bodies], budget - sum(map(len, headers)) - 3 * len(views))
    lines = []
    for view, head, body, note in zip(views, headers, bodies, notes, strict=True):
        kept = max(share - note, _LEAST_SHOWN)
        if len(body) <= kept + note:
            lines += [head, body]
        else:
            lines += [head, f"{body[:kept]}…", style.faint(_cut_note(session, view, len(body) - kept, style))]
    return lines


def _cut_note(session: SessionSummary, view: MessageView, missing: int, style: Style) -> str:
    return f"[{missing:,} more characters: {style.command('get_message', id=view.id, session_id=session.id)}]"


def _footer(page: GetSessionResponse, views: list[MessageView], before: int, after: int, style: Style) -> list[str]:
    def command(**arguments: object) -> str:
        settings = {"limit": (page.limit, DEFAULT_PAGE), "show": (page.show, "activity")}
        changed = {name: value for name, (value, default) in settings.items() if value != default}
        return style.command("get_session", id=page.session.id, **changed | arguments)

    total = before + len(views) + after
    span = (
        f"Messages {before + 1:,}-{before + len(views):,} of {total:,}" if views else f"No messages here, of {total:,}"
    )
    lines = [f"{span}; {before:,} earlier, {after:,} later." if before or after else f"{span}."]
    if before:
        lines.append(f"Earlier: {command(before_message_id=views[0].id) if views else command(from_='end')}")
    if after:
        lines.append(f"Later: {command(after_message_id=views[-1].id) if views else command()}")
    if after > page.limit:
        lines.append(f"How it ended: {command(from_='end')}")
        lines.append(f"All of it in brief: {style.command('get_session', id=page.session.id, show='outline')}")
    if page.hidden:
        hidden = f"{counted(page.hidden, 'other message')} not shown ({_HIDDEN[page.show]}, superseded)"
        lines.append(style.faint(f"{hidden}: {command(show='all')}"))
    if any(summary.preview for view in views for summary in view.parts_summary or ()):
        whole = style.command("get_message", id="MESSAGE_ID", session_id=page.session.id)
        lines.append(style.faint(f"A tool's whole input or output: {whole}"))
    return lines
