"""`Archive.resume`: choose between native and foreign, plan every file, and only then write."""

import os
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from attrs import evolve

from pond_core.access.moves import Moves
from pond_core.adapters.protocol import Adapter, Renderer, RestoredFile, Resumer, Target
from pond_core.config import ProjectsConfig
from pond_core.context import Context
from pond_core.errors import InvalidRequest, RestoreUnsupported, VerificationFailed, WriteFailed
from pond_core.isolation import CallFailed, default_roots
from pond_core.model.clients import client_of
from pond_core.model.notices import is_prompt_log
from pond_core.model.records import Session
from pond_core.operations.resume import RestoredSession, ResumeRequest, ResumeResponse
from pond_core.reading.listing import heading
from pond_core.restore.apart import both_lines
from pond_core.restore.carried import turns_elsewhere
from pond_core.restore.catch_up import is_usual_store, last_session, named_session, sync_machine
from pond_core.restore.destination import survey, write_files
from pond_core.restore.folders import idle_moves, new_folder
from pond_core.restore.foreign import foreign_plan
from pond_core.restore.lines import furthest_copies
from pond_core.restore.native import native_plans
from pond_core.restore.plan import Plan, folder_of, with_legal_names
from pond_core.restore.prompt_logs import has_only_prompts
from pond_core.restore.revisions import loss_notes
from pond_core.restore.standing import Judge, Standing
from pond_core.store.originals import archived_files, file_revisions

_MIN_TOKENS = 1000


def resume(context: Context, request: ResumeRequest) -> ResumeResponse:
    check(request)
    if request.to is not None:
        context.registry().get(request.to)  # a slip is told before any sync
    sync = request.sync and not (request.exact or request.revision)
    if request.id is None:
        session, warnings = last_session(context, request, request.progress, sync=sync)
    else:
        if sync and is_usual_store(context) and context.labels():
            sync_machine(context, request.progress)  # it may have gone on in any other client
        session, warnings = named_session(context, request.id, request, request.progress, sync=sync)
    response = restore_session(context, request, session)
    warnings += idle_moves(context, request.moved, [folder_of(session)], any_will_do=True)
    return evolve(response, notes=(*warnings, *turns_elsewhere(context, session), *response.notes))


def restore_session(context: Context, request: ResumeRequest, session: Session) -> ResumeResponse:
    client = client_of(session.source_agent) if request.to is None else context.registry().get(request.to).name
    adapter = context.registry().adapters.get(client)
    if client != client_of(session.source_agent) and not isinstance(adapter, Renderer):
        raise RestoreUnsupported(f"Pond only reads {client}; {_choose_another(context)}")
    root, cwd = _root(context, request, client, adapter), _cwd(context, request, session, adapter)
    target = Target(
        root=root, session_id=session.id, cwd=cwd, now=datetime.now(UTC), moved=cwd is not None, exact=request.exact
    )
    plans = [*map(with_legal_names, _plans(context, request, session, client, target))]
    present = survey(root, _distinct(plans), _judge(context, request, plans, adapter))
    notes = [*plans[0].notes, *_notes(context, plans, client, target)]
    if cwd and request.cwd is None:
        notes.append(f"the session was held in {folder_of(session)}, and goes on in {cwd}; --cwd DIR chooses another")
    both, told = both_lines(context, plans, present, client, target, request.max_tokens)
    if added := [plan for plan in both if plan not in plans]:
        present |= survey(root, _distinct(added), _judge(context, request, added, adapter))
    kept = write_files(root, _distinct(both), present)
    notes += (f"the file's earlier state had bookkeeping of its own, and is kept as {path}" for path in kept)
    return ResumeResponse(
        adapter=client,
        out_dir=str(root),
        sessions=tuple(_outcome(plan, root, present) for plan in both),
        notes=(*told, *notes),
        title=session.title or (session.preview and heading(context, session).name),
        went_apart=bool(told),
    )


def check(request: ResumeRequest) -> None:
    if request.last == (request.id is not None):
        raise InvalidRequest("give a session's id or title, or else --last for this repository's latest")
    if request.exact and request.moved:
        raise InvalidRequest("--exact changes nothing and --map changes sessions' folders; give only one of them")
    ProjectsConfig(moved=dict(request.moved or {}))
    if request.exact and request.cwd is not None:
        raise InvalidRequest("--exact changes nothing and --cwd changes the session's folder; give only one of them")
    if request.max_tokens < _MIN_TOKENS:
        raise InvalidRequest(f"--max-tokens must be at least {_MIN_TOKENS}")


def _root(context: Context, request: ResumeRequest, client: str, adapter: Adapter | None) -> Path:
    if request.out_dir is not None:
        return Path(os.path.normpath(Path(request.out_dir).expanduser().absolute()))
    roots: list[Path] = []
    with suppress(CallFailed):
        roots = default_roots(adapter, context.env) if adapter else []
    if not roots or not isinstance(adapter, Resumer):
        lack = f"Pond cannot resume sessions in {client}" if adapter else f"no adapter for {client} is installed"
        raise InvalidRequest(f"{lack}; give --out-dir DIR for the archived files, or {_choose_another(context)}")
    return roots[0].absolute()


