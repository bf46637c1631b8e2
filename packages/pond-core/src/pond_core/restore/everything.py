"""Restoring many sessions at once, as on a new machine. One that fails stops no other."""

from collections import Counter
from pathlib import Path

from pond_common import shells
from pond_core.adapters.protocol import Resumer
from pond_core.context import Context
from pond_core.errors import AlreadyExists, InvalidRequest, VerificationFailed, WriteFailed
from pond_core.model.clients import client_of
from pond_core.operations.resume import ResumeAllRequest, ResumeAllResponse, ResumeRequest, Unrestored
from pond_core.operations.style import counted
from pond_core.reading.filters import unmatched
from pond_core.reading.listing import last_active_first
from pond_core.reading.lookup import find_session
from pond_core.restore.catch_up import sync_machine
from pond_core.restore.folders import idle_moves
from pond_core.restore.plan import folder_of
from pond_core.restore.prompt_logs import only_logged
from pond_core.restore.resume import check, restore_session
from pond_core.store.heads import load_heads


def resume_all(context: Context, request: ResumeAllRequest) -> ResumeAllResponse:
    to = request.to and context.registry().get(request.to).name
    warnings = (sync_machine(context, request.progress) or []) if request.sync and not request.exact else []
    # The oldest first, since clients order their lists by when a file was written.
    rows = last_active_first(context, request, ["source_agent"]).to_pylist()[::-1]
    result = ResumeAllResponse(warnings=warnings + unmatched(context, request, found=bool(rows)))
    read_only: Counter[str] = Counter()
    unanswered = (
        set() if request.exact else only_logged(load_heads(context.store)) & {row["session_id"] for row in rows}
    )
    rows = [row for row in rows if row["session_id"] not in unanswered]
    folders: list[str | None] = []
    for done, row in enumerate(rows):
        if request.progress:
            request.progress("Restoring", done, len(rows))
        client = to or client_of(row["source_agent"])
        if not (to or request.out_dir or isinstance(context.registry().adapters.get(client), Resumer)):
            read_only[client] += 1
            continue
        one = ResumeRequest(
            row["session_id"],
            to=to,
            out_dir=request.out_dir and Path(request.out_dir, client),
            exact=request.exact,
            max_tokens=request.max_tokens,
            moved=request.moved,
        )
        check(one)
        folders.append(folder_of(session := find_session(context, row["session_id"])))
        try:
            result.restored.append(restored := restore_session(context, one, session))
        except (AlreadyExists, InvalidRequest, VerificationFailed, WriteFailed) as error:
            result.failed.append(Unrestored(row["session_id"], error.message))
        else:
            result.imports.extend(_import_step(restored.sessions[0].resume_command))
    result.warnings.extend(idle_moves(context, request.moved, folders))
    if unanswered:
        passed = f"passed over {counted(len(unanswered), 'session')} of which only the prompts are left"
        result.warnings.append(f"{passed}; `pond resume ID` starts a new session from one")
    result.read_only.update(read_only)
    return result


def _import_step(command: str | None) -> list[str]:
    """All of a resume command but its last step, if that is more than a change of folder."""
    steps, cwd = shells.parsed(command or "") or ([], None)
    return [shells.line(steps[:-1], cwd, "sh")] if steps[1:] else []
