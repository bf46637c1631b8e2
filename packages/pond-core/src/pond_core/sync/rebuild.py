"""Parsing archived originals again, in the order in which they were archived."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from itertools import count

from attrs import evolve

from pond_core.adapters.protocol import Adapter
from pond_core.context import Context, Progress
from pond_core.errors import StorageError
from pond_core.model.events import Problem
from pond_core.store import where
from pond_core.store.heads import INGEST, STALE, Head, Revision, advance_heads, load_heads
from pond_core.store.originals import chain, decompress, load_blocks, read_frames
from pond_core.store.upkeep import keep_up
from pond_core.sync.convert import CHUNK_BYTES
from pond_core.sync.events import IngestAdapter
from pond_core.sync.gate import Gate, open_gate
from pond_core.sync.jobs import ArchivedBytes, Job
from pond_core.sync.ray import ray_cluster
from pond_core.sync.reports import RebuildReport
from pond_core.sync.requests import RebuildRequest
from pond_core.sync.workers import Runner, Task, local_runner
from pond_core.sync.writer import Tally, Writer


def rebuild_all(context: Context, request: RebuildRequest) -> RebuildReport:
    name = request.adapter
    if name is not None and name != INGEST:
        name = context.registry().get(name).name
    with ExitStack() as stack:
        runner = stack.enter_context(ray_cluster(request.ray)).convert if request.ray else None
        gate = open_gate(context)
        tally = rebuild(context, gate, lambda head: name in (None, head.adapter), request.progress, runner)
    keep_up(context.store, context.config.maintenance.retention, progress=request.progress)
    return RebuildReport(
        sources=tally.archived,
        sessions=len(tally.sessions_added | tally.sessions_updated),
        messages=tally.messages_added,
        failed=len(tally.failures),
        problems=[*tally.failures, *tally.problems],
    )


def rebuild_outdated(context: Context, progress: Progress | None) -> list[Problem]:
    """Finish a rebuild that was cut short, and redo what an older version of an adapter parsed."""
    gate, adapters = open_gate(context), adapters_of(context)
    host = where.equals("host", context.config.sync.host)  # another may well have an older adapter
    older = [
        f"({where.equals('adapter', name)} AND (adapter_version = {STALE} OR ({host} AND adapter_version < {version})))"
        for name, version in ((name, int(adapter.version)) for name, adapter in adapters.items())
    ]
    outdated = {
        head.id for head in load_heads(context.store, where.any_of(*older)) if head.revisions and not head.sidecar_of
    }
    return rebuild(context, gate, lambda head: head.id in outdated, progress).failures if outdated else []


def is_rebuild_unfinished(context: Context) -> bool:
    unfinished = f"adapter_version = {STALE} AND sidecar_of IS NULL AND {where.is_in('adapter', adapters_of(context))}"
    return any(head.revisions for head in load_heads(context.store, unfinished))


def rebuild(
    context: Context,
    gate: Gate,
    chosen: Callable[[Head], bool],
    progress: Progress | None = None,
    runner: Runner | None = None,
) -> Tally:
    """Replace the rows of the chosen heads' sessions. Sources that share a session are redone together."""
    tally, adapters = Tally(), adapters_of(context)
    with context.store.lease():
        heads = [head for head in load_heads(context.store) if head.revisions and not head.sidecar_of]
        groups = []
        for group in (group for group in _connected(heads) if any(map(chosen, group))):
            if missing := sorted({head.adapter for head in group} - adapters.keys()):
                tally.failures += (
                    Problem(f"the {missing[0]} adapter is not installed", path=head.path) for head in group
                )
            else:
                groups.append(group)
        if not groups:
            return tally
        advance_heads(context.store, (evolve(head, adapter_version=STALE) for group in groups for head in group))
        total = sum(revision.size for group in groups for head in group for revision in head.revisions)
        writer, done = Writer(context, gate, tally), 0
        work = ([writer.expect(job) for job in task] for task in _tasks(context, groups, adapters, tally))
        with closing((runner or local_runner(total))(work)) as chunks:
            for chunk in chunks:
                done += chunk.source_bytes
                if progress:
                    progress("Rebuilding", min(done, total), total)
                writer.add(chunk)
        writer.flush()
    return tally


def adapters_of(context: Context) -> dict[str, Adapter]:
    return {**context.registry().adapters, INGEST: IngestAdapter()}


def _connected(heads: Sequence[Head]) -> Iterator[list[Head]]:
    holders: dict[str, list[Head]] = defaultdict(list)
    for head in heads:
        for session in head.sessions:
            holders[session].append(head)
    placed: set[str] = set()
    for first in heads:
        group, pending = [], [first]
        while pending:
            head = pending.pop()
            if head.id not in placed:
                placed.add(head.id)
                group.append(head)
                pending += (other for session in head.sessions for other in holders.pop(session, ()))
        if group:
            yield group


def _tasks(
    context: Context, groups: Sequence[Sequence[Head]], adapters: Mapping[str, Adapter], tally: Tally
) -> Iterator[Task]:
    """The groups' revisions as jobs. A group with a damaged original is left as it is: its rows may be all there is."""
    blocks = load_blocks(context.store, (head.source for group in groups for head in group))
    numbers = count()
    for bundle in _bundles(groups):
        ids = {head.source for group in bundle for head in group}
        frames = {
            block.id: frame
            for block, frame in read_frames(context.store, [b for b in blocks.values() if b.source in ids])
        }
        task: list[Job] = []
        for group in bundle:
            revisions = _in_order(group)
            try:
                chains = [[(block, frames[block.id]) for block in chain(blocks, revision)] for revision, _ in revisions]
                for block, frame in {block: frame for blocks_of in chains for block, frame in blocks_of}.items():
                    decompress(block, frame)
            except StorageError as error:
                tally.failures += (Problem(error.message, path=head.path) for head in group)
                continue
            for (revision, head), archived in zip(revisions, chains, strict=True):
                adapter = adapters[head.adapter]
                task.append(
                    Job(
                        number=next(numbers),
                        adapter=adapter,
                        head=evolve(
                            head, generation=head.generation + 1, adapter_version=adapter.version, checkpoint=None
                        ),
                        context=revision.context,
                        input=ArchivedBytes(archived, last=revision is head.revisions[-1]),
                        size=revision.size,
                    )
                )
        yield task


def _in_order(group: Sequence[Head]) -> list[tuple[Revision, Head]]:
    """By time, but each head's in their own order, whatever the clock did."""
    own = ([(revision, head) for revision in head.revisions] for head in sorted(group, key=lambda head: head.id))
    return list(heapq.merge(*own, key=lambda pair: pair[0].begun_at))


def _bundles(groups: Iterable[Sequence[Head]]) -> Iterator[list[Sequence[Head]]]:
    bundle: list[Sequence[Head]] = []
    size = 0
    for group in groups:
        bundle.append(group)
        size += sum(revision.size for head in group for revision in head.revisions)
        if size >= CHUNK_BYTES:
            yield bundle
            bundle, size = [], 0
    if bundle:
        yield bundle