def _cwd(context: Context, request: ResumeRequest, session: Session, adapter: Adapter | None) -> str | None:
    if request.cwd is not None:
        return str(Path(request.cwd).expanduser().resolve())
    if request.exact or not isinstance(adapter, Renderer):
        return None
    return new_folder(
        context, session, Moves.typed({**context.config.projects.moved, **(request.moved or {})}, context.env)
    )


def _plans(context: Context, request: ResumeRequest, session: Session, client: str, target: Target) -> list[Plan]:
    adapter = context.registry().adapters.get(client)
    lost: list[str] = []
    if client == (own := client_of(session.source_agent)):
        if target.moved and not isinstance(adapter, Renderer):
            raise InvalidRequest(f"sessions of {client} cannot be moved with --cwd; {_choose_another(context)}")
        place = partial(_cwd, context, evolve(request, cwd=None), adapter=adapter)
        plans = native_plans(context, session, adapter, target, place, request.revision)
        if plans and (plans[0].loads or not target.moved):
            return plans
        lost = [] if plans else loss_notes(context, session)
        if lost and (request.exact or not isinstance(adapter, Renderer)):
            raise VerificationFailed(
                f"{lost[0]}; or {'leave out --exact and ' * request.exact}{_choose_another(context)}"
            )
        if request.exact or not isinstance(adapter, Renderer):
            lack = f"session {session.id} was ingested as events, so it has no files of its own"
            lack = f"only the prompts of session {session.id} are left" if has_only_prompts(context, session) else lack
            raise RestoreUnsupported(f"{lack}; {'leave out --exact and ' * request.exact}{_choose_another(context)}")
    if request.exact:
        raise InvalidRequest(f"--exact gives back a session's own bytes, and this one's client is {own}")
    if request.revision:
        raise InvalidRequest("a revision is restored only for the client that wrote it; leave out `to`")
    assert isinstance(adapter, Renderer)
    files = [
        file
        for file in archived_files(context.store, session.id)
        if file.adapter == own and not is_prompt_log(file.name)
    ]
    copies = furthest_copies(context, session, context.registry().adapters.get(own), files)
    without = copies.beside(copies.lines[0]) if copies.lines else ()
    plan = foreign_plan(context, session, client, adapter, target, request.max_tokens, without)
    told = (f"{note}; this session was made from its archived messages" for note in lost)
    return [evolve(plan, copies=copies, notes=(*told, *plan.notes))]


def _choose_another(context: Context) -> str:
    clients = [name for name, adapter in context.registry().adapters.items() if isinstance(adapter, Renderer)]
    return f"choose a client with --to: {', '.join(clients)}" if clients else "install an adapter that can restore"


def _distinct(plans: list[Plan]) -> list[RestoredFile]:
    files: dict[str, RestoredFile] = {}
    for file in (file for plan in plans for file in plan.files):
        if (first := files.setdefault(file.name, file)) is not file and first.read() != file.read():
            detail = f"two different files would both be {file.name}"
            raise WriteFailed(f"{detail}; nothing was written; try --exact", detail=detail)
    return list(files.values())


def _judge(
    context: Context, request: ResumeRequest, plans: list[Plan], adapter: Adapter | None
) -> Callable[[Path, RestoredFile], Standing | None]:
    """Only bytes count where just those were asked for, and where a redaction has changed the words."""
    owners = {file.name: plan for plan in plans for file in plan.files}

    def standing(path: Path, file: RestoredFile) -> Standing | None:
        plan = owners[file.name]
        is_literal = (request.exact or request.revision or plan.redacted) and file.name in plan.verbatim

        def archived() -> Iterable[Iterable[bytes]]:
            histories = file_revisions(context.store, plan.session.id).values()
            return (each.chunks() for history in histories for each in history if each.size == path.stat().st_size)

        judge = Judge(None if is_literal else adapter, context.config.sync.host, archived)
        return judge.standing(path, file, is_made=file.name not in plan.verbatim)

    return standing


def _outcome(plan: Plan, root: Path, present: Mapping[str, Standing]) -> RestoredSession:
    existing = [file for file in plan.files if file.name in present and not present[file.name].is_behind]
    written = [file for file in plan.files if file not in existing]
    return RestoredSession(
        session_id=plan.session.id,
        source_agent=plan.session.source_agent,
        actual_fidelity=plan.fidelity,
        restored_id=plan.restored_id,
        resume_command=plan.command,
        files=tuple(str(root / file.name) for file in plan.files),
        existing=tuple(str(root / file.name) for file in existing),
        forwarded=tuple(str(root / file.name) for file in written if file.name in present),
        changes=tuple(f"{file.name.rpartition('/')[2]}: {change}" for file in written for change in file.changes),
        omitted=plan.omitted,
        redacted=plan.redacted,
    )


def _notes(context: Context, plans: list[Plan], client: str, target: Target) -> list[str]:
    adapter = context.registry().adapters.get(client)
    notes = {
        "the archive was redacted, so a marker stands where a secret was": any(plan.redacted for plan in plans),
        f"the folder {target.cwd} does not exist yet": target.cwd is not None and not Path(target.cwd).is_dir(),
        f"no adapter for {client} is installed, so these are the archived bytes as they are": adapter is None,
        f"to continue this conversation, {_choose_another(context)}": not isinstance(adapter, Resumer),
    }
    return [note for note, applies in notes.items() if applies]
