"""Erasing sessions: what goes with them, what stays, and the tombstones."""

import difflib
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime
from pathlib import Path

import xxhash

from pond_common.paths import Projects, as_folder, as_typed
from pond_core.access.repository import Repository
from pond_core.adapters.jsonl import record_bytes
from pond_core.context import Context
from pond_core.erase.tombstones import meant_by
from pond_core.erase.traces import leave_traces
from pond_core.errors import InvalidRequest, NotFound
from pond_core.model.days import local, start_of, time_zone
from pond_core.model.lineage import starter_of, with_descendants
from pond_core.model.notices import STAND_IN
from pond_core.model.records import Session
from pond_core.operations.erase import ErasedSession, EraseReport, EraseRequest
from pond_core.operations.style import counted
from pond_core.reading.filters import projects_matching as projects_like
from pond_core.reading.lookup import find_session, load_sessions
from pond_core.store.heads import INGEST, Head, load_heads, select_heads
from pond_core.store.redaction.redactor import MIN_BYTES, line_tombstone
from pond_core.store.redaction.scrub import SourceBytes, each_source, is_erased
from pond_core.store.schema import MESSAGES
from pond_core.store.tombstones import Tombstone, Tombstones, write_tombstones
from pond_core.store.vault import StoreVault
from pond_core.writing.folders import worked_in
from pond_core.writing.leftovers import would_sweep
from pond_core.writing.logged_prompts import logged_apart
from pond_core.writing.recovery import Finished, finish_recorded, open_gate
from pond_core.writing.spilled import spilled_only_by
from pond_core.writing.tombstones import session_tombstones, with_subagents
from pond_core.writing.visits import folders_visited

_MAX_NEAR = 5


def erase(context: Context, request: EraseRequest) -> EraseReport:
    store, zone = context.store, time_zone(request.timezone)
    limit = start_of(request.before, zone) if request.before else None
    with store.lease():
        tombstones = open_gate(context, dry_run=request.dry_run).tombstones
        sessions = {session.id: session for session in load_sessions(context)}
        done = [given for given in request.ids if _was_erased(given, sessions, tombstones.sessions)]
        named = _named(context, request, sessions, done, limit)
        chosen = with_subagents(sessions.values(), named)
        while (copies := _carriers(context, sessions, chosen)) and request.include_continuations:
            chosen = with_subagents(sessions.values(), chosen | copies)
        heads = [head for head in load_heads(store) if head.sidecar_of in chosen or chosen.intersection(head.sessions)]
        erased = frozenset(chosen)
        shared = [head for head in heads if head.revisions and not is_erased(head, erased)]
        lines = [*_line_tombstones(context, shared, chosen), *_output_tombstones(context, sessions, chosen)]
        lines += _logged_tombstones(context, [sessions[name] for name in chosen])
        new, finished = session_tombstones((sessions[name] for name in chosen), tombstones), Finished()
        if (chosen or done) and request.dry_run:
            finished = Finished(*would_sweep(context, Tombstones.of([*tombstones.rows, *new])))
        elif chosen or done:
            leave_traces(context, sessions, chosen)
            write_tombstones(store, [*new, *lines])
            finished = finish_recorded(context, request.progress, "erase", again=True)
    on_disk = [head for head in heads if head.adapter != INGEST and head.path]
    return EraseReport(
        dry_run=request.dry_run,
        cutoff=local(limit, zone).isoformat(" ", "minutes") if limit else None,
        erased=[_described(sessions[name]) for name in sorted(chosen)],
        continuations=[_described(sessions[name]) for name in sorted(copies)],
        rewritten=sorted({name for head in shared for name in head.sessions} - chosen),
        client_files=sorted({h.path if h.host == context.config.sync.host else f"{h.host}:{h.path}" for h in on_disk}),
        leftovers=finished.leftovers,
        unreached=finished.unreached,
        warnings=[
            *(f"{given} was erased already" for given in done),
            *(f"{name} is of another project, and goes whole as it also used {to}" for name, to in named.items() if to),
            *_stranded(sessions, chosen),
            *(_unplaced(sessions, chosen) if request.project else ()),
            *_other_checkouts(context, request.project),
        ],
    )


def _was_erased(given: str, sessions: Collection[str], erased: Collection[str]) -> bool:
    """A command that is run again must not go on to another session whose id starts the same way."""
    meant = meant_by(given, {*sessions, *erased})
    return bool(meant) and meant.issubset(erased)


def _stranded(sessions: Mapping[str, Session], chosen: set[str]) -> Iterator[str]:
    for session in sessions.values():
        if session.id not in chosen and (needed := chosen.intersection(session.requires)):
            yield f"{session.id} reads its earlier history from {min(needed)}; its client cannot resume it without that"


def _unplaced(sessions: Mapping[str, Session], chosen: set[str]) -> Iterator[str]:
    if count := sum(not s.project and s.id not in chosen for s in sessions.values() if s.options.get(STAND_IN)):
        yield f"kept {counted(count, 'session')} of which too little is left to tell the project; erase those by id"


def _other_checkouts(context: Context, project: str | None) -> Iterator[str]:
    """A listing takes them for the same repository, but an erase takes only the folder that it was given."""
    if project and os.path.lexists(folder := Path(as_typed(project, context.env), ".git").absolute()):
        taken, repository = Projects(below=[str(folder.parent)]), Repository.around(folder.parent)
        if others := [each for each in repository.projects(context.labels()) if each not in taken]:
            yield f"sessions of this repository in other folders stay: {', '.join(others)}"


