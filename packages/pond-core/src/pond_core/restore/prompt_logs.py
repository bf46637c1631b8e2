"""What a restore makes of a session's lines from a history of prompts, which no client resumes from."""

from collections.abc import Iterable

from pond_core.context import Context
from pond_core.model.notices import STAND_IN, is_prompt_log
from pond_core.model.records import Session
from pond_core.operations.style import counted
from pond_core.restore.lines import heads_of
from pond_core.store import where
from pond_core.store.heads import Head
from pond_core.store.originals import ArchivedFile, archived_files
from pond_core.store.schema import MESSAGES


def only_logged(heads: Iterable[Head]) -> set[str]:
    """The sessions of which these sources have nothing but such lines."""
    sessions: dict[bool, set[str]] = {True: set(), False: set()}
    for head in (head for head in heads if head.revisions and not head.sidecar_of):
        sessions[is_prompt_log(head.name)].update(head.sessions)
    return sessions[True] - sessions[False]


def has_only_prompts(context: Context, session: Session) -> bool:
    return session.id in only_logged(heads_of(context, [session.id]))


def prompt_logs(context: Context, session: Session) -> list[ArchivedFile]:
    return [file for file in archived_files(context.store, session.id) if is_prompt_log(file.name)]


def untranscribed(context: Context, session: Session) -> list[str]:
    """A note, if the lines go on after the transcript."""
    prefix = session.options.get(STAND_IN)
    if not (prefix and prompt_logs(context, session)) or has_only_prompts(context, session):
        return []
    standing = where.all_of(where.starts_with("message_id", str(prefix)), "role = 'user' AND NOT superseded")
    count = context.store.table(MESSAGES).select("session_id", [session.id], ["seq"], standing).num_rows
    lack = f"its transcript ends {counted(count, 'prompt')} before the client's history of prompts does"
    return [f"{lack}; `pond get-session {session.id}` shows what came later"] if count else []
