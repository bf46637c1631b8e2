"""Archiving the sources that may have changed: find what is new, parse it in parallel, commit in batches, tidy up."""

import time
from collections.abc import Collection, Sequence
from contextlib import closing, suppress

from attrs import evolve

from pond_core.context import Context
from pond_core.errors import Conflict
from pond_core.isolation import dismiss, is_own
from pond_core.model.events import Problem
from pond_core.operations.sync import SyncReport, SyncRequest
from pond_core.parsing.jobs import Chunk, ClientBytes, Job, Outcome, Piece
from pond_core.parsing.workers import local_runner
from pond_core.reading.drift import client_drift
from pond_core.store.heads import STALE
from pond_core.store.schema import SOURCES
from pond_core.store.tombstones import load_tombstones
from pond_core.store.upkeep import keep_up
from pond_core.sync.changes import find_changes, tasks
from pond_core.sync.discovery import Found, source_state
from pond_core.sync.idle import SyncCache, store_mark
from pond_core.sync.maintenance import is_rebuild_unfinished, rebuild_outdated
from pond_core.sync.prompt_logs import EARLY, is_orphaned_log, judge_prompt_logs
from pond_core.sync.strays import stray_verdicts
from pond_core.sync.wrong_adapter import misfit
from pond_core.wire import to_json
from pond_core.writing.excluded_sources import Candidate, Screen
from pond_core.writing.exclusions import STRAY, WAITING, Exclusions, is_quiet
from pond_core.writing.fragments import note_completed_values
from pond_core.writing.inline_subagents import blank_erased_lines
from pond_core.writing.recovery import finish_pending, open_gate
from pond_core.writing.repositories import fill_repositories
from pond_core.writing.writer import Tally, Writer

_ATTEMPTS = 5
_LONG_BYTES = 24 * 2**20  # such a sync starts with the newest sessions, and commits the first of them at once


def archive_sources(
    context: Context,
    request: SyncRequest,
    pending: Sequence[Found],
    withheld: dict[Found, str],
    cache: SyncCache,
    report: SyncReport,
) -> SyncCache:
    """Bring the sources up to date, fill in the report, and return the cache as it then stands.

    `withheld` has the verdicts that the cache holds on other sources, and is brought up to date too.
    """
    tally = Tally()
    waiting = [found for found, verdict in withheld.items() if verdict == WAITING]
    concerned = [*pending, *waiting]
    if cache.mark is None and not request.dry_run:
        if load_tombstones(context.store).rows:
            tally.failures += finish_pending(context, request.progress).unreached
        rebuilt = rebuild_outdated(context, request.progress)
        tally.problems += rebuilt.failures
        report.reparsed = rebuilt.archived
        fill_repositories(context, open_gate(context).redactor(""))
    # Only once the transcripts are in can the archive tell which prompts it lacks.
    logs = [found for found in pending if is_orphaned_log(found.source)]
    _archive(context, request, [found for found in pending if not is_orphaned_log(found.source)], waiting, tally)
    if logs:
        _archive(context, request, logs, [], tally)
        strays = [found for found in pending if tally.withheld.get(found.fingerprint) == STRAY]
        if homed := [found for found in strays if found.source.sidecar_of in tally.sessions_added]:
            for found in homed:
                del tally.withheld[found.fingerprint]
            _archive(context, request, homed, [], tally)

    report.sessions_added, report.sessions_updated = len(tally.sessions_added), len(tally.sessions_updated)
    report.messages_added, report.archived = tally.messages_added, tally.archived
    report.unchanged += tally.unchanged
    report.failed += len(tally.failures)
    report.problems += (*tally.failures, *tally.problems)
    report.warnings += tally.warnings
    written = {head.fingerprint for head in tally.heads}
    for found in concerned:
        if found.fingerprint in tally.withheld:
            withheld[found] = tally.withheld[found.fingerprint]
        elif found.fingerprint in written:
            withheld.pop(found, None)
    report.drift = client_drift(context, context.config.sync.host, tally.heads if request.dry_run else ())
    if request.dry_run:
        return cache
    everywhere = cache.mark is None or (cache.cleanup_due or float("inf")) < time.time()
    upkeep = keep_up(
        context.store, context.config.maintenance.retention, everywhere=everywhere, progress=request.progress
    )
    due = cache.cleanup_due if (cache.cleanup_due or 0) > time.time() else None
    if upkeep.fragments_merged:
        due = time.time() + context.config.maintenance.retention.total_seconds()
    drift = [
        to_json(evolve(client, paths=[], failures=[evolve(each, paths=[]) for each in client.failures]))
        for client in report.drift
    ]
    cache = evolve(_fresh_cache(context, withheld, cache, due, len(tally.heads)), drift=drift)
    passing = {EARLY, STRAY} if tally.sessions_added else {EARLY}  # stray files may belong to the new sessions
    cache.sources = {state: verdict for state, verdict in cache.sources.items() if verdict not in passing}
    return cache


