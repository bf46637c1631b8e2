"""The resume brief: a handoff as text for the next agent, within a fixed budget."""

import posixpath
import re
import shlex
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from pond_baton.excerpts import both_ends, one_line, opening
from pond_baton.reading.prose import is_firm
from pond_baton.reading.sections import ANSWERED
from pond_baton.record import Handoff, Json, field, items
from pond_baton.redaction import redacted
from pond_common.controls import spelled_out
from pond_common.marks import HANDOFF, HANDOFF_END, defused

BUDGET = 4800
"""Characters, tags included: about 1,200 tokens."""

_OBJECTIVE, _LATEST, _STATE = "Objective", "Latest request", "Current state"
_RULES, _FILES, _NEXT = "Non-negotiable constraints", "Key artifacts", "First next action"
_FIRM_RULES = -1
_PLAIN_PATHS = 1500
# Who gets room, in order, and up to how many characters (passages) or entries (lists).
_CLAIMS = (
    (_NEXT, 300),
    (_OBJECTIVE, 300),
    (_LATEST, 400),
    (_RULES, _FIRM_RULES),
    (_OBJECTIVE, 500),
    (_LATEST, 700),
    (_RULES, 8),
    (_STATE, 300),
    (_FILES, 12),
    ("Further open items", 4),
    ("Do not retry", 3),
    ("Decisions", 3),
    ("Evidence", 2),
    ("Failed attempts", 2),
    ("Earlier requests", 2),
    (_FILES, 40),
    ("Definition of done", 4),
    (_STATE, 700),
    (_LATEST, 1200),
    (_OBJECTIVE, 800),
    ("Further open items", 6),
    ("In progress", 8),
    ("Do not retry", 8),
    ("Decisions", 10),
    ("Risks", 6),
    (_RULES, 100),
    ("Discoveries", 2),
    ("Completed", 4),
    ("Evidence", 5),
    ("Earlier requests", 6),
    (_FILES, 200),
    ("Failed attempts", 6),
    (_NEXT, 600),
    (_LATEST, 4000),
    (_STATE, 1500),
    (_OBJECTIVE, 4000),
    ("Definition of done", 8),
    ("Completed", 8),
    ("Discoveries", 8),
    ("Evidence", 8),
    ("Earlier requests", 10),
    (_STATE, 3000),
)


@dataclass(frozen=True)
class _Section:
    """`show(n)` gives the body at a size of `n`, which goes up to `size`."""

    size: int
    show: Callable[[int], str]
    smallest: int = 1

    def body(self, size: int) -> str:
        return _inert(self.show(size))

    def largest(self, least: int, most: int, room: int) -> int | None:
        """The largest size in a range at which the body fits."""
        sizes = range(max(least, min(self.smallest, self.size)), min(most, self.size, BUDGET) + 1)
        if sizes and len(self.body(sizes[-1])) <= room:
            return sizes[-1]
        fitting = bisect_right(sizes, room, key=lambda size: len(self.body(size)))
        return sizes[fitting - 1] if fitting else None


_Rank: TypeAlias = Callable[[int], int | tuple[int, ...]]


def render(handoff: Handoff) -> str:
    """The brief of a well-formed handoff, in at most `BUDGET` characters."""
    handoff = redacted(handoff)
    sections = _sections(handoff)
    head, foot = _inert(_head(handoff)), _inert(_foot(handoff))
    bodies = dict.fromkeys(sections, "")
    sizes = dict.fromkeys(sections, 0)

    def text() -> str:
        shown = (f"## {title}\n{body}" for title, body in bodies.items() if body)
        return "\n".join((HANDOFF, "\n\n".join([head, *shown, foot]), HANDOFF_END))

    for title, claim in _CLAIMS:
        section = sections[title]
        wanted = sum(map(is_firm, items(handoff, "work.constraints"))) if claim == _FIRM_RULES else claim
        room = BUDGET - len(text()) + (len(bodies[title]) or -len(f"## {title}\n\n\n"))
        if size := section.largest(sizes[title] + 1, wanted, room):
            sizes[title], bodies[title] = size, section.body(size)
    return text()


