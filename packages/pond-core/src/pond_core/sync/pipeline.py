"""Archiving the sources that may have changed: plan, parse in parallel, commit in batches, tidy up."""

import time
from collections.abc import Sequence
from contextlib import closing

from pond_core.adapters.protocol import Skipped
from pond_core.context import Context
from pond_core.errors import Conflict
from pond_core.store import where
from pond_core.store.heads import Head, load_heads
from pond_core.store.schema import SOURCES
from pond_core.store.upkeep import keep_up
from pond_core.sync.cache import SyncCache, store_mark
from pond_core.sync.gate import open_gate
from pond_core.sync.plan import plan, tasks
from pond_core.sync.rebuild import is_rebuild_unfinished, rebuild_outdated
from pond_core.sync.reports import WITHHELD, SyncReport
from pond_core.sync.requests import SyncRequest
from pond_core.sync.survey import Found, source_state
from pond_core.sync.workers import local_runner, run_here
from pond_core.sync.writer import Tally, Writer

_ATTEMPTS = 5


def archive_sources(
    context: Context, request: SyncRequest, pending: Sequence[Found], cache: SyncCache, report: SyncReport
) -> SyncCache:
    """Bring the sources up to date, fill in the report, and return the cache as it then stands."""
    tally = Tally()
    if cache.mark is None and not request.dry_run:
        tally.problems += rebuild_outdated(context, request.progress)
    for _ in range(_ATTEMPTS):
        _attempt(context, request, pending, tally)
        contested = {head.fingerprint for head in tally.contested}
        pending = [found for found in pending if found.fingerprint in contested]
        tally.contested = []
        if not pending:
            break
    else:
        raise Conflict("other writers kept changing the same sources; what was read is archived, so sync again")

    report.sessions_added, report.sessions_updated = len(tally.sessions_added), len(tally.sessions_updated)
    report.messages_added, report.archived = tally.messages_added, tally.archived
    report.unchanged += tally.unchanged
    report.failed += len(tally.failures)
    report.problems += (*tally.failures, *tally.problems)
    report.skipped += tally.skipped
    if request.dry_run:
        return cache
    everywhere = cache.mark is None or (cache.cleanup_due or float("inf")) < time.time()
    upkeep = keep_up(
        context.store, context.config.maintenance.retention, everywhere=everywhere, progress=request.progress
    )
    due = cache.cleanup_due if (cache.cleanup_due or 0) > time.time() else None
    if upkeep.fragments_merged:
        due = time.time() + context.config.maintenance.retention.total_seconds()
    return _fresh_cache(context, tally.heads, cache, due)


def _attempt(context: Context, request: SyncRequest, pending: Sequence[Found], tally: Tally) -> None:
    gate = open_gate(context, dry_run=request.dry_run)
    planned = plan(context, pending, gate, verify=request.verify)
    tally.skipped += (Skipped(head.path, WITHHELD[head.withheld]) for head in planned.current if head.withheld)
    tally.unchanged += sum(not head.withheld for head in planned.current)
    writer = Writer(context, gate, tally, dry_run=request.dry_run)
    writer.note_repeats(planned.repeats)
    jobs = [writer.expect(job) for job in planned.jobs]
    total, done = sum(job.size for job in jobs), 0
    # Sidecars go last, when it is known whether their sessions are let in.
    sidecars = [job for job in jobs if job.head.sidecar_of]
    sources = [job for job in jobs if not job.head.sidecar_of]
    if sidecars and gate.excluded:
        writer.note_withheld(load_heads(context.store, "withheld IS NOT NULL"))
    for runner, group in ((local_runner(total), sources), (run_here, sidecars)):
        with closing(runner(tasks(group))) as chunks:
            for chunk in chunks:
                done += chunk.source_bytes
                if request.progress:
                    request.progress("Archiving", min(done, total), total)
                writer.add(chunk)
    writer.flush()


def _fresh_cache(context: Context, seen: Sequence[Head], old: SyncCache, cleanup_due: float | None) -> SyncCache:
    """The mark is taken before the heads are read, so that a write in between makes the cache miss rather than lie."""
    mark = store_mark(context)
    if mark is None or is_rebuild_unfinished(context):
        return SyncCache()
    columns = ("adapter_version", "fingerprint", "withheld")
    rows = context.store.table(SOURCES).scan(columns, where.equals("host", context.config.sync.host))
    sources = {source_state(*facts): withheld for *facts, withheld in zip(*rows.to_pydict().values(), strict=True)}
    # What is excluded depends on the configuration, so only what was checked against this one is remembered.
    checked = old.sources.keys() | {source_state(head.adapter_version, head.fingerprint) for head in seen}
    sources = {state: withheld for state, withheld in sources.items() if withheld != "excluded" or state in checked}
    return SyncCache(mark, sources, old.roots, cleanup_due)
