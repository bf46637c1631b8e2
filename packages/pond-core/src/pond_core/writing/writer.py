"""Committing chunks, a large batch at a time. The head goes last: it is the only evidence that a source is archived."""

import getpass
import socket
import time
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc
from attrs import Factory, define, evolve

from pond_common.folders import home_dir
from pond_core.access.checkouts import repository_at
from pond_core.context import Context, Progress
from pond_core.model.events import Problem
from pond_core.model.ids import short_hash
from pond_core.model.json import valid_text
from pond_core.model.notices import UNNAMED
from pond_core.model.parts import JsonObject
from pond_core.parsing.encode import Encoder
from pond_core.parsing.jobs import ArchivedBytes, Chunk, Job, Outcome
from pond_core.store.heads import Head, Revision, advance_heads, select_heads
from pond_core.store.memory import release_memory
from pond_core.store.originals import Block, block_label, write_blocks
from pond_core.store.schema import MESSAGES, PARTS
from pond_core.store.tombstones import load_tombstones
from pond_core.writing.batch import Batch, Run, Share, stored_variants
from pond_core.writing.borrowed_tokens import settle_borrowed
from pond_core.writing.commit import delete_sessions, write_batch
from pond_core.writing.excluded_sources import Screen
from pond_core.writing.folders import settle_real_folders
from pond_core.writing.gate import Gate
from pond_core.writing.latest_copies import follow_latest_copies
from pond_core.writing.logged_prompts import retire_unnamed
from pond_core.writing.origins import renew_origins
from pond_core.writing.remainders import settle_remainders
from pond_core.writing.repositories import settle_repositories
from pond_core.writing.running_totals import spread_totals
from pond_core.writing.shared_totals import take_off_subagents
from pond_core.writing.spilled import fill_spilled, has_spilled
from pond_core.writing.stand_ins import retire_queued, retire_stand_ins

_BATCH_BYTES = 96 * 2**20


@define
class Tally:
    """What a writer has done. `contested` jobs were dropped because another writer got in between.

    `withheld` has the verdict on each source that was left out, by its fingerprint.
    """

    sessions_added: set[str] = Factory(set)
    sessions_updated: set[str] = Factory(set)
    messages_added: int = 0
    archived: int = 0
    unchanged: int = 0
    failures: list[Problem] = Factory(list)
    problems: list[Problem] = Factory(list)
    withheld: dict[str, str] = Factory(dict)
    warnings: list[str] = Factory(list)
    heads: list[Head] = Factory(list)
    contested: list[Head] = Factory(list)