def salvage(brief: str) -> tuple[str | None, str | None, list[str]]:
    """The handoff id, objective and constraints in a brief's text, for when its record is not at hand."""
    named = re.search(r"\b[Hh]andoff ([0-9a-f]{8}-[0-9a-f-]{27})", brief)
    bodies = dict(re.findall(r"^## (.+)\n((?:.+\n?)+)", brief, re.M))
    rules = re.findall(r"^- (.+)", bodies.get(_RULES, ""), re.M)
    return named[1] if named else None, bodies.get(_OBJECTIVE, "").strip() or None, rules


def _inert(text: str) -> str:
    return defused(spelled_out(text))


def _head(handoff: Handoff) -> str:
    title = opening(handoff["work"]["title"], 80)
    facts = f"{handoff['status']}, {handoff['created_at'][:19]}Z"
    return f"# {title}\nHandoff {handoff['id']} ({facts}), quoted from the conversation."


def _foot(handoff: Handoff) -> str:
    freshness = field(handoff, "validation.freshness")
    status = field(freshness, "status") or "unknown"
    reasons = opening("; ".join(map(str, items(freshness, "reasons"))), 240)
    commit = field(handoff, "project.repository.head")
    written = [artifact for artifact in items(handoff, "artifacts") if artifact["role"] != "read"]
    if reasons:
        state = f"{status}: {reasons}. Read what changed before relying on this."
    elif written and all(artifact.get("missing") for artifact in written):
        state = "The changed files were not on disk at capture, so none was checked."
    else:
        dirty = " with uncommitted changes" * bool(field(handoff, "project.repository.dirty"))
        state = f"{status}{f' at {commit[:10]}{dirty}' if commit else ''}. Read a file again before editing it."
    kept_in = field(handoff, "project.kept_in")
    show = ["baton", "show", handoff["id"][-8:], *(["--root", str(kept_in)[:200]] if kept_in else [])]
    lines = ["## Verify freshness", opening(state, 320), f"The whole record: `{shlex.join(show)}`."]
    if session := field(handoff, "archive.session_id"):
        lines.append(
            f"Pond has every earlier message: `pond get-session {shlex.quote(session[:200])} --from end`,"
            " or the pond_search and pond_get_session tools with that session id."
        )
    return "\n".join(lines)


def _sections(handoff: Handoff) -> dict[str, _Section]:
    work, summary = handoff["work"], handoff["summary"]
    latest = work.get("latest_request") or ""
    if latest and work.get("replying_to"):
        latest += f" (in reply to: {work['replying_to']})"
    open_items = items(handoff, "open_items")
    first = next((item for item in open_items if item.get("suggested_action")), None)
    action = first["suggested_action"] if first else "No open task was found. Go on with the user's next message."
    further = [item["description"] for item in open_items if item is not first and _is_listed(item)]
    rules, attempts = items(work, "constraints"), items(handoff, "failed_attempts")
    return {
        _OBJECTIVE: _passage(work["objective"]),
        "Earlier requests": _newest([both_ends(text, 200) for text in items(work, "earlier_requests")]),
        _LATEST: _passage("" if latest == work["objective"] else latest),
        _STATE: _passage(summary["current_state"]),
        "Completed": _newest([text for text in items(summary, "completed") if not text.startswith(ANSWERED)]),
        "In progress": _newest([text for text in items(summary, "in_progress") if text not in (action, *further)]),
        "Discoveries": _newest(items(summary, "discoveries")),
        # Rules from the start of the work and the newest ones matter most, so those in between go first.
        _RULES: _bullets(rules, lambda at: (not is_firm(rules[at]), min(at, len(rules) - at))),
        "Definition of done": _bullets(items(work, "definition_of_done"), lambda at: at),
        "Decisions": _recorded_first(items(handoff, "decisions"), "decision", "rationale"),
        "Do not retry": _recorded_first([it for it in attempts if it.get("avoid_repeating")], "approach", "reason"),
        "Failed attempts": _recorded_first(
            [it for it in attempts if not it.get("avoid_repeating")], "approach", "reason"
        ),
        _FILES: _files(handoff),
        "Evidence": _evidence(handoff),
        "Risks": _recorded_first(items(handoff, "risks"), "description", "mitigation"),
        _NEXT: _passage(action if first or not open_items else ""),
        "Further open items": _bullets(further, lambda at: at),
    }


