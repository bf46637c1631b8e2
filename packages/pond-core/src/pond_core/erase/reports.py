"""What erasing and redacting report."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from attrs import frozen

from pond_core.model.events import Problem
from pond_core.style import PLAIN, Style, counted

_MAX_LISTED = 20
_LEFTOVERS = "Also in these handoffs, briefs and damaged files:"


@frozen(kw_only=True)
class ErasedSession:
    session_id: str
    source_agent: str
    project: str | None
    title: str | None
    message_count: int

    def __str__(self) -> str:
        size = counted(self.message_count, "message")
        return f"{self.session_id}  {self.source_agent}  {size}  {(self.title or '')[:60]}"


@frozen(kw_only=True)
class EraseReport:
    """`continuations` stay, and may hold copies of what went. `rewritten` sessions shared an original with it.

    `client_files` are outside the archive and were not touched. `leftovers` are the handoffs, briefs and damaged files
    that went too, and `unreached` the places that may still hold a copy.
    """

    dry_run: bool
    erased: list[ErasedSession]
    continuations: list[ErasedSession]
    rewritten: list[str]
    client_files: list[str]
    leftovers: list[str]
    unreached: list[Problem]
    warnings: list[str]

    def render(self, style: Style = PLAIN) -> str:
        verb = "Would erase" if self.dry_run else "Erased"
        sections: dict[str, Sequence[object]] = {
            style.strong(f"{verb} {counted(len(self.erased), 'session')}:"): self.erased,
            _LEFTOVERS: self.leftovers,
            "These stay, and may hold copies (--include-continuations takes them too):": self.continuations,
            "These share an original with them, whose erased records become blank lines:": self.rewritten,
            "The clients' own files remain, though sync will not take these sessions again:": self.client_files,
        }
        lines = [line for heading, items in sections.items() if items for line in (heading, *_listed(items))]
        return "\n".join([*(lines or ["No session matches."]), *_cautions(self.warnings, self.unreached, style)])


@frozen
class TombstoneView:
    session_id: str
    erased_at: datetime


@frozen(kw_only=True)
class TombstoneList:
    tombstones: list[TombstoneView]
    lifted: bool = False

    def render(self, style: Style = PLAIN) -> str:
        lines = [f"{style.time(row.erased_at)}  {row.session_id}" for row in self.tombstones]
        if self.lifted:
            lines.append(f"Lifted. To archive them again, if their files still exist: {style.command('sync')}")
        return "\n".join(lines) or "No session has been erased."


@frozen(kw_only=True)
class SecretFinding:
    """One value, wherever it occurs. `id` names it to `redact` without showing it."""

    id: str
    rule: str
    masked: str
    session_ids: list[str]


@frozen
class SecretsReport:
    findings: list[SecretFinding]

    def render(self, style: Style = PLAIN) -> str:
        if not self.findings:
            return "No likely credentials were found."
        by_session: dict[str, list[SecretFinding]] = defaultdict(list)
        for finding in self.findings:
            for session in finding.session_ids or ["(no session)"]:
                by_session[session].append(finding)
        width = max(len(finding.rule) for finding in self.findings)
        lines = []
        for session, findings in by_session.items():
            lines += [style.strong(session), *(f"  {f.id}  {f.rule:{width}}  {f.masked}" for f in findings)]
        summary = f"{counted(len(self.findings), 'likely credential')} in {counted(len(by_session), 'session')}."
        command = style.command("redact", finding=self.findings[0].id)
        return "\n".join([*lines, "", f"{summary} Revoke any that is real, then: {command} (or --all)"])


@frozen(kw_only=True)
class RedactedValue:
    """What becomes of one value. `id` and `masked` are as in a finding, and `examples` show places as they will read.

    Unless it goes `everywhere`, it goes where it stands as a credential. `spared` counts the places where it stays.
    """

    id: str
    masked: str
    everywhere: bool
    occurrences: int
    spared: int
    examples: list[str]

    def lines(self) -> Iterator[str]:
        where = "everywhere" if self.everywhere else "where it stands as a credential"
        yield f"{self.id}  {self.masked}  {counted(self.occurrences, 'occurrence')}, {where}"
        yield from (f"    {example}" for example in self.examples)
        if self.spared:
            yield f"    It stays as ordinary text in {counted(self.spared, 'place')}; --everywhere takes those too."


@frozen(kw_only=True)
class RedactReport:
    """`leftovers` are the handoffs, briefs and damaged files that were blanked or removed.

    `unreached` names the places that may still hold a value.
    """

    dry_run: bool
    values: int
    occurrences: int
    session_ids: list[str]
    changes: list[RedactedValue]
    leftovers: list[str]
    unreached: list[Problem]
    warnings: list[str]

    def render(self, style: Style = PLAIN) -> str:
        verb = "Would redact" if self.dry_run else "Redacted"
        found = f"{counted(self.occurrences, 'occurrence')} in {counted(len(self.session_ids), 'session')}"
        lines = [style.strong(f"{verb} {counted(self.values, 'value')}: {found}."), *_listed(self.session_ids)]
        lines += (line for change in self.changes for line in change.lines())
        if self.leftovers:
            lines += (_LEFTOVERS, *_listed(self.leftovers))
        if self.values:
            lines.append("Later syncs blank them too. The clients' own files still hold them.")
        return "\n".join([*lines, *_cautions(self.warnings, self.unreached, style)])


def _cautions(warnings: Sequence[str], unreached: Sequence[Problem], style: Style) -> Iterator[str]:
    yield from (f"{style.warning('Warning:')} {warning}" for warning in warnings)
    if unreached:
        yield style.warning("Not reached, and may still hold a copy. See to these, and run the command again:")
        yield from (f"  {problem.path}: {problem.reason}" for problem in unreached)


def _listed(items: Sequence[object]) -> Iterator[str]:
    yield from (f"  {item}" for item in items[:_MAX_LISTED])
    if len(items) > _MAX_LISTED:
        yield f"  and {len(items) - _MAX_LISTED:,} more; --format json lists them all"
