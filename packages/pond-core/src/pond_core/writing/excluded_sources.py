"""Deciding which sources the exclusions keep out, from all that is known of their sessions and before any is written.

A source is archived whole or not at all. So a verdict passes from a session to each source that holds it, from a
source to its other sessions, and from a session to those that descend from it. A side file that
several sessions claim stays out with any of them, but says nothing about the others.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

import pyarrow as pa
from attrs import Factory, define, evolve

from pond_core.adapters.protocol import Adapter
from pond_core.model.clients import client_of
from pond_core.model.events import SessionUpdate
from pond_core.model.json import valid_text
from pond_core.model.lineage import starter_of
from pond_core.model.records import Session
from pond_core.parsing.jobs import Step
from pond_core.store.heads import INGEST, Head, load_heads
from pond_core.store.originals import Redactor
from pond_core.store.restate import restate
from pond_core.store.rows import session_row
from pond_core.store.schema import SESSIONS
from pond_core.store.store import Store
from pond_core.writing.exclusions import EXCLUDED, MIXED, WAITING, Exclusions, reason_of
from pond_core.writing.folders import real_folders, traces_in, worked_in
from pond_core.writing.mistyped import refuse_slips
from pond_core.writing.sessions import declared, stored_sessions, updated

Key = tuple[str, str]
"""A session's id as its client has it, and that client."""


def key_of(session_id: str, client: str) -> Key:
    return session_id.removesuffix(f"~{client}"), client


@define
class Candidate:
    """A source that wants in. `projects` are all the folders in which its sessions worked."""

    adapter: Adapter | None
    client: str
    name: str = ""
    quiet: bool = True
    empty: bool = False
    sessions: set[Key] = Factory(set)
    projects: set[str] = Factory(set)
    sidecar: Head | None = None
    traces: set[str] = Factory(set)

    @classmethod
    def of(cls, head: Head, adapter: Adapter | None, *, quiet: bool, empty: bool) -> "Candidate":
        sessions = {key_of(name, head.adapter) for name in filter(None, (*head.sessions, head.sidecar_of))}
        projects = {*(head.checkpoint or {}).get("projects", ()), *(folder for _, folder in real_folders(head))}
        sidecar = head if head.sidecar_of else None
        return cls(adapter, head.adapter, head.name, quiet, empty, sessions, projects, sidecar, traces_in(head))