class Writer:
    """A `screen` has judged the jobs already, and judges again what a client has written since."""

    def __init__(
        self, context: Context, gate: Gate, tally: Tally, *, dry_run: bool = False, screen: Screen | None = None
    ) -> None:
        self._store, self._gate, self._tally, self._dry_run = context.store, gate, tally, dry_run
        self._runs: dict[int, Run] = {}
        self._chunks: list[Chunk] = []
        self._repeats: list[Head] = []
        self._rebuilt: set[str] = set()
        self._variants: dict[str, set[str]] = {}
        self._latest: dict[str, float] = defaultdict(float)
        self._screen = screen
        self._bytes_done, self._batch_bytes = 0, _BATCH_BYTES
        self._repository_at = cache(partial(repository_at, home=home_dir(context.env)))

    def expect(self, job: Job, withheld: str | None = None) -> Job:
        self._runs[job.number] = Run(job, withheld=withheld)
        return job

    def note_repeats(self, heads: Sequence[Head]) -> None:
        """Heads that move without adding a byte."""
        self._repeats += heads

    def hurry(self) -> None:
        """Commit the next chunk by itself."""
        self._batch_bytes = 0

    def add(self, chunk: Chunk) -> None:
        self._chunks.append(chunk)
        if sum(chunk.source_bytes for chunk in self._chunks) >= self._batch_bytes:
            self._batch_bytes = _BATCH_BYTES
            self.flush()
            release_memory()

    def add_all(self, chunks: Generator[Chunk, None, None], progress: Progress | None, stage: str, total: int) -> None:
        with closing(chunks):
            for chunk in chunks:
                self._bytes_done += chunk.source_bytes
                if progress:
                    progress(stage, min(self._bytes_done, total), total)
                self.add(chunk)

    def flush(self) -> None:
        if self._chunks or self._repeats:
            shares, tables = self._gather()
            with self._store.lease():
                self._commit(shares, tables)

    def _gather(self) -> tuple[list[Share], dict[str, pa.Table]]:
        shares, tables, first_row = [], defaultdict(list), 0
        for chunk in self._chunks:
            shares += [
                Share(self._runs[piece.job], piece, first_row) for piece in chunk.pieces if piece.job in self._runs
            ]
            for name, table in chunk.tables.items():
                if name != MESSAGES.name:
                    table = table.set_column(table.column_names.index("row"), "row", pc.add(table["row"], first_row))
                tables[name].append(table)
            first_row += chunk.tables[MESSAGES.name].num_rows if chunk.tables else 0
        self._chunks = []
        return shares, Encoder().tables() | {name: pa.concat_tables(found) for name, found in tables.items()}

    def _commit(self, shares: list[Share], tables: dict[str, pa.Table]) -> None:
        shares, repeats = self._uncontested(shares)
        for share in shares:
            self._report_problems(share)
        shares = [share for share in shares if share.piece.job in self._runs]
        rebuilding = {
            name for s in shares if isinstance(s.run.job.input, ArchivedBytes) for name in s.run.job.head.sessions
        }
        forgotten = rebuilding - self._rebuilt
        self._rebuilt |= rebuilding
        self._variants |= stored_variants(self._store, forgotten)

        batch = Batch(self._store, shares, tables[MESSAGES.name], forgotten)
        for share in shares:
            batch.settle_sessions(share)
            settle_repositories(batch, share, self._repository_at)
            settle_real_folders(batch, share)
            if self._screen:
                self._screen.note(share.run.job.head.id, share.piece.steps)
        verdicts = self._screen.settle() if self._screen else {}
        for run in (share.run for share in shares):
            run.withheld = "erased" if self._is_erased(run, batch) else run.withheld or verdicts.get(run.job.head.id)
        admitted = [share for share in shares if not share.run.withheld]
        batch.settle_messages(admitted, self._variants)
        follow_latest_copies(batch, admitted)
        open_to = {name for share in admitted for name in share.run.sessions}
        names = [name for name in batch.ledgers if name in open_to and not self._gate.is_erased(batch.sessions[name])]
        heads = [head for share in shares if (head := self._finish(share, batch))]
        self._count(batch, names)
        if not self._dry_run:
            write_blocks(self._store, (block for share in admitted for block in self._labelled_blocks(share)))
            delete_sessions(self._store, sorted(forgotten))
            reranked = write_batch(self._store, batch, tables, names)
            renew_origins(self._store, admitted, tables[MESSAGES.name])
            spread_totals(self._store, names, tables[MESSAGES.name])
            settle_remainders(self._store, names, tables[MESSAGES.name])
            written = [batch.sessions[name] for name in names]
            settle_borrowed(self._store, written, tables[MESSAGES.name], reranked)
            take_off_subagents(self._store, written, tables[MESSAGES.name])
            retire_stand_ins(self._store, written)
            retire_unnamed(self._store, [s for s in written if s.id.startswith(UNNAMED) or not batch.stored(s.id)])
            retire_queued(self._store, {name: batch.ledgers[name].entries for name in names})
            fill_spilled(self._store, names if has_spilled(tables[PARTS.name]) else (), heads)
            if heads or repeats:
                advance_heads(self._store, [*heads, *repeats])
        self._tally.heads += (*heads, *repeats)
        self._tally.unchanged += len(repeats)

    def _uncontested(self, shares: list[Share]) -> tuple[list[Share], list[Head]]:
        """Drop the work that was planned before another writer moved its head, or erased or redacted anything."""
        repeats, self._repeats = self._repeats, []
        planned = {head.id: head for head in (*repeats, *(share.run.job.head for share in shares))}
        copies = select_heads(self._store, "source", (head.source for head in planned.values()))
        generations = {head.id: head.generation for head in copies}
        self._latest.clear()
        for head in copies:
            self._latest[head.source] = max([self._latest[head.source], *(r.updated_at for r in head.revisions)])
        overtaken = load_tombstones(self._store).version != self._gate.tombstones.version
        lost = {name for name, head in planned.items() if overtaken or generations.get(name, 0) != head.generation}
        self._tally.contested += (planned[name] for name in lost)
        for share in shares:
            if share.run.job.head.id in lost:
                self._runs.pop(share.piece.job, None)
        return [s for s in shares if s.run.job.head.id not in lost], [head for head in repeats if head.id not in lost]

    def _report_problems(self, share: Share) -> None:
        path, outcome = share.run.job.head.path, share.piece.outcome
        share.run.damaged |= bool(share.piece.problems)
        self._tally.problems += (evolve(problem, path=path) for problem in share.piece.problems)
        if outcome and outcome.failure:
            self._tally.failures.append(Problem(outcome.failure, path=path))
            del self._runs[share.piece.job]

    def _is_erased(self, run: Run, batch: Batch) -> bool:
        """New bytes that may hold an erased session are not archived. Archived bytes are parsed in any case."""
        if isinstance(run.job.input, ArchivedBytes):
            return False
        if run.job.head.sidecar_of:
            return run.job.head.sidecar_of in self._gate.tombstones.sessions
        return any(self._gate.is_erased(batch.sessions[name]) for name in run.ids.values() if name in batch.sessions)

    def _finish(self, share: Share, batch: Batch) -> Head | None:
        """The head that this piece leads to, if it is a job's last."""
        run, outcome = share.run, share.piece.outcome
        if outcome is None:
            return None
        job = self._runs.pop(share.piece.job).job
        if isinstance(job.input, ArchivedBytes):
            self._tally.archived += job.input.last
            sessions = tuple(name for name in run.sessions if name in batch.ledgers or batch.stored(name))
            checkpoint = None if job.head.withheld else outcome.checkpoint
            return evolve(job.head, sessions=sessions, checkpoint=checkpoint) if job.input.last else None
        head = evolve(job.head, sessions=run.sessions, withheld=run.withheld)
        if run.withheld:
            self._tally.withheld[head.fingerprint] = run.withheld
            # Even a file's name can say what a session was about.
            return evolve(head, checkpoint=None) if head.revisions else evolve(head, key="", name="", path="")
        self._tally.archived += outcome.parsed
        self._tally.unchanged += not outcome.parsed
        checkpoint = outcome.checkpoint if outcome.parsed else head.checkpoint
        return evolve(head, revisions=_revisions(job, outcome, self._now(head)), checkpoint=checkpoint)

    def _now(self, head: Head) -> float:
        """Later than every revision of every copy of the source, even if the clock has been set back."""
        self._latest[head.source] = max(time.time(), self._latest[head.source] + 0.001)
        return self._latest[head.source]

    def _labelled_blocks(self, share: Share) -> list[tuple[Block, bytes, bytes]]:
        head = evolve(share.run.job.head, sessions=share.run.sessions)
        label = block_label(head, share.run.job.context, self._now(head))
        return [(block, frame, label) for block, frame in share.piece.blocks]

    def _count(self, batch: Batch, names: Sequence[str]) -> None:
        tally = self._tally
        for name in names:
            entries = batch.ledgers[name].entries.values()
            added = sum(entry.row is not None for entry in entries)
            tally.messages_added += added
            if batch.stored(name) is None:
                tally.sessions_added.add(name)
            elif name not in tally.sessions_added and (
                added or batch.sessions[name] != batch.stored(name) or any(entry.changed for entry in entries)
            ):
                tally.sessions_updated.add(name)


def _revisions(job: Job, outcome: Outcome, now: float) -> tuple[Revision, ...]:
    revisions = job.head.revisions
    new = Revision(
        tip=outcome.tip, size=outcome.size, seal=outcome.seal, begun_at=now, updated_at=now, context=job.context
    )
    if outcome.change == "rewritten":
        return (*revisions, new)
    *earlier, last = revisions
    updated_at = now if outcome.change == "appended" else last.updated_at
    lost = max(last.size + last.lost - outcome.size, 0)
    return (*earlier, evolve(new, begun_at=last.begun_at, updated_at=updated_at, lost=lost))


def new_head(context: Context, adapter: str, version: int, key: str, path: str) -> Head:
    host, source = context.config.sync.host, short_hash(adapter, key)
    return Head(
        id=short_hash(host, source, path),
        source=source,
        host=host,
        adapter=adapter,
        adapter_version=version,
        key=valid_text(key),
        name=valid_text(key),
        path=valid_text(path),
        stamp=_stamp(host),
    )


@cache
def _stamp(host: str) -> JsonObject:
    username = None
    with suppress(KeyError, OSError):
        username = getpass.getuser()
    return {"ingest": {"host": {"username": username, "hostname": socket.gethostname(), "device_name": host}}}
