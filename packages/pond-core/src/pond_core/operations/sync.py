"""The operations that write sessions into the archive."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import ClassVar, Literal

from attrs import Factory, define, field, frozen

from pond_core.adapters.protocol import Skipped
from pond_core.model.events import Problem
from pond_core.model.json import OMIT_NONE
from pond_core.model.parts import Json
from pond_core.operations.drift import ClientDrift, drift_lines
from pond_core.operations.notebook import Shown
from pond_core.operations.requests import LongRequest, OpenRequest, choice
from pond_core.operations.style import MAX_LISTED, PLAIN, Style, counted, shortlist

WITHHELD = {
    "stray": "belongs to a session that neither its client nor the archive has",
    "early": "the history of prompts has it first, and its transcript may follow in a moment",
    "repeated": "lines of the history of prompts that repeat archived prompts",
    "untraced": "lines of the history of prompts that name no session, and may be an erased one's",
    "erased": "the session was erased",
    "excluded": "the project is excluded by the configuration",
    "mixed": "part of its work was done in a project that is excluded by the configuration",
    "waiting": "its project is not known yet, and may be an excluded one",
}


@frozen
class SyncRequest(LongRequest["SyncReport"]):
    """Archive what is new in the clients' folders.

    :param adapter: Only this client's, instead of those of every enabled adapter.
    :param path: Read this client root, folder or file instead of the usual roots.
    :param dry_run: Say what would be archived, and write nothing.
    :param verify: Compare every byte with the archive, even of files that look unchanged.
    :param include_unknown: Archive the sessions that wait because their project is unknown, and may be excluded.
    :param embed: Embed what is new, if embeddings are on.
    """

    adapter: str | None = None
    path: str | Path | None = field(default=None, kw_only=True)
    dry_run: bool = field(default=False, kw_only=True)
    verify: bool = field(default=False, kw_only=True)
    include_unknown: bool = field(default=False, kw_only=True)
    embed: bool = field(default=True, kw_only=True)


@frozen
class RebuildRequest(LongRequest["RebuildReport"]):
    """Parse the archived originals again. Ids stay as they are.

    :param adapter: Only this client's originals.
    :param ray: Parse on the Ray cluster at this address.
    """

    adapter: str | None = None
    ray: str | None = field(default=None, kw_only=True)


@frozen(kw_only=True)
class OptimizeRequest(LongRequest["OptimizeReport"]):
    """Compact the tables, update every index, drop old versions and embed. Sync does all this as it is needed.

    :param only: Do just this step.
    :param ray: Embed on the Ray cluster at this address.
    """

    only: Literal["index", "embed"] | None = field(default=None, validator=choice)
    ray: str | None = None


@frozen
class IngestRequest(OpenRequest["IngestReport"]):
    """Add canonical events. A bad event is refused alone, and one that is already stored changes nothing.

    :param events: Each is a `Session`, a `Message` with its parts or a `Transcript`; or
        `{"kind": "session" | "message" | "part", "data": {…}}`, also as JSON bytes.
    """

    events: Iterable[Json]
    single_use: ClassVar = True  # the events may be a stream, so a failed run is not repeated


@define(kw_only=True)
class SyncReport(Shown):
    """Each source found is counted once: in `archived`, `unchanged`, `skipped` or `failed`.

    `problems` lists the failures, and damaged records, whose bytes are archived all the same. `waiting` names the
    skipped sources whose project must be known before they can be archived. `drift` tells what is archived of this
    machine's clients, now or earlier, but not understood. `reparsed` counts the archived sources that were parsed
    again, as after an adapter's upgrade.
    """

    sessions_added: int = 0
    sessions_updated: int = 0
    messages_added: int = 0
    archived: int = 0
    unchanged: int = 0
    failed: int = 0
    reparsed: int = 0
    embedded: int = 0
    skipped: list[Skipped] = Factory(list)
    waiting: list[str] = Factory(list)
    problems: list[Problem] = Factory(list)
    drift: list[ClientDrift] = Factory(list)
    warnings: list[str] = Factory(list)
    dry_run: bool = False

    def render(self, style: Style = PLAIN) -> str:
        changes = (
            f"{counted(self.sessions_added, 'new session')}, {self.sessions_updated:,} updated, "
            f"{counted(self.messages_added, 'new message')}"
        )
        if not (self.sessions_added or self.sessions_updated or self.messages_added):
            changes = f"{counted(self.archived, 'changed file')}, with no new message"
        if self.sessions_added or self.sessions_updated or self.archived:
            headline = f"Would archive {changes}." if self.dry_run else f"Archived {changes}."
        else:
            complete = self.unchanged and not (self.failed or self.waiting or self.reparsed)
            headline = "Up to date." if complete else "Nothing new was archived."
        counts = {
            "read": self.archived,
            "unchanged": self.unchanged,
            "skipped": len(self.skipped),
            "failed": self.failed,
        }
        if self.reparsed:
            headline = f"Parsed {counted(self.reparsed, 'archived source')} again with the current adapters. {headline}"
        lines = [style.strong(headline)]
        if any(counts.values()):
            lines.append(style.faint("Sources: " + ", ".join(f"{n:,} {what}" for what, n in counts.items() if n) + "."))
        reasons = Counter(skipped.reason for skipped in self.skipped)
        lines += [style.faint(f"  skipped {count:,}: {reason}") for reason, count in reasons.most_common(MAX_LISTED)]
        if self.waiting:
            lines.append(style.warning("Waiting for a project to be recorded, and lost if the client deletes them:"))
            lines += shortlist(self.waiting)
            lines.append("If none is an excluded project's, archive them with `pond sync --include-unknown`.")
        if self.embedded:
            lines.append(f"Embedded {counted(self.embedded, 'text')}.")
        lines += (*_listed(self.problems, style), *drift_lines(self.drift, style))
        lines += [f"{style.warning('Warning:')} {warning}" for warning in self.warnings]
        if self.sessions_added and not self.dry_run:
            lines.append(f"Next: {style.command('sessions')}, or {style.command('search', query='some words')}")
        return "\n".join(lines)


@frozen(kw_only=True)
class RebuildReport:
    """`failed` counts the sources that could not be parsed again; their rows are as they were."""

    sources: int
    sessions: int
    messages: int
    failed: int
    problems: list[Problem]

    def render(self, style: Style = PLAIN) -> str:
        rebuilt = f"{counted(self.sessions, 'session')} and {counted(self.messages, 'message')}"
        return "\n".join(
            [style.strong(f"Rebuilt {rebuilt} from {counted(self.sources, 'source')}."), *_listed(self.problems, style)]
        )


@frozen(kw_only=True)
class OptimizeReport:
    fragments_merged: int = 0
    rows_indexed: int = 0
    bytes_freed: int = 0
    embedded: int = 0

    def render(self, style: Style = PLAIN) -> str:
        done = {
            f"merged {counted(self.fragments_merged, 'fragment')}": self.fragments_merged,
            f"indexed {counted(self.rows_indexed, 'row')}": self.rows_indexed,
            f"freed {self.bytes_freed / 1e6:,.1f} MB": self.bytes_freed,
            f"embedded {counted(self.embedded, 'text')}": self.embedded,
        }
        summary = ", ".join(what for what, amount in done.items() if amount) or "nothing to do"
        return f"{summary[0].upper()}{summary[1:]}."


@frozen
class EventError:
    """An error as every other is spelled, with the validator's `reason`."""

    reason: str
    message: str
    code: str = "validation_failed"
    details: dict[str, str] = Factory(dict)


@define(kw_only=True)
class EventResult:
    """`pk` is a session's id, or the ids that lead to a message or a part."""

    index: int
    kind: str | None = None
    pk: str | list[str] | None = None
    status: Literal["inserted", "matched", "error"] = "inserted"
    error: EventError | None = field(default=None, metadata=OMIT_NONE)


@frozen(kw_only=True)
class IngestReport(Shown):
    """`relabeled_sessions` came with another project or source agent than the stored one, which was kept."""

    accepted: int
    rejected: int
    relabeled_sessions: int
    results: list[EventResult]

    def render(self, style: Style = PLAIN) -> str:
        statuses = Counter(result.status for result in self.results)
        headline = f"{counted(statuses['inserted'], 'event')} added, {statuses['matched']:,} already stored"
        refused = [Problem(r.error.message, path=f"event {r.index + 1}") for r in self.results if r.error]
        return "\n".join([style.strong(f"{headline}, {self.rejected:,} refused."), *_listed(refused, style)])


def _listed(problems: Sequence[Problem], style: Style) -> Iterator[str]:
    if problems:
        yield style.warning(f"{counted(len(problems), 'problem')}:")
    yield from shortlist([f"{p.path}{f':{p.line}' if p.line else ''}: {p.reason}" for p in problems])
