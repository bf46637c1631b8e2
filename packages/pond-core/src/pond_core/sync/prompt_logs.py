"""Deciding about the lines that a history of prompts has of a session which its client has deleted.

They stay a side file if the archive has the conversation, and are parsed if they tell more.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime, timedelta

from attrs import evolve

from pond_core.adapters.prompt_history import Logged, PromptLog
from pond_core.adapters.protocol import Source
from pond_core.model.clients import client_of
from pond_core.model.notices import CLOCK_SLACK
from pond_core.parsing.jobs import ClientBytes, Job
from pond_core.store import where
from pond_core.store.schema import MESSAGES
from pond_core.store.store import Store
from pond_core.store.tombstones import Tombstones
from pond_core.writing.excluded_sources import Key, key_of

EARLY, REPEATED, UNTRACED = "early", "repeated", "untraced"
"""The verdicts on lines whose transcript may be about to appear, that are archived in one, or that may be erased."""

_TRANSCRIPT_SECONDS = 30  # a client logs a prompt first, and writes its transcript once the hooks have run
_DELIVERY = timedelta(minutes=10)
_AT_ONCE = timedelta(seconds=10)
_COMPARED = 60  # characters
_PROMPTS = "role = 'user' AND search_text IS NOT NULL"

_Prompts = Mapping[tuple[str, int], Sequence[tuple[str, datetime, str]]]
"""The session, time and words of archived prompts, by client and `_slot`."""


def is_orphaned_log(source: Source) -> bool:
    return source.orphaned and isinstance(source.read, PromptLog)


def judge_prompt_logs(store: Store, tombstones: Tombstones, jobs: Sequence[Job]) -> tuple[list[Job], dict[int, str]]:
    """The jobs as they are to be done, and the verdicts on those that stay out."""
    logs = {
        job.number: (job, log, list(log.entries()))
        for job in jobs
        if isinstance(job.input, ClientBytes) and job.input.source.orphaned
        if isinstance(log := job.input.source.read, PromptLog)
    }
    if not logs:
        return list(jobs), {}
    latest = _latest_prompts(store, [_key(job) for job, log, _ in logs.values() if log.is_named])
    near = _prompts_near(store, [e.time for _, log, entries in logs.values() if not log.is_named for e in entries])
    erased_at = max((row.created_at for row in tombstones.rows if row.kind == "session"), default=None)
    changed, verdicts = {}, {}
    for number, (job, log, entries) in logs.items():
        key, times = _key(job), [e.time for e in entries if e.time and log.history.is_said(e.text)]
        if log.is_named:
            if key in latest and not job.head.sessions and max(times, default=latest[key]) - CLOCK_SLACK <= latest[key]:
                continue
        else:
            holders = [_holders(near, key[1], entry) for entry in entries]
            new = [(entry, bool(held)) for entry, held in zip(entries, holders, strict=True) if held <= {key[0]}]
            entries = [e for e, is_own in new if is_own or not erased_at or (e.time and e.time > erased_at)]
            is_covered = any(held - {key[0]} for held in holders)  # then a command is no news: it was expanded
            lacked = [e for e, _ in new if log.history.is_said(e.text) and not (is_covered and str(e.text)[0] == "/")]
            if not set(lacked).intersection(entries) and (times or is_covered or not entries):
                verdicts[number] = UNTRACED if lacked or not is_covered else REPEATED
                continue
            log, times = evolve(log, data=b"".join(e.line for e in entries)), [e.time for e in lacked if e.time][-1:]
        if times and 0 <= time.time() - times[0].timestamp() < _TRANSCRIPT_SECONDS:
            verdicts[number] = EARLY
        else:
            changed[number] = _to_parse(job, log)
    return [changed.get(job.number, job) for job in jobs], verdicts


def _to_parse(job: Job, log: PromptLog) -> Job:
    assert isinstance(job.input, ClientBytes)
    given = evolve(job.input, source=evolve(job.input.source, read=log, sidecar_of=None, orphaned=False))
    return evolve(job, head=evolve(job.head, sidecar_of=None, checkpoint=None), input=given, settled=False)


def _key(job: Job) -> Key:
    return str(job.head.sidecar_of), job.head.adapter


def _latest_prompts(store: Store, keys: Iterable[Key]) -> dict[Key, datetime]:
    """Of each archived session that has any. One without a time may be the last."""
    names = {name for own, client in keys for name in (own, f"{own}~{client}")}
    rows = store.table(MESSAGES).select("session_id", names, ("session_id", "source_agent", "timestamp"), _PROMPTS)
    latest: dict[Key, datetime] = {}
    for row in rows.to_pylist():
        key, when = key_of(row["session_id"], client_of(row["source_agent"])), row["timestamp"] or datetime.now(UTC)
        latest[key] = max(when, latest.get(key, when))
    return latest


def _prompts_near(store: Store, times: Sequence[datetime | None]) -> _Prompts:
    found = defaultdict(list)
    if known := [each for each in times if each]:
        first, last = (where.literal(each) for each in (min(known) - _DELIVERY, max(known) + _DELIVERY))
        columns = ("session_id", "source_agent", "timestamp", "search_text")
        for batch in store.table(MESSAGES).batches(columns, f"role = 'user' AND timestamp BETWEEN {first} AND {last}"):
            for row in batch.to_pylist():
                name, client = key_of(row["session_id"], client_of(row["source_agent"]))
                found[client, _slot(row["timestamp"])].append((name, row["timestamp"], _squeezed(row["search_text"])))
    return found


def _holders(near: _Prompts, client: str, entry: Logged) -> set[str]:
    """The sessions that had this prompt at about its time. From a `[` on, it may be a placeholder for a paste."""
    if not entry.time:
        return set()
    start, slot = _squeezed(entry.text).partition("[")[0], _slot(entry.time)
    rivals = (prompt for each in range(slot - 1, slot + 2) for prompt in near.get((client, each), ()))
    reach = _DELIVERY if start else _AT_ONCE
    return {name for name, when, words in rivals if abs(when - entry.time) <= reach and words.startswith(start)}


def _slot(when: datetime) -> int:
    return int(when.timestamp() // _DELIVERY.total_seconds())


def _squeezed(text: str | None) -> str:
    return "".join((text or "")[: 4 * _COMPARED].split())[:_COMPARED]
