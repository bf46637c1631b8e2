"""Restoring a session to its own client, from the archived bytes."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from pathlib import Path

from attrs import evolve

from pond_core.access.checkouts import is_folder
from pond_core.adapters.protocol import Adapter, FormatJudge, NativeRestorer, RestoredFile, Resumer, Target
from pond_core.context import Context
from pond_core.model.clients import client_of
from pond_core.model.lineage import starter_of, walk
from pond_core.model.records import Session
from pond_core.reading.lookup import children, load_sessions
from pond_core.restore.lines import Copies, furthest_copies
from pond_core.restore.plan import Plan, calling, folder_of
from pond_core.restore.prompt_logs import has_only_prompts, prompt_logs, untranscribed
from pond_core.restore.revisions import choose_files
from pond_core.store import where
from pond_core.store.originals import ArchivedFile


def native_plans(
    context: Context,
    session: Session,
    adapter: Adapter | None,
    target: Target,
    place: Callable[[Session], str | None],
    revision: int | None = None,
) -> list[Plan]:
    """The session, its descendants and what they require. Empty if the session has no files of its own.

    `place` gives the new folder of a relative that is a session of its own, if it has one.
    """
    plans: list[Plan] = []
    claimed: set[str] = set()
    notes: list[str] = []
    moved = {session.id: target.cwd} if target.moved else {}
    client = client_of(session.source_agent)
    for member in _family(context, session, client):
        choice = choose_files(
            context, member, adapter, revision if member is session else None, needed=member is session
        )
        is_literal = target.exact or (revision and member is session)
        copies = Copies(choice.files) if is_literal else furthest_copies(context, member, adapter, choice.files)
        archived = copies.files
        if member is session and copies.scattered and not target.moved and (folder := _folder_here(session, copies)):
            target, moved = evolve(target, cwd=folder, moved=True), {session.id: folder}  # its bytes may name another
        notes += choice.notes
        logs = prompt_logs(context, member) if target.exact else []
        if member is session and all(file.sidecar for file in archived):
            if not (logs and has_only_prompts(context, session)):
                return []
            archived, logs, adapter = [*archived, *logs], [], None  # its client can do nothing with them
        if (starter := starter_of(member)) in moved:
            moved[member.id] = moved[starter]
        elif member is not session and not starter and (folder := place(member)):
            moved[member.id] = folder
        own = evolve(
            target,
            session_id=member.id.removesuffix(f"~{client_of(member.source_agent)}"),
            cwd=moved.get(member.id) or folder_of(member),
            moved=member.id in moved,
        )
        if archived:
            plan = _plan(member, [file for file in archived if file.name not in claimed], adapter, own)
            added = [RestoredFile(name=log.name, content=log.chunks) for log in logs]
            verbatim = plan.verbatim.union(log.name for log in logs)
            plans.append(evolve(plan, copies=copies, files=[*plan.files, *added], verbatim=verbatim))
        claimed.update(file.name for file in archived)
    notes += untranscribed(context, session)
    absent = {needed for plan in plans for needed in plan.session.requires} - {plan.session.id for plan in plans}
    notes += [f"the client also needs the session {needed}, which is not in the archive" for needed in sorted(absent)]
    return [evolve(plans[0], notes=(*dict.fromkeys(notes), *_warnings(plans[0], target))), *plans[1:]]


def _folder_here(session: Session, copies: Copies) -> str | None:
    folders = (folder_of(session), *(folder for line in (*copies.lines, *copies.behind) for folder in line.folders))
    return next((folder for folder in folders if folder and is_folder(folder)), None)


def _family(context: Context, session: Session, client: str) -> list[Session]:
    """The session, then its descendants of the same client by generation, then the sessions that they require."""
    by_id = attrgetter("id")

    def born(members: list[Session]) -> list[Session]:
        found = children(context, [member.id for member in members])
        return sorted((child for child in found if client_of(child.source_agent) == client), key=by_id)

    def required(members: list[Session]) -> list[Session]:
        needed = {name for member in members for name in member.requires}
        return sorted(load_sessions(context, where.is_in("session_id", needed)), key=by_id)

    return walk(walk([session], born, by_id), required, by_id)


def _plan(session: Session, archived: list[ArchivedFile], adapter: Adapter | None, target: Target) -> Plan:
    ordered = sorted(archived, key=lambda file: file.sidecar)
    files = originals = [RestoredFile(name=file.name, content=file.chunks, context=file.context) for file in ordered]
    command = None
    with calling(client_of(session.source_agent)):
        loads = not isinstance(adapter, FormatJudge) or adapter.can_load(originals)
        if files and isinstance(adapter, NativeRestorer):
            files = list(adapter.restore(originals, target))
        target = evolve(target, session_id=next(filter(None, (file.session_id for file in files)), target.session_id))
        if files and isinstance(adapter, Resumer) and session.relation != "subagent":
            # Most clients resume from any folder, and none would be started by a `cd` that fails.
            gone = not target.moved and not Path(target.cwd or "").is_dir()
            command = adapter.resume_command(files, evolve(target, cwd=None) if gone else target)
    return Plan(
        session=session,
        fidelity="native",
        restored_id=target.session_id,
        files=files,
        command=command,
        loads=loads,
        verbatim=frozenset(file.name for file in files if any(file.content is one.content for one in originals)),
        redacted=any(file.redacted for file in archived),
    )


def _warnings(plan: Plan, target: Target) -> Iterator[str]:
    session = plan.session
    if session.relation == "subagent":
        yield f"a subagent cannot be resumed by itself; restore its parent, {session.parent_session_id}, or use --to"
    if not plan.loads:
        client = client_of(session.source_agent)
        yield f"{client} no longer loads this format; with --cwd DIR, it is restored as a new session"
    elif plan.command and not target.moved and (folder := folder_of(session)) and not Path(folder).is_dir():
        yield f"the session's folder {folder} is not on this machine; --cwd DIR moves the session to one that is"
