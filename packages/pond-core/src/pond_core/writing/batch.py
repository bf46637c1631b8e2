"""Working out what a batch of parsed rows changes in the store."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
from attrs import Factory, define, evolve

from pond_core.adapters.fields import as_count, epoch_ms
from pond_core.model.clients import client_of
from pond_core.model.days import EPOCH
from pond_core.model.events import Retract, SessionUpdate
from pond_core.model.ids import variant_id
from pond_core.model.notices import is_prompt_log
from pond_core.model.records import TOKEN_FIELDS, Session
from pond_core.parsing.jobs import Job, Opening, Piece, Step
from pond_core.store import where
from pond_core.store.heads import INGEST
from pond_core.store.schema import MESSAGES
from pond_core.store.store import Store
from pond_core.writing.ledger import Entry, Ledger
from pond_core.writing.sessions import archive_id, declared, stored_sessions, updated
from pond_core.writing.stays import with_stay

_ENTRY_COLUMNS = ("session_id", "message_id", "seq", "head", "digest", "gist", "superseded", *TOKEN_FIELDS)
_FEW = 100
AS_OF = "as_of"
"""The key, in a session's options, of when its latest copy last changed."""


@define
class Run:
    """A job on its way through the writer, which may take several batches."""

    job: Job
    ids: dict[str, str] = Factory(dict)
    """Each session's id in the archive, by its id in the source."""
    declared: set[str] = Factory(set)
    order: dict[str, dict[str, None]] = Factory(lambda: defaultdict(dict))
    added: dict[str, set[str]] = Factory(lambda: defaultdict(set))
    compacted: set[str] = Factory(set)
    damaged: bool = False
    outdated: set[str] = Factory(set)
    """The sessions of which a later state is archived."""
    withheld: str | None = None

    @property
    def sessions(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((*self.job.head.sessions, *self.ids.values())))


@define
class Share:
    """A piece, with where its chunk's messages start among the batch's."""

    run: Run
    piece: Piece
    first_row: int

    def rows(self, step: range) -> range:
        return range(self.first_row + step.start, self.first_row + step.stop)