class Screen:
    """`add` the candidates, `note` what parsing them shows, and `settle`. The last two can be repeated.

    The first of `stores` is the archive: what it holds does not wait. All of them may know a session's project, and
    hold earlier verdicts, of which those for the reasons in `recall` count. `shared` are the side files that stay
    out only because another session claims them too.
    """

    def __init__(
        self,
        exclusions: Exclusions,
        stores: Sequence[Store],
        *,
        include_unknown: bool = False,
        recall: Sequence[str] = (EXCLUDED, MIXED, WAITING),
    ) -> None:
        self._exclusions, self._stores, self._include_unknown = exclusions, stores, include_unknown
        self._candidates: dict[str, Candidate] = {}
        self._parsed: dict[Key, Session] = {}
        self._stored: dict[Key, Session] = {}
        self._archived: dict[Key, Session] = {}
        self._looked_up: set[Key] = set()
        self._earlier: dict[Key, str] = {}
        self.shared: set[str] = set()
        heads = (head for store in stores for head in load_heads(store, "withheld IS NOT NULL"))
        for head in sorted(heads, key=lambda head: head.withheld != WAITING):
            verdict = head.withheld or ""
            if reason_of(verdict) in recall and (verdict == WAITING or exclusions.stands(verdict)):
                # The sessions of ingested events can be any client's, so their ids say whose.
                for name in head.sessions:
                    own, _, client = name.rpartition("~")
                    self._earlier[(own, client) if head.adapter == INGEST else key_of(name, head.adapter)] = verdict

    def add(self, name: str, candidate: Candidate) -> None:
        self._candidates.setdefault(name, candidate)

    def note(self, name: str, steps: Iterable[Step]) -> None:
        candidate = self._candidates[name]
        for step in steps:
            if isinstance(step, Session):
                candidate.client = client_of(step.source_agent)
                key = key_of(step.id, candidate.client)
                self._parsed[key] = declared(self._parsed.get(key, step), step, overrides=False)
            elif isinstance(step, SessionUpdate):
                key = key_of(step.session_id, candidate.client)
                self._parsed[key] = updated(self._parsed.get(key) or _blank(key), step)
            else:
                continue
            candidate.sessions.add(key)
            candidate.projects.update(worked_in(step))

    def settle(self) -> dict[str, str]:
        """The verdict on each candidate that must stay out."""
        sessions = self._sessions()
        refuse_slips(self._exclusions, self._stores, {p for each in self._candidates.values() for p in each.projects})
        clients: dict[str, list[Key]] = defaultdict(list)
        for key in {*sessions, *self._earlier}:
            clients[key[0]].append(key)
        # A continuation's parent may be another client's.
        parents = {
            key: [own] if (own := key_of(parent, key[1])) in clients[own[0]] else clients[own[0]]
            for key, session in sessions.items()
            if (parent := session.parent_session_id)
        }
        heirs: dict[Key, set[Key]] = defaultdict(set)
        for key, found in parents.items():
            for above in found:
                heirs[above].add(key)
        mates: dict[Key, list[set[Key]]] = defaultdict(list)
        for candidate in self._candidates.values():
            for key in candidate.sessions:
                mates[key].append(candidate.sessions)

        verdicts: dict[Key, str] = {}
        # Each round leaves what an earlier one decided, so that the plainest reason is the one given.
        _spread(verdicts, self._excluded(sessions), heirs, {})
        mixed = {key: f"{MIXED}:{verdict.partition(':')[2]}" for key, verdict in verdicts.items()}
        _spread(verdicts, [*mixed.items(), *self._mixed()], heirs, mates)
        _spread(verdicts, self._unplaced(sessions, parents), heirs, mates)
        judged = ((name, self._verdict(candidate, sessions, verdicts)) for name, candidate in self._candidates.items())
        barred = {name: verdict for name, verdict in judged if verdict}
        side_files = dict(self._side_files(barred))
        self.shared = side_files.keys() - barred.keys()
        return barred | side_files

    def label_late(self, redactor: Redactor | None, among: Collection[str] | None = None) -> list[str]:
        """Give their projects to the sessions that were archived without one and prove to be excluded.

        That lets an erase by project find them. It returns their ids, and the caller holds the lease.
        `among` limits it to some, each named `<id>~<client>`.
        """
        projects = {
            stored.id: valid_text(project)
            for key, stored in self._archived.items()
            if stored.project is None and key in self._parsed and (project := self._parsed[key].project)
            if self._exclusions.mark_for(project) and (among is None or "~".join(key) in among)
        }
        if redactor:
            projects = {name: redactor.in_text(text) for name, text in projects.items()}
        store = self._stores[0]
        if found := stored_sessions(store, projects):
            restate(store, {name: {"project": projects[name]} for name in found})
            rows = [session_row(evolve(session, project=projects[name])) for name, session in found.items()]
            store.table(SESSIONS).upsert(pa.Table.from_pylist(rows, SESSIONS.schema))
        return sorted(found)

    def _side_files(self, verdicts: dict[str, str]) -> Iterator[tuple[str, str]]:
        """An earlier verdict counts too, since the session that brought it about may be gone from its client."""
        files: dict[tuple[str, str, str], dict[str, Head]] = defaultdict(dict)
        for name, candidate in self._candidates.items():
            if head := candidate.sidecar:
                files[head.host, head.path or name, head.name][name] = head
        for claims in files.values():
            found = [verdicts[name] for name in claims if name in verdicts]
            found += (h.withheld for h in claims.values() if h.withheld and self._exclusions.stands(h.withheld))
            marks = (self._exclusions.mark_among(self._candidates[name].traces) for name in claims)
            found += (f"{EXCLUDED}:{mark}" for mark in marks if mark)
            if found:
                yield from dict.fromkeys(claims, min(found, key=lambda verdict: verdict == WAITING)).items()

    def _sessions(self) -> dict[Key, Session]:
        """The candidates' sessions and their ancestors, as stored and as parsed."""
        held = {key for candidate in self._candidates.values() for key in candidate.sessions}
        while wanted := (held | {*_parents(self._parsed), *_parents(self._stored)}) - self._looked_up:
            self._looked_up |= wanted
            names = {name for own, client in wanted for name in (own, f"{own}~{client}")}
            for store in self._stores:
                for session in stored_sessions(store, {valid_text(name) for name in names}).values():
                    key = key_of(session.id, client_of(session.source_agent))
                    self._stored[key] = declared(self._stored.get(key, session), session, overrides=False)
                    if store is self._stores[0]:
                        self._archived[key] = session
        sessions = {key: _blank(key) for key in held} | self._parsed
        return sessions | {k: declared(s, sessions.get(k, s), overrides=False) for k, s in self._stored.items()}

    def _excluded(self, sessions: dict[Key, Session]) -> Iterator[tuple[Key, str]]:
        yield from ((key, verdict) for key, verdict in self._earlier.items() if reason_of(verdict) == EXCLUDED)
        for key, session in sessions.items():
            if mark := self._first_mark(worked_in(session)):
                yield key, f"{EXCLUDED}:{mark}"

    def _mixed(self) -> Iterator[tuple[Key, str]]:
        yield from ((key, verdict) for key, verdict in self._earlier.items() if reason_of(verdict) == MIXED)
        for candidate in self._candidates.values():
            inherited = None if candidate.sidecar else self._exclusions.mark_among(candidate.traces)
            if mark := self._first_mark(sorted(candidate.projects)) or inherited:
                yield from ((key, f"{MIXED}:{mark}") for key in candidate.sessions)

    def _first_mark(self, folders: Iterable[str]) -> str | None:
        return next(filter(None, map(self._exclusions.mark_for, folders)), None)

    def _unplaced(self, sessions: dict[Key, Session], parents: dict[Key, list[Key]]) -> Iterator[tuple[Key, str]]:
        """A subagent that names no project is where its parent is."""
        for key, verdict in self._earlier.items():
            if verdict == WAITING and key not in self._parsed and key not in self._stored:
                yield key, WAITING
        for candidate in self._candidates.values():
            for key in candidate.sessions:
                session = sessions[key]
                placed = session.project or (starter_of(session) and parents.get(key))
                if not placed and self._waits(candidate, session, archived=key in self._archived):
                    yield key, WAITING

    def _waits(self, candidate: Candidate, session: Session, *, archived: bool) -> bool:
        filed = self._exclusions.filed(candidate.adapter, candidate.name)
        if filed == "inside":
            return True
        if archived or candidate.empty or self._include_unknown or (filed == "elsewhere" and candidate.quiet):
            return False
        return self._exclusions.may_cover(candidate.adapter, session)

    def _verdict(self, candidate: Candidate, sessions: dict[Key, Session], verdicts: dict[Key, str]) -> str | None:
        found = {key: verdicts[key] for key in candidate.sessions if key in verdicts}
        if final := [verdict for verdict in found.values() if verdict != WAITING]:
            return max(final)  # "mixed", if any of its sessions is only that
        if not candidate.sessions:  # half a first line holds no session, but may hold a prompt
            return WAITING if self._waits(candidate, _blank(("", candidate.client)), archived=False) else None
        # An heir of a waiting session waits as one without a project would.
        waits = any(self._waits(candidate, sessions[key], archived=key in self._archived) for key in found)
        return WAITING if waits else None


def _spread(
    verdicts: dict[Key, str],
    seeds: Iterable[tuple[Key, str]],
    heirs: dict[Key, set[Key]],
    mates: dict[Key, list[set[Key]]],
) -> None:
    pending, seen = list(seeds), set()
    while pending:
        key, verdict = pending.pop()
        if key not in seen:
            seen.add(key)
            verdicts.setdefault(key, verdict)
            near = heirs.get(key, set()).union(*mates.get(key, ()))
            pending += ((other, verdict) for other in near - seen)


def _parents(sessions: dict[Key, Session]) -> Iterator[Key]:
    return (key_of(s.parent_session_id, client) for (_, client), s in sessions.items() if s.parent_session_id)


def _blank(key: Key) -> Session:
    return Session(id=key[0], source_agent=key[1])
