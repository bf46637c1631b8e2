"""Matching what was found with what is archived."""

import getpass
import socket
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import zstandard
from attrs import Factory, define, evolve

from pond_core.context import Context
from pond_core.model.json import dump_json, load_json, valid_text
from pond_core.model.parts import JsonObject
from pond_core.store.heads import Head, select_heads, short_hash
from pond_core.store.originals import Block, chain, load_blocks, read_bytes
from pond_core.sync.capture import open_source, read_span
from pond_core.sync.convert import CHUNK_BYTES
from pond_core.sync.gate import Gate
from pond_core.sync.jobs import ClientBytes, Job, Redactor
from pond_core.sync.survey import Found
from pond_core.sync.workers import Task

_MAX_TASK_JOBS = 500


@define
class Plan:
    """`current` heads need nothing. `repeats` need only writing: their bytes are a prefix of what is archived."""

    jobs: list[Job] = Factory(list)
    current: list[Head] = Factory(list)
    repeats: list[Head] = Factory(list)


def plan(context: Context, pending: Sequence[Found], gate: Gate, *, verify: bool) -> Plan:
    copies: dict[str, list[Head]] = defaultdict(list)
    for head in select_heads(context.store, "source", map(_source_id, pending)):
        copies[head.source].append(head)
    result, changed = Plan(), []
    for found in pending:
        head = _head_of(context, found, copies[_source_id(found)])
        same = head.fingerprint == found.fingerprint
        # What is excluded depends on the configuration, so such a source is looked at again.
        if same and head.adapter_version == found.adapter.version and not verify and head.withheld != "excluded":
            result.current.append(head)
        else:
            changed.append((found, head))
    blocks = load_blocks(
        context.store, (head.source for _, head in changed if any(c.revisions for c in copies[head.source]))
    )
    for found, head in changed:
        source, redactor = found.source, gate.redactor(head.source)
        moved = evolve(
            head, path=valid_text(str(source.path)), name=valid_text(source.name), fingerprint=found.fingerprint
        )
        moved = evolve(moved, adapter_version=found.adapter.version, sidecar_of=source.sidecar_of)
        if _is_repeat(context, found, copies[head.source], blocks, redactor):
            result.repeats.append(moved)
            continue
        # A client may forget facts about a session, such as its routing key, that the archive should keep.
        known = head.revisions[-1].context if head.revisions else {}
        facts = known | (load_json(redactor.apply(dump_json(source.context))) if redactor else source.context)
        settled = facts == known and head.adapter_version == found.adapter.version and not head.withheld
        others = [chain(blocks, c.revisions[-1]) for c in copies[head.source] if c.revisions and c.id != head.id]
        own = chain(blocks, head.revisions[-1]) if head.revisions else None
        result.jobs.append(
            Job(
                number=len(result.jobs),
                adapter=found.adapter,
                head=moved if settled else evolve(moved, checkpoint=None),
                context=facts,
                input=ClientBytes(source, own, others, verify),
                size=max(source.size - (own[-1].end if own and settled and not verify else 0), 0),
                settled=settled,
                redactor=redactor,
            )
        )
    return result


def tasks(jobs: Iterable[Job]) -> Iterator[Task]:
    """Jobs in batches worth sending to a worker. Copies of one source stay together, so that their order is fixed."""
    by_source: dict[str, list[Job]] = defaultdict(list)
    for job in jobs:
        by_source[job.head.source].append(job)
    task: list[Job] = []
    size = 0
    for copies in by_source.values():
        task += sorted(copies, key=lambda job: job.size)
        size += sum(job.size for job in copies)
        if size >= CHUNK_BYTES // 2 or len(task) >= _MAX_TASK_JOBS:
            yield task
            task, size = [], 0
    if task:
        yield task


def new_head(context: Context, adapter: str, version: int, key: str, path: str) -> Head:
    host, source = context.config.sync.host, short_hash(adapter, key)
    return Head(
        id=short_hash(host, source, path),
        source=source,
        host=host,
        adapter=adapter,
        adapter_version=version,
        key=valid_text(key),
        name=valid_text(key),
        path=valid_text(path),
        stamp=_stamp(host),
    )


@cache
def _stamp(host: str) -> JsonObject:
    username = None
    with suppress(KeyError, OSError):
        username = getpass.getuser()
    return {"ingest": {"host": {"username": username, "hostname": socket.gethostname(), "device_name": host}}}


def _source_id(found: Found) -> str:
    return short_hash(found.adapter.name, found.source.key)


def _head_of(context: Context, found: Found, copies: list[Head]) -> Head:
    """This copy's head: the one at its path, else one whose file has moved away, else a new one."""
    path = valid_text(str(found.source.path))
    local = [head for head in copies if head.host == context.config.sync.host]
    fresh = new_head(context, found.adapter.name, found.adapter.version, found.source.key, path)
    for head in local:
        if head.path == path or (head.id == fresh.id and not head.path):
            return evolve(head, key=fresh.key, path=path)
    for head in local if found.source.read is None else ():
        if head.revisions and not (head.path and Path(head.path).exists()):
            copies[copies.index(head)] = evolve(head, path=path)  # so that no other copy claims it too
            return head
    head = fresh
    while any(other.id == head.id for other in copies):
        head = evolve(head, id=short_hash(head.id))
    return head


def _is_repeat(
    context: Context, found: Found, copies: Sequence[Head], blocks: Mapping[str, Block], redactor: Redactor | None
) -> bool:
    """Whether a file is just the start of a longer archived one. Rows out of a database that end early were removed."""
    source = found.source
    longer = [head.revisions[-1] for head in copies if head.revisions and head.revisions[-1].size > source.size]
    if source.read or not longer:
        return False
    try:
        with open_source(source) as file:
            size = file.seek(0, 2)
            for revision in (revision for revision in longer if revision.size > size):
                needed = [block for block in chain(blocks, revision) if block.offset < size]
                spans = (read_span(file, b.offset, min(b.end, size) - b.offset, redactor)[1] for b in needed)
                if all(map(bytes.startswith, read_bytes(context.store, needed), spans)):
                    return True
    except (OSError, zstandard.ZstdError):
        pass  # the job that reads it reports why
    return False