def stored_variants(store: Store, session_ids: set[str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = defaultdict(set)
    rows = store.table(MESSAGES).select(
        "session_id", session_ids, ("session_id", "message_id"), "message_id LIKE '%~%'"
    )
    for row in rows.to_pylist():
        found[row["session_id"]].add(row["message_id"])
    return found


class Batch:
    """Sessions are settled first, then messages, so that each row can be given its session's final labels."""

    def __init__(self, store: Store, shares: Sequence[Share], messages: pa.Table, forgotten: set[str]) -> None:
        """What is stored of the `forgotten` sessions is about to be deleted, and does not count."""
        self._store, self._forgotten = store, forgotten
        self.messages = messages
        self._session_ids: list[str] = messages["session_id"].to_pylist()
        self._message_ids: list[str] = messages["message_id"].to_pylist()
        self._digests: list[int] = messages["digest"].to_pylist()
        self._times: list[int | None] = messages["timestamp"].cast(pa.int64()).to_pylist()
        self._stored = stored_sessions(store, set(self._named_sessions(shares)))
        self.sessions = {name: evolve(session) for name, session in self._stored.items()}
        self.ledgers: dict[str, Ledger] = {}
        self._as_of: dict[str, int] = {}

    def settle_sessions(self, share: Share) -> None:
        run = share.run
        self._note_outdated(share)
        for step in share.piece.steps:
            if isinstance(step, Session):
                self._declare(step, run, whole=share.piece.whole)
            elif isinstance(step, range):
                self._note_times(share.rows(step), run)
            elif not isinstance(step, Retract) and (name := self._resolve(run, step.session_id)) in self.sessions:
                session = self._touch(name)
                if isinstance(step, SessionUpdate):
                    self.sessions[name] = updated(session, step)
                elif isinstance(step, Opening) and session.preview is None:
                    session.preview = step.text

    def settle_messages(self, shares: Sequence[Share], variants: Mapping[str, set[str]]) -> None:
        """`variants` are the ids with a hash that sessions had before a rebuild."""
        self._load_entries(shares)
        for name, ledger in self.ledgers.items():
            ledger.reserved = variants.get(name, ledger.reserved)
        gists, summaries = (self.messages[name].to_pylist() for name in ("gist", "compaction"))
        tokens = list(zip(*(self.messages[name].to_pylist() for name in TOKEN_FIELDS), strict=True))
        for share in shares:
            run, head = share.run, share.run.job.head.id
            for step in share.piece.steps:
                if isinstance(step, Retract) and (name := self._resolve(run, step.session_id)) in self.ledgers:
                    self.ledgers[name].retract(step.message_ids, head)
                for row in share.rows(step) if isinstance(step, range) else ():
                    name = run.ids[self._session_ids[row]]
                    ledger = self.ledgers[name]
                    count = ledger.next_seq
                    entry = ledger.admit(self._message_ids[row], head, self._digests[row], gists[row], tokens[row], row)
                    run.order[name][entry.id] = None
                    if ledger.next_seq > count:
                        run.added[name].add(entry.id)
                    if summaries[row]:
                        run.compacted.add(name)
            for name in run.added.keys() & self.ledgers.keys():
                run.job = with_stay(run.job, self.stored(name), self.ledgers[name], self.messages)
            for name in self._rewritten(share):
                ledger = self.ledgers[name]
                if len(run.added[name]) < ledger.next_seq:
                    order, compacted = list(run.order[name]), name in run.compacted
                    is_partial = run.damaged or name in run.outdated
                    ledger.settle(order, run.added[name], head, damaged=is_partial, compacted=compacted)
        for name, ledger in self.ledgers.items():
            self.sessions[name].message_count = ledger.next_seq

    def stored(self, session_id: str) -> Session | None:
        return None if session_id in self._forgotten else self._stored.get(session_id)

    def _note_outdated(self, share: Share) -> None:
        for step in share.piece.steps:
            if isinstance(step, Retract) and step.as_of:
                stored = self.stored(name := self._resolve(share.run, step.session_id))
                latest = self._as_of.get(name) or (stored and as_count(stored.options.get(AS_OF))) or 0
                self._as_of[name] = max(latest, epoch_ms(step.as_of))
                if epoch_ms(step.as_of) < latest:
                    share.run.outdated.add(name)

    def _named_sessions(self, shares: Iterable[Share]) -> Iterator[str]:
        for share in shares:
            yield from share.run.sessions
            client = share.run.job.head.adapter
            for step in share.piece.steps:
                client = client_of(step.source_agent) if isinstance(step, Session) else client
                for name in self._names_in(step, share):
                    yield from (name, f"{name}~{client}")

    def _names_in(self, step: Step, share: Share) -> Iterable[str]:
        if isinstance(step, range):
            rows = share.rows(step)
            return set(self._session_ids[rows.start : rows.stop])
        if isinstance(step, Session):
            return filter(None, (step.id, step.parent_session_id))
        return (step.session_id,)

    def _resolve(self, run: Run, session_id: str) -> str:
        if session_id in run.ids or run.job.head.adapter == INGEST:
            return run.ids.get(session_id, session_id)
        return archive_id(self.sessions, session_id, run.job.head.adapter)

    def _touch(self, name: str) -> Session:
        if name not in self.ledgers:
            stored = self.stored(name)
            self.ledgers[name] = Ledger(committed=stored.message_count if stored else 0)
        return self.sessions[name]

    def _declare(self, session: Session, run: Run, *, whole: bool) -> None:
        client, head = client_of(session.source_agent), run.job.head
        name = run.ids.setdefault(session.id, archive_id(self.sessions, session.id, client))
        parent = session.parent_session_id
        if parent is not None and f"{parent}~{client}" in self.sessions and f"{parent}~{client}" != name:
            parent = f"{parent}~{client}"
        session = evolve(session, id=name, parent_session_id=parent, host=head.host, message_count=0, preview=None)
        if name not in self.sessions or (name in self._forgotten and name not in self.ledgers):
            self.sessions[name] = evolve(session, updated_at=session.created_at)
        else:
            first = whole and name not in run.declared | run.outdated and head.adapter != INGEST
            self.sessions[name] = declared(self.sessions[name], session, overrides=first and name in head.sessions)
            if first and session.title:
                self.sessions[name].title = session.title
        run.declared.add(name)
        self._touch(name)

    def _note_times(self, rows: range, run: Run) -> None:
        times: dict[str, list[int]] = {name: [] for name in self._session_ids[rows.start : rows.stop]}
        for row in rows:
            if (time := self._times[row]) is not None:
                times[self._session_ids[row]].append(time)
        for source_id, found in times.items():
            session = self._touch(run.ids.setdefault(source_id, self._resolve(run, source_id)))
            if found:
                session.created_at = session.created_at or EPOCH + timedelta(microseconds=found[0])
                latest = EPOCH + timedelta(microseconds=max(found))
                session.updated_at = max(latest, session.updated_at or latest)

    def _rewritten(self, share: Share) -> list[str]:
        """The sessions of which this piece ends a full account. Damage may hide a session, but does not remove it."""
        outcome, run = share.piece.outcome, share.run
        only_adds = run.job.head.adapter == INGEST or is_prompt_log(run.job.head.name)  # clients trim their histories
        if only_adds or not (share.piece.whole and outcome and outcome.complete):
            return []
        return [name for name in (run.ids.values() if run.damaged else run.sessions) if name in self.sessions]

    def _load_entries(self, shares: Sequence[Share]) -> None:
        whole = {name for share in shares for name in self._rewritten(share)}
        for share in shares:
            retracted = (self._resolve(share.run, s.session_id) for s in share.piece.steps if isinstance(s, Retract))
            whole.update(name for name in retracted if name in self.sessions)
        for name in whole:
            self._touch(name)
        names = self.ledgers.keys() - self._forgotten
        narrow = None
        if len(self._message_ids) <= _FEW and not whole and names:
            uncommitted = f"seq >= {min(self.ledgers[name].committed for name in names)}"
            narrow = where.any_of(where.is_in("message_id", self._candidate_ids()), uncommitted)
        rows = self._store.table(MESSAGES).select("session_id", names, _ENTRY_COLUMNS, narrow)
        for ledger in self.ledgers.values():
            ledger.next_seq = ledger.committed
        if not rows.num_rows:
            return
        for last in rows.group_by("session_id").aggregate([("seq", "max")]).to_pylist():
            ledger = self.ledgers[last["session_id"]]
            ledger.next_seq = max(ledger.next_seq, last["seq_max"] + 1)
        touched = pc.is_in(rows["message_id"], pa.array(self._candidate_ids(), pa.string()))
        rows = rows.filter(pc.or_(touched, pc.is_in(rows["session_id"], pa.array(whole, pa.string()))))
        for session, message, seq, head, digest, gist, superseded, *tokens in zip(
            *rows.to_pydict().values(), strict=True
        ):
            self.ledgers[session].restore(Entry(message, seq, head, digest, gist, tuple(tokens), superseded))

    def _candidate_ids(self) -> list[str]:
        return [*self._message_ids, *map(variant_id, self._message_ids, self._digests)]