def _is_listed(item: Json) -> bool:
    """Whether an open item is a task of its own, and not the turn that other sections already show."""
    return bool(item.get("todo") or item.get("recorded") or "source" not in item)


def _passage(text: str) -> _Section:
    text = one_line(text).lstrip("# ")
    return _Section(len(text), lambda size: both_ends(text, size), smallest=80)


def _bullets(lines: Sequence[str], rank: _Rank, *, count_rest: bool = True) -> _Section:
    """A list that keeps its order, and drops its entries from the highest rank down."""
    order = sorted(range(len(lines)), key=rank)

    def show(size: int) -> str:
        rest = [f"(and {len(lines) - size} more)"] * (count_rest and size < len(lines))
        return "\n".join([*(f"- {opening(lines[at], 400)}" for at in sorted(order[:size])), *rest])

    return _Section(len(lines), show)


def _newest(lines: Sequence[str]) -> _Section:
    return _bullets(lines, lambda at: -at, count_rest=False)


def _line(item: Json, subject: str, detail: str) -> str:
    text = opening(item[subject], 110 if item.get("evidence_ids") or item.get("ref") else 260)
    return f"{text} → {opening(item[detail], 140)}" if item.get(detail) else text


def _recorded_first(entries: Sequence[Json], subject: str, detail: str) -> _Section:
    lines = [_line(entry, subject, detail) for entry in entries]
    return _bullets(lines, lambda at: (not entries[at].get("recorded"), -at), count_rest=False)


def _evidence(handoff: Handoff) -> _Section:
    """Results that no failed attempt repeats. Lookups are shown only where there is nothing else."""
    repeated = {ref for attempt in items(handoff, "failed_attempts") for ref in items(attempt, "evidence_ids")}
    entries = [item for item in items(handoff, "evidence") if item["id"] not in repeated or item.get("recorded")]
    entries = [item for item in entries if not item.get("lookup")] or entries[-3:]
    newest_of_type = set({item["type"]: at for at, item in enumerate(entries)}.values())

    def rank(at: int) -> tuple[int, ...]:
        plain = entries[at]["type"] == "command"
        return (
            not entries[at].get("recorded"),
            plain or at not in newest_of_type,
            plain and at not in newest_of_type,
            -at,
        )

    return _bullets([_line(item, "claim", "result") for item in entries], rank, count_rest=False)


def _files(handoff: Handoff) -> _Section:
    """The changed files, newest first. Those that were only read are shown where nothing was changed."""
    listed = items(handoff, "outside_files") + items(handoff, "artifacts")
    files = [item for item in reversed(listed) if item["role"] != "read"] or listed[::-1]

    def show(size: int) -> str:
        groups: dict[str, list[str]] = {}
        for item in files[:size]:
            groups.setdefault("deleted" if item.get("description") == "deleted" else item["role"], []).append(
                item["path"]
            )
        rest = [f"(and {len(files) - size} more)"] * (size < len(files))
        return "\n".join([*(f"- {role}: {_paths(paths)}" for role, paths in groups.items()), *rest])

    return _Section(len(files), show)


def _paths(paths: Sequence[str]) -> str:
    """Paths in full while that is short, and else with each folder named once, as a shell would expand them."""
    plain = one_line(", ".join(paths))
    if len(plain) <= _PLAIN_PATHS:
        return plain
    folders: dict[str, list[str]] = {}
    for path in paths:
        folders.setdefault(posixpath.dirname(path), []).append(posixpath.basename(path))
    joined = (
        posixpath.join(folder, "{" + ",".join(names) + "}" if len(names) > 1 else names[0])
        for folder, names in folders.items()
    )
    return one_line(", ".join(joined))