def _archive(
    context: Context, request: SyncRequest, pending: Sequence[Found], waiting: Sequence[Found], tally: Tally
) -> None:
    concerned = [*pending, *waiting]
    for _ in range(_ATTEMPTS):
        _attempt(context, request, pending, waiting, tally)
        contested = {head.fingerprint for head in tally.contested}
        pending, waiting = [found for found in concerned if found.fingerprint in contested], []
        tally.contested = []
        if not pending:
            return
    raise Conflict("other writers kept changing the same sources; what was read is archived, so sync again")


def _attempt(
    context: Context, request: SyncRequest, pending: Sequence[Found], waiting: Sequence[Found], tally: Tally
) -> None:
    gate = open_gate(context, dry_run=request.dry_run)
    changes = find_changes(context, pending, gate, verify=request.verify)
    # A session that is new, or has waited itself, may be the one that a subagent or a sidecar is waiting for.
    if waiting and any(not job.head.sessions or job.head.withheld == WAITING for job in changes.jobs):
        pending = [*pending, *waiting]
        changes = find_changes(context, pending, gate, verify=request.verify)
    if gate.tombstones.values and not request.dry_run and note_completed_values(context, changes.jobs):
        gate = open_gate(context)
        changes = find_changes(context, pending, gate, verify=request.verify)
    tally.withheld |= {head.fingerprint: head.withheld for head in changes.current if head.withheld}
    tally.unchanged += sum(not head.withheld for head in changes.current)
    named = {found.fingerprint for found in pending if found.named}
    jobs = [job for job in changes.jobs if job.head.fingerprint not in named or _fits(context, job, tally)]
    gate, jobs = blank_erased_lines(context, gate, jobs, dry_run=request.dry_run)
    jobs, logs = judge_prompt_logs(context.store, gate, jobs)
    if gate.tombstones.sessions:
        jobs = [job if job.head.sessions else evolve(job, may_be_erased=True) for job in jobs]
    screen, refused, verdicts = None, list[Piece](), dict[int, str]()
    if gate.exclusions:
        screen = Screen(gate.exclusions, [context.store], include_unknown=request.include_unknown)
        refused, verdicts = _find_excluded(gate.exclusions, screen, jobs)
    if strays := stray_verdicts(context.store, jobs, tally.sessions_added) | logs:
        refused += (Piece(job=number, outcome=Outcome()) for number in strays.keys() - verdicts.keys())
        verdicts |= {number: why for number, why in strays.items() if verdicts.get(number, WAITING) == WAITING}
    writer = Writer(context, gate, tally, dry_run=request.dry_run, screen=screen)
    writer.note_repeats(changes.repeats)
    for job in jobs:
        writer.expect(job, verdicts.get(job.number))
    jobs = [job for job in jobs if job.number not in verdicts]
    total = sum(job.size for job in jobs)
    if refused:
        writer.add(Chunk(refused, {}, 0))
    # Another's adapter may be slow to fail, so the sources of Pond's own are committed first.
    for group in ([job for job in jobs if is_own(job.adapter) is own] for own in (True, False)):
        sidecars = [job for job in group if job.head.sidecar_of]
        sources = [job for job in group if not job.head.sidecar_of]
        if (whole := sum(job.size for job in group)) > _LONG_BYTES:
            sources.sort(key=_written_at, reverse=True)
            writer.hurry()
        for size, some in ((whole, sources), (0, sidecars)):
            writer.add_all(local_runner(size)(tasks(some)), request.progress, "Archiving", total)
        if whole > _LONG_BYTES:
            dismiss()
        writer.flush()
    if screen and refused and not request.dry_run:
        with context.store.lease():
            tally.warnings += (
                f"the start of {name} was archived before it proved to be excluded; `pond erase {name}` removes it"
                for name in screen.label_late(gate.redactor(""))
            )


