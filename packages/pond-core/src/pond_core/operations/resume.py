"""What `Archive.resume` is asked, and what it answers."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from attrs import Factory, field, frozen

from pond_common import shells
from pond_core.context import Progress
from pond_core.model.turns import OmissionKind
from pond_core.operations.filters import Filters
from pond_core.operations.notebook import Shown
from pond_core.operations.requests import LongRequest, Request, between
from pond_core.operations.style import PLAIN, Style, counted, one_line, shortlist

DEFAULT_MAX_TOKENS = 120_000

OMISSIONS: dict[OmissionKind, tuple[str, str]] = {
    "before_compaction": ("record", "from before the last compaction, whose summary stands in (see --max-tokens)"),
    "oldest_turns": ("early turn", "that would not fit (see --max-tokens)"),
    "shortened": ("passage", "from the middle of long tool calls, results or texts (see --max-tokens)"),
    "abandoned": ("message", "that the session had rewound, replaced or set aside"),
    "subagents": ("subagent session", "(what was reported back is kept)"),
    "files": ("file", "that cannot be sent on"),
    "missing_results": ("tool result", "that the client never recorded (a note stands in)"),
    "results_without_call": ("tool result", "without a call"),
    "reasoning": ("block", "of reasoning"),
    "summaries": ("record", "of compaction"),
    "injected_text": ("block", "of text that the old client injected"),
    "harness_records": ("record", "of the old client's bookkeeping"),
}
_SHOWN_FILES = 8


@frozen(kw_only=True)
class _Restoring(Filters):
    """What restoring one session and restoring many share.

    :param moved: The present path of each folder that has moved, by its old one, besides `[projects.moved]`.
    :param sync: Archive first what this machine's clients have added.
    :param progress: Called with the name of a stage, how much of it is done, and its total.
    """

    moved: dict[str, str] | None = None
    sync: bool = True
    progress: Progress | None = None


@frozen
class ResumeRequest(_Restoring, Request["ResumeResponse"]):
    """Restore a session into its own client or another. The filters narrow the choice by title or by `last`.

    :param id: A session's id, a unique prefix of it, or words of its title.
    :param to: The client to continue in, by default the session's own.
    :param out_dir: Write below this root, by default the client's real one.
    :param cwd: Move the session to this project folder.
    :param exact: Change no archived byte, even if the client needs that to resume, and do not sync.
    :param max_tokens: About how much history another client is given.
    :param last: Take this repository's latest session, in place of an id.
    :param revision: Write this revision of the session's file, as `pond revisions` numbers them, instead of the latest
        good one.
    """

    id: str | None = None
    to: str | None = None
    out_dir: str | Path | None = None
    cwd: str | Path | None = None
    exact: bool = False
    max_tokens: int = DEFAULT_MAX_TOKENS
    last: bool = field(default=False, kw_only=True)
    revision: int | None = field(default=None, kw_only=True, validator=between(1))


@frozen(kw_only=True)
class ResumeAllRequest(_Restoring, Request["ResumeAllResponse"]):
    """Restore every session that the filters leave, as on a new machine. One that fails stops no other.

    :param to: The client to continue in, by default each session's own.
    :param out_dir: Write below this folder, in one for each client, instead of the clients' real ones.
    :param exact: Change no archived byte, even if a client needs that to resume, and do not sync.
    :param max_tokens: About how much history another client is given.
    """

    to: str | None = None
    out_dir: str | Path | None = None
    exact: bool = False
    max_tokens: int = DEFAULT_MAX_TOKENS


@frozen
class CatchUpRequest(LongRequest["CatchUpResponse"]):
    """Find a session by its id or title, and archive what its client has added since the last sync.

    :param id: A session's id, a unique prefix of it, or words of its title. Without it, sync the clients that this
        store is for.
    :param sync: Archive first what its client has added.
    """

    id: str | None = None
    sync: bool = field(default=True, kw_only=True)


@frozen
class CatchUpResponse:
    """`warnings` say why the latest turns may be missing all the same."""

    session_id: str | None
    warnings: list[str]


@frozen
class Omission:
    """How many things of one kind a foreign restore left out."""

    kind: OmissionKind
    count: int

    def __str__(self) -> str:
        noun, rest = OMISSIONS[self.kind]
        return f"{counted(self.count, noun)} {rest}"


@frozen(kw_only=True)
class RestoredSession:
    """One session as its new client has it.

    `files` are all of its files, and `existing` those among them that were already there and were left alone.
    `forwarded` are those that were there in an earlier state, and were brought forward.
    `changes` says how the written ones differ from the archived bytes; `redacted`, that those differ from the client's.
    A subagent, and a session of a client that Pond only reads, has no `resume_command`. It is spelled for a POSIX
    shell, and the response's text has it in the spelling of the user's own.
    """

    session_id: str
    source_agent: str
    actual_fidelity: Literal["native", "foreign"]
    restored_id: str
    resume_command: str | None
    files: tuple[str, ...]
    existing: tuple[str, ...] = ()
    forwarded: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()
    omitted: tuple[Omission, ...] = ()
    redacted: bool = False


@frozen(kw_only=True)
class ResumeResponse(Shown):
    """The session that was asked for comes first. `notes` are things to know before running its command.

    If it `went_apart` on two machines, the line that went on last comes first, and the notes tell of the other.
    """

    adapter: str
    out_dir: str
    sessions: tuple[RestoredSession, ...]
    notes: tuple[str, ...] = ()
    title: str | None = None
    went_apart: bool = False

    @property
    def wrote(self) -> bool:
        """False if every file was there already."""
        return any(one.existing != one.files for one in self.sessions)

    def render(self, style: Style = PLAIN) -> str:
        """What was written, what differs from the archive and, on the last line, the command to run."""
        return "\n".join(self._lines(style))

    def _lines(self, style: Style) -> Iterator[str]:
        first = self.sessions[0]
        yield style.strong(self._headline())
        if self.title:
            yield f"  {one_line(self.title, style.width and style.width - 2)}"
        files = [path + _state(session, path) for session in self.sessions for path in session.files]
        yield from (style.faint(f"  {path}") for path in files[:_SHOWN_FILES])
        if len(files) > _SHOWN_FILES:
            yield style.faint(f"  and {len(files) - _SHOWN_FILES} more (--format json lists them)")
        changes = dict.fromkeys(change for session in self.sessions for change in session.changes)
        for heading, items in (("Changed from the archived bytes:", changes), ("Left out:", first.omitted)):
            yield from [heading, *(f"  {item}" for item in items)] if items else ()
        yield from (style.warning(f"Note: {note}") for note in self.notes)
        if first.resume_command:
            yield f"\nResume it with:\n  {style.strong(shells.respelled(first.resume_command))}"

    def _headline(self) -> str:
        first, others = self.sessions[0], len(self.sessions) - 1
        done = "Restored" if self.wrote else "Already restored"
        related = f" and {counted(others, 'related session')}" if others else ""
        renamed = f" as {first.restored_id}" if first.restored_id != first.session_id else ""
        redacted = ", redacted" if any(session.redacted for session in self.sessions) else ""
        return f"{done} {first.session_id}{related} to {self.adapter}{renamed} ({first.actual_fidelity}{redacted})"


@frozen
class Unrestored:
    """A session that could not be restored, and why."""

    session_id: str
    reason: str


@frozen(kw_only=True)
class ResumeAllResponse(Shown):
    """`read_only` counts, by client, the sessions that were passed over because Pond cannot resume any in it.

    `imports` are the commands by which clients that keep a database take in what was written for them.
    """

    restored: list[ResumeResponse] = Factory(list)
    failed: list[Unrestored] = Factory(list)
    read_only: dict[str, int] = Factory(dict)
    imports: list[str] = Factory(list)
    warnings: list[str] = Factory(list)

    def render(self, style: Style = PLAIN) -> str:
        # A session may come both by itself and with a relative. A subagent is part of its parent.
        states: dict[tuple[str, str, str], list[RestoredSession]] = {}
        for each in self.restored:
            for one in (one for one in each.sessions if one.resume_command or one is each.sessions[0]):
                states.setdefault((each.adapter, each.out_dir, one.restored_id), []).append(one)
        written = [found for found in states.values() if any(one.existing != one.files for one in found)]
        forwarded = sum(any(one.forwarded for one in found) for found in written)
        counts = {
            "brought forward": forwarded,
            "already there": len(states) - len(written),
            "failed": len(self.failed),
        }
        others = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
        lines = [style.strong(f"Restored {counted(len(written) - forwarded, 'session')}{others}.")]
        roots = Counter((client, root) for client, root, _ in states)
        lines += (style.faint(f"  {client}: {count:,} in {root}") for (client, root), count in roots.items())
        lines += (
            style.warning(f"Passed over {counted(count, 'session')} of {client}, which Pond only reads; see --to.")
            for client, count in self.read_only.items()
        )
        notes = Counter(note for each in self.restored for note in each.notes)
        if notes:
            lines += [
                "Notes:",
                *map(
                    style.warning,
                    shortlist([f"{note} ({count:,} sessions)" if count > 1 else note for note, count in notes.items()]),
                ),
            ]
        if self.failed:
            lines += [
                "Failed:",
                *map(style.warning, shortlist([f"{each.session_id}: {each.reason}" for each in self.failed])),
            ]
        if steps := [f"  {shells.respelled(step)}" for step in self.imports]:
            lines += ["Clients that keep a database have them once you run:", *steps]
        return "\n".join([*lines, *map(style.warning, self.warnings)])


def _state(session: RestoredSession, path: str) -> str:
    return " (already there)" if path in session.existing else " (brought forward)" * (path in session.forwarded)
