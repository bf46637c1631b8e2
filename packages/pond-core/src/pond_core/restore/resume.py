"""`Archive.resume`: choose between native and foreign, plan every file, and only then write."""

import os
from datetime import UTC, datetime
from pathlib import Path

from pond_core.adapters.protocol import Adapter, Renderer, RestoredFile, Target
from pond_core.context import Context
from pond_core.errors import InvalidRequest, RestoreUnsupported, WriteFailed
from pond_core.model.clients import client_of
from pond_core.model.records import Session
from pond_core.operations.resume import RestoredSession, ResumeRequest, ResumeResponse
from pond_core.reading.lookup import find_session
from pond_core.restore.destination import holds_conversation, starts_with, write_files
from pond_core.restore.foreign import foreign_plan
from pond_core.restore.native import native_plans
from pond_core.restore.plan import Plan

_MIN_TOKENS = 1000


def resume(context: Context, request: ResumeRequest) -> ResumeResponse:
    _check(request)
    to = None if request.to is None else context.registry().get(request.to).name
    session = find_session(context, request.id)
    client = to or client_of(session.source_agent)
    adapter = context.registry().adapters.get(client)
    if client != client_of(session.source_agent) and not isinstance(adapter, Renderer):
        raise RestoreUnsupported(f"Pond only reads {client}; {_choose_another(context)}")
    target = Target(
        root=_root(context, request, client, adapter),
        session_id=session.id,
        cwd=None if request.cwd is None else str(Path(request.cwd).expanduser().resolve()),
        now=datetime.now(UTC),
        moved=request.cwd is not None,
        exact=request.exact,
    )
    plans = _plans(context, request, session, client, target)
    existing = _write(plans, adapter, target.root)
    return ResumeResponse(
        adapter=client,
        out_dir=str(target.root),
        sessions=tuple(_outcome(plan, target.root, existing) for plan in plans),
        notes=(*plans[0].notes, *_notes(context, plans, client, target)),
    )


def _check(request: ResumeRequest) -> None:
    if request.exact and request.cwd is not None:
        raise InvalidRequest("--exact changes nothing and --cwd changes the session's folder; give only one of them")
    if request.max_tokens < _MIN_TOKENS:
        raise InvalidRequest(f"--max-tokens must be at least {_MIN_TOKENS}")


def _root(context: Context, request: ResumeRequest, client: str, adapter: Adapter | None) -> Path:
    if request.out_dir is not None:
        return Path(os.path.normpath(Path(request.out_dir).expanduser().absolute()))
    roots = list(adapter.default_roots(context.env)) if adapter else []
    if not roots or not isinstance(adapter, Renderer):
        lack = f"Pond cannot resume sessions in {client}" if adapter else f"no adapter for {client} is installed"
        raise InvalidRequest(f"{lack}; give --out-dir DIR for the archived files, or {_choose_another(context)}")
    return roots[0].absolute()


def _plans(context: Context, request: ResumeRequest, session: Session, client: str, target: Target) -> list[Plan]:
    adapter = context.registry().adapters.get(client)
    if client == (own := client_of(session.source_agent)):
        if target.moved and not isinstance(adapter, Renderer):
            raise InvalidRequest(f"a {client} session cannot be moved with --cwd; {_choose_another(context)}")
        plans = native_plans(context, session, adapter, target)
        if plans and (plans[0].loads or not target.moved):
            return plans
        if request.exact or not isinstance(adapter, Renderer):
            lack = f"session {session.id} was ingested as events, so it has no files of its own"
            raise RestoreUnsupported(f"{lack}; {'leave out --exact and ' * request.exact}{_choose_another(context)}")
    if request.exact:
        raise InvalidRequest(f"--exact gives back a session's own bytes, and this one's client is {own}")
    assert isinstance(adapter, Renderer)
    return [foreign_plan(context, session, client, adapter, target, request.max_tokens)]


def _choose_another(context: Context) -> str:
    clients = [name for name, adapter in context.registry().adapters.items() if isinstance(adapter, Renderer)]
    return f"choose a client with --to: {', '.join(clients)}" if clients else "install an adapter that can restore"


def _write(plans: list[Plan], adapter: Adapter | None, root: Path) -> set[str]:
    files: dict[str, RestoredFile] = {}
    for file in (file for plan in plans for file in plan.files):
        if (first := files.setdefault(file.name, file)) is not file and first.read() != file.read():
            detail = f"two different files would both be {file.name}"
            raise WriteFailed(f"{detail}; nothing was written; try --exact", detail=detail)
    verbatim = {name for plan in plans for name in plan.verbatim}

    def holds(path: Path, file: RestoredFile) -> bool:
        if starts_with(path, file.chunks()):
            return True
        return adapter is not None and file.name not in verbatim and holds_conversation(adapter, path, file)

    return write_files(root, list(files.values()), holds)


def _outcome(plan: Plan, root: Path, existing: set[str]) -> RestoredSession:
    written = [file for file in plan.files if file.name not in existing]
    return RestoredSession(
        session_id=plan.session.id,
        source_agent=plan.session.source_agent,
        actual_fidelity=plan.fidelity,
        restored_id=plan.restored_id,
        resume_command=plan.command,
        files=tuple(str(root / file.name) for file in plan.files),
        existing=tuple(str(root / file.name) for file in plan.files if file.name in existing),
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
        f"to continue this conversation, {_choose_another(context)}": not isinstance(adapter, Renderer),
    }
    return [note for note, applies in notes.items() if applies]
