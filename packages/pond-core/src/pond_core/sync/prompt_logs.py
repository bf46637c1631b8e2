"""Deciding about the lines that a history of prompts has of a session which its client has deleted.

They stay a side file if the archive has the conversation, and are parsed if they tell more.
"""

import hashlib
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from attrs import evolve

from pond_core.adapters.prompt_history import Logged, PromptLog
from pond_core.adapters.protocol import Source
from pond_core.model.clients import client_of
from pond_core.model.notices import ASIDE
from pond_core.parsing.jobs import ClientBytes, Job
from pond_core.store.schema import MESSAGES, SESSIONS
from pond_core.store.store import Store
from pond_core.writing.excluded_sources import Key, key_of
from pond_core.writing.gate import Gate
from pond_core.writing.logged_prompts import PromptsNear, comes_after

EARLY, REPEATED, UNTRACED = "early", "repeated", "untraced"
"""The verdicts on lines whose transcript may be about to appear, that are archived in one, or that may be erased."""

_TRANSCRIPT_SECONDS = 30  # a client logs a prompt first, and writes its transcript once the hooks have run
_HASH = "project_sha256"


def is_orphaned_log(source: Source) -> bool:
    return source.orphaned and isinstance(source.read, PromptLog)


def judge_prompt_logs(store: Store, gate: Gate, jobs: Sequence[Job]) -> tuple[list[Job], dict[int, str]]:
    """The jobs as they are to be done, and the verdicts on those that stay out."""
    logs = [
        (job, log, list(log.entries()))
        for job in jobs
        if isinstance(job.input, ClientBytes) and job.input.source.orphaned
        if isinstance(log := job.input.source.read, PromptLog)
    ]
    if not logs:
        return list(jobs), {}
    last = _last_prompts(store, [_key(job) for job, log, _ in logs if log.is_named])
    near = PromptsNear(store, (entry.time for _, log, entries in logs if not log.is_named for entry in entries))
    erased_at = max((row.created_at for row in gate.tombstones.rows if row.kind == "session"), default=None)
    projects = _by_hash(store, gate) if any(_HASH in job.context for job, *_ in logs) else {}
    changed, verdicts = {}, {}
    for job, log, entries in logs:
        said = [entry for entry in entries if log.history.is_said(entry.text)]
        end = None if job.head.sessions else last.get(_key(job))  # once parsed, always parsed
        if not log.is_named:
            if isinstance(lacked := _lacked(_key(job), entries, said, near, erased_at), str):
                verdicts[job.number] = lacked
                continue
            log, said = evolve(log, data=b"".join(entry.line for entry in lacked)), lacked[-1:]
        elif end and not log.only_asides and not _goes_on(log, said, end):
            continue
        first = said[0].time if said and not (end and log.only_asides) else None
        if first and 0 <= time.time() - first.timestamp() < _TRANSCRIPT_SECONDS:
            verdicts[job.number] = EARLY
        else:
            changed[job.number] = _to_parse(job, log, projects.get(job.context.get(_HASH, "")))
    return [changed.get(job.number, job) for job in jobs], verdicts


def _goes_on(log: PromptLog, said: Iterable[Logged], end: tuple[datetime, str]) -> bool:
    return any(comes_after(entry.time, entry.text, *end) and not log.history.is_aside(entry.text) for entry in said)


def _lacked(
    key: Key, entries: Sequence[Logged], said: Sequence[Logged], near: PromptsNear, erased_at: datetime | None
) -> list[Logged] | str:
    """Of lines that may be any session's, those that no transcript has; or the verdict if they tell nothing."""
    own = {key[0], "~".join(key)}
    holders = {entry: near.holders(key[1], entry.time, entry.text) for entry in entries}
    lacked = [entry for entry in entries if holders[entry] <= own]
    if len(lacked) < len(entries):  # then a transcript has the commands too, as what they expand to
        said = [entry for entry in said if holders[entry] <= own and not str(entry.text).startswith("/")]
        if not said:
            return REPEATED
    kept = [entry for entry in lacked if holders[entry] or not erased_at or (entry.time and entry.time > erased_at)]
    return kept if set(said or lacked).intersection(kept) else UNTRACED


def _to_parse(job: Job, log: PromptLog, project: str | None) -> Job:
    assert isinstance(job.input, ClientBytes)
    given = evolve(job.input, source=evolve(job.input.source, read=log, sidecar_of=None, orphaned=False))
    head, context = evolve(job.head, sidecar_of=None, checkpoint=None), {"project": project} if project else {}
    return evolve(job, head=head, input=given, context=context | job.context, settled=False)


def _key(job: Job) -> Key:
    return str(job.head.sidecar_of), job.head.adapter


def _last_prompts(store: Store, keys: Iterable[Key]) -> dict[Key, tuple[datetime, str]]:
    """The time and text for each archived session that has any. One without a time may be the last."""
    names = {name for own, client in keys for name in (own, f"{own}~{client}")}
    columns = ("session_id", "source_agent", "timestamp", "search_text")
    asked = f"role = 'user' AND search_text IS NOT NULL AND NOT contains(message_id, '{ASIDE}')"
    rows = store.table(MESSAGES).select("session_id", names, columns, asked)
    last: dict[Key, tuple[datetime, str]] = {}
    for name, agent, when, text in zip(*rows.to_pydict().values(), strict=True):
        key, prompt = key_of(name, client_of(agent)), (when or datetime.now(UTC), text)
        last[key] = max(prompt, last.get(key, prompt))
    return last


def _by_hash(store: Store, gate: Gate) -> dict[str, str]:
    """The folders that are archived or excluded. Some clients keep nothing of a deleted session's but its hash."""
    folders = {*store.table(SESSIONS).scan(["project"])["project"].to_pylist()}
    folders.update(gate.exclusions.folders if gate.exclusions else ())
    return {hashlib.sha256(folder.encode(errors="replace")).hexdigest(): folder for folder in folders if folder}