def _written_at(job: Job) -> float:
    assert isinstance(job.input, ClientBytes)
    with suppress(OSError):
        return job.input.source.path.stat().st_mtime
    return 0


def _fits(context: Context, job: Job, tally: Tally) -> bool:
    """A folder that the user named may hold several clients' files."""
    assert isinstance(job.input, ClientBytes)
    source = job.input.source
    if job.head.revisions or source.read or source.sidecar_of:
        return True
    if reason := misfit(context.registry(), job.adapter, source.path, source):
        tally.failures.append(Problem(f"it {reason}", path=str(source.path)))
    return reason is None


def _find_excluded(exclusions: Exclusions, screen: Screen, jobs: Sequence[Job]) -> tuple[list[Piece], dict[int, str]]:
    """Parse for labels alone, and return the jobs that stay out: all that the writer gets of each, and its verdict.

    A source may name its project only at its end, or come before its parent, so nothing is written until all are seen.
    """
    looks = []
    for job in jobs:
        assert isinstance(job.input, ClientBytes)
        source = job.input.source
        empty = source.read is None and not source.size
        # The head's name and the job's bytes have redacted values blanked, and a project's path may hold one.
        head = evolve(job.head, name=source.name)
        screen.add(head.id, Candidate.of(head, job.adapter, quiet=is_quiet(source), empty=empty))
        if not job.head.sidecar_of and not (job.head.sessions and exclusions.stands(job.head.withheld)):
            looks.append(evolve(job, labels_only=True, redactor=None, context=job.context | source.context))
    pieces = {job.number: Piece(job=job.number, outcome=Outcome()) for job in jobs}
    unreadable = set()
    with closing(local_runner(sum(job.size for job in looks))(tasks(looks))) as chunks:
        for piece in (piece for chunk in chunks for piece in chunk.pieces):
            pieces[piece.job].steps += piece.steps
            if piece.outcome and piece.outcome.failure:
                unreadable.add(piece.job)  # which the job itself reports
    for job in jobs:
        screen.note(job.head.id, pieces[job.number].steps)
    settled = screen.settle()
    verdicts = {
        job.number: settled[job.head.id] for job in jobs if job.head.id in settled and job.number not in unreadable
    }
    return [pieces[number] for number in verdicts], verdicts


def _fresh_cache(
    context: Context, withheld: Collection[Found], old: SyncCache, cleanup_due: float | None, moved: int
) -> SyncCache:
    """The mark is taken before the heads are read, so that a write in between makes the cache miss rather than lie."""
    mark = store_mark(context)
    rows = context.store.table(SOURCES).scan(("host", "adapter_version", "fingerprint", "withheld")).to_pydict()
    if mark is None or (STALE in rows["adapter_version"] and is_rebuild_unfinished(context)):
        return SyncCache()
    own = (row for host, *row in zip(*rows.values(), strict=True) if host == context.config.sync.host)
    sources = {source_state(*facts): verdict for *facts, verdict in own}
    # A verdict depends on the configuration and on other sessions, so only what was checked is remembered.
    checked = {state for state, verdict in old.sources.items() if verdict != WAITING} | {f.state for f in withheld}
    sources = {state: verdict for state, verdict in sources.items() if verdict is None or state in checked}
    # If more heads have changed than this sync has `moved`, another writer may have dropped some, as a repair does.
    roots = old.roots if len(old.sources.keys() - sources.keys()) <= moved else {}
    return SyncCache(mark, sources, roots, cleanup_due)