def _named(
    context: Context, request: EraseRequest, sessions: Mapping[str, Session], done: list[str], limit: datetime | None
) -> dict[str, str | None]:
    """Each with the folder that it also worked in, if only that puts it in the project."""
    if request.project is not None and not request.project.strip():
        raise InvalidRequest("the project to erase is empty; name one, or leave it out")
    if request.ids and (request.project or request.before):
        raise InvalidRequest("erase takes ids, or --project and --before, but not both")
    if request.ids:
        return {find_session(context, given).id: None for given in request.ids if given not in done}
    if not (request.project or request.before):
        raise InvalidRequest("name what to erase: session ids, --project or --before")
    within = _within(context, request.project, sessions) if request.project else dict.fromkeys(sessions)
    return {
        session.id: within[session.id]
        for session in sessions.values()
        if session.id in within
        and (limit is None or (session.updated_at is not None and session.updated_at < limit))
        # Age alone does not take a subagent from a parent that stays.
        and not (limit and starter_of(session) in sessions)
    }


def _within(context: Context, typed: str, sessions: Mapping[str, Session]) -> dict[str, str | None]:
    """What only looks like the folder is named and never taken: an erase cannot be undone."""
    known = {folder for session in sessions.values() for folder in worked_in(session)}
    visits = {(name, project) for name, project in folders_visited(context) if name in sessions}
    for text in (typed, typed.strip(), as_folder(typed.strip())):
        folder = Projects.typed([text], context.env)
        inside = {project for project in known.union(project for _, project in visits) if project in folder}
        if inside:
            began = dict.fromkeys(
                session.id for session in sessions.values() if inside.intersection(worked_in(session))
            )
            return {name: project for name, project in sorted(visits) if project in inside} | began
    text = as_typed(text, context.env)
    near = projects_like(context, f"lit:{text}")[:_MAX_NEAR] or difflib.get_close_matches(text, known, _MAX_NEAR)
    advice = f"near it: {', '.join(near)}" if near else "`pond usage --by project` lists the projects"
    raise NotFound(f"no session's project is at or below {text!r}; {advice}", near=near)


def _carriers(context: Context, sessions: Mapping[str, Session], chosen: set[str]) -> set[str]:
    """The other sessions that descend from these, or hold copies of their history."""
    table = context.store.table(MESSAGES)
    own = table.select("session_id", chosen, ["identity"], "identity IS NOT NULL AND NOT replayed")[
        "identity"
    ].to_pylist()
    copies = (table.select("identity", set(own), ["session_id"]), table.select("copied_from", chosen, ["session_id"]))
    found = {name for rows in copies for name in rows["session_id"].to_pylist() if name in sessions}
    return (found | with_descendants(chosen, {s.id: s.parent_session_id for s in sessions.values()})) - chosen


def _line_tombstones(context: Context, shared: Sequence[Head], chosen: Collection[str]) -> Iterator[Tombstone]:
    """A message's digest is the hash of its line, so its record is found in a shared original without any adapter."""
    if not shared:
        return
    rows = context.store.table(MESSAGES).select("head", {head.id for head in shared}, ("head", "session_id", "digest"))
    digests: dict[tuple[str, bool], set[int]] = defaultdict(set)
    sources = {head.id: head.source for head in shared}
    for row in rows.to_pylist():
        digests[sources[row["head"]], row["session_id"] in chosen].add(row["digest"] % 2**64)
    for source in each_source(StoreVault(context.store), shared):
        name = source.heads[0].source
        wanted = digests[name, True] - digests[name, False]
        lines = _lines(source, wanted)
        if len(lines) < len(digests[name, True]):
            others = sorted({session for head in source.heads for session in head.sessions} - set(chosen))
            raise InvalidRequest(
                f"{source.heads[0].path} also holds {', '.join(others)}, and its records cannot be told apart; "
                "erase those too"
            )
        yield from (line_tombstone(line, name) for line in lines)


def _logged_tombstones(context: Context, sessions: Sequence[Session]) -> Iterator[Tombstone]:
    """Their prompts may have been archived apart, from a history that did not say whose they were."""
    rows = logged_apart(context.store, sessions)
    wanted = {row["digest"] % 2**64 for row in rows}
    heads = select_heads(context.store, "id", {row["head"] for row in rows}) if rows else []
    for source in each_source(StoreVault(context.store), heads):
        yield from (line_tombstone(line, source.heads[0].source) for line in _lines(source, wanted))


def _lines(source: SourceBytes, digests: Collection[int]) -> set[bytes]:
    lines = (record_bytes(line) for blocks in source.chains for line in b"".join(source.read(blocks)).split(b"\n"))
    return {line for line in lines if xxhash.xxh3_64_intdigest(line) in digests}


def _output_tombstones(
    context: Context, sessions: Mapping[str, Session], chosen: Collection[str]
) -> Iterator[Tombstone]:
    """A subagent's spilled output may be a side file of its parent, which stays. That file is blanked whole."""
    if all((starter_of(sessions[name]) or name) in chosen for name in chosen):
        return
    heads = select_heads(context.store, "source", spilled_only_by(context.store, chosen))
    for source in each_source(StoreVault(context.store), [h for h in heads if h.sidecar_of not in chosen]):
        outputs = {b"".join(source.read(blocks)) for blocks in source.chains}
        yield from (line_tombstone(output, source.heads[0].source) for output in outputs if len(output) >= MIN_BYTES)


def _described(session: Session) -> ErasedSession:
    return ErasedSession(
        session_id=session.id,
        source_agent=session.source_agent,
        project=session.project,
        title=session.title or session.preview,
        message_count=session.message_count,
    )
