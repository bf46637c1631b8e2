"""Mending a store: first its files, then its originals and heads, and last the rows, which are parsed anew."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import pyarrow as pa
from attrs import evolve

from pond_core.context import Context, Progress
from pond_core.errors import NotFound, StorageError
from pond_core.model.json import dump_json, load_json
from pond_core.query.records import find_session, transcript
from pond_core.store import where
from pond_core.store.catalog import ALL_TABLES
from pond_core.store.damage import bad_files, drop_fragments, folder_of, stray_rows
from pond_core.store.heads import STALE, Head, Revision, advance_heads, load_heads, short_hash
from pond_core.store.originals import Block, chain, load_blocks
from pond_core.store.purge import drop_indexes
from pond_core.store.schema import ORIGINALS, SOURCES, TOMBSTONES
from pond_core.store.spec import TableSpec
from pond_core.store.store import Store
from pond_core.store.tombstones import load_tombstones
from pond_core.store.upkeep import keep_up
from pond_core.sync.gate import Gate, open_gate
from pond_core.sync.ingest import archive_lines
from pond_core.sync.rebuild import rebuild
from pond_core.transfer.events import transcript_events
from pond_core.verify.check import false_blocks, is_true
from pond_core.verify.quarantine import FOLDER, move_aside
from pond_core.verify.requests import Damage


def repair(context: Context, progress: Progress | None) -> tuple[list[str], list[Damage]]:
    """What was done, and what is lost for good. The caller holds the lease."""
    store, done = context.store, list[str]()
    for spec in ALL_TABLES:
        moved = [*_open_again(store, spec), *_drop_bad_files(store, spec)]
        done += (f"moved a damaged file to {place}" for place in moved)
        if spec in (ORIGINALS, SOURCES, TOMBSTONES):
            _salvage(store, spec, [place for place in moved if place.endswith(".lance")])
    lost, orphaned = _cut_broken_heads(store)
    if adopted := _adopt_blocks(store):
        done.append(f"made {adopted} head(s) anew from their originals")
    gate = Gate(load_tombstones(store), None)
    _preserve_rows(context, gate, orphaned)
    tally = rebuild(context, gate, lambda head: True, progress)
    done.append(f"rebuilt {len(tally.sessions_added | tally.sessions_updated)} session(s) from their originals")
    open_gate(context)
    keep_up(store, context.config.maintenance.retention, progress=progress)
    return done, lost + [Damage(problem.path or "", problem.reason) for problem in tally.failures]


def _open_again(store: Store, spec: TableSpec) -> Iterator[str]:
    """Go back, a manifest at a time, to a version that opens. With none left, the table starts empty."""
    versions = f"{folder_of(spec)}/_versions"
    for manifest in [name for name in store.files.names(versions) if name.endswith(".manifest")]:
        store.reconnect()
        with suppress(StorageError):
            store.table(spec).index_names()
            return
        store.files.delete(f"{versions}/latest_version_hint.json")
        yield move_aside(store, manifest)
    store.reconnect()
    store.connection.create(spec)


def _drop_bad_files(store: Store, spec: TableSpec) -> Iterator[str]:
    if not (bad := list(bad_files(store, store.table(spec)))):
        return
    drop_indexes(store, spec, keep_required=False)
    if fragments := {file.fragment for file in bad if file.fragment is not None}:
        drop_fragments(store.table(spec), fragments)
    for file in bad:
        with suppress(FileNotFoundError):
            yield move_aside(store, file.name)
    store.connection.create(spec)  # which makes the indexes that queries need


def _salvage(store: Store, spec: TableSpec, damaged: Collection[str]) -> None:
    """Take back what a rolled-back commit or a damaged file holds. Of a damaged one, only what a hash vouches for."""
    if spec is ORIGINALS:
        _set_false_blocks_aside(store)
    key = spec.key
    stored = {tuple(row[name] for name in key): row for row in store.table(spec).scan(_ranked_by(spec)).to_pylist()}
    saved = {}
    for rows in stray_rows(store, spec, damaged if spec is ORIGINALS else ()):
        for row in rows.to_pylist():
            name = tuple(row[column] for column in key)
            if spec is ORIGINALS and not is_true(
                Block(**{k: v for k, v in row.items() if k not in ("data", "label")}), row["data"]
            ):
                continue
            if name not in stored or row.get("generation", 0) > stored[name].get("generation", 0):
                saved[name] = stored[name] = row
    store.table(spec).upsert(pa.Table.from_pylist(list(saved.values()), spec.schema))


def _ranked_by(spec: TableSpec) -> list[str]:
    return [*spec.key, "generation"] if spec is SOURCES else spec.key


def _set_false_blocks_aside(store: Store) -> None:
    table = store.table(ORIGINALS)
    false = [block.id for block in false_blocks(table)]
    for row in table.select("id", false, ("id", "data")).to_pylist():
        store.files.write(f"{FOLDER}/block-{short_hash(row['id'])}.zst", row["data"])
    table.delete(where.is_in("id", false))


def _cut_broken_heads(store: Store) -> tuple[list[Damage], set[str]]:
    """Forget revisions that lack a block, so that the next sync archives the client's file again if it still exists."""
    blocks, cut = load_blocks(store, None), []
    for head in load_heads(store):
        whole = tuple(revision for revision in head.revisions if _is_whole(blocks, revision))
        if whole != head.revisions:
            cut.append(evolve(head, revisions=whole, fingerprint="", checkpoint=None))
    advance_heads(store, cut)
    reason = "part of its original is lost; its rows are kept, and `pond sync` archives the file again if it exists"
    return [Damage(head.path, reason) for head in cut], {name for head in cut for name in head.sessions}


def _is_whole(blocks: Mapping[str, Block], revision: Revision) -> bool:
    try:
        return sum(block.length for block in chain(blocks, revision)) == revision.size
    except StorageError:
        return False


def _adopt_blocks(store: Store) -> int:
    """Give a head to each run of blocks that none reaches, from the label on its last block."""
    blocks, heads = load_blocks(store, None), load_heads(store)
    reached = {block.id for head in heads for revision in head.revisions for block in chain(blocks, revision)}
    ends = blocks.keys() - reached - {block.previous for block in blocks.values()}
    found: dict[tuple[str, str], list[tuple[dict[str, Any], Revision]]] = defaultdict(list)
    for row in store.table(ORIGINALS).select("id", ends, ("id", "label")).to_pylist():
        block = blocks[row["id"]]
        with suppress(ValueError, KeyError, TypeError):
            label = load_json(row["label"])
            at = label.pop("archived_at")
            revision = Revision(tip=block.id, size=block.end, begun_at=at, updated_at=at, context=label.pop("context"))
            if _is_whole(blocks, revision):
                found[block.source, label["host"]].append((label, revision))
    made = [_new_head(source, sorted(runs, key=lambda run: run[1].begun_at)) for (source, _), runs in found.items()]
    advance_heads(store, made)
    return len(made)


def _new_head(source: str, runs: Sequence[tuple[dict[str, Any], Revision]]) -> Head:
    revisions = tuple(revision for _, revision in runs)
    name = short_hash(source, str(time.time()), runs[-1][0]["host"])
    return Head(id=name, source=source, path="", adapter_version=STALE, revisions=revisions, **runs[-1][0])


def _preserve_rows(context: Context, gate: Gate, sessions: Collection[str]) -> None:
    """Where an original is lost, its rows are all there is. They become an original, so that no rebuild drops them."""
    lines = {}
    for name in sessions:
        with suppress(NotFound):
            if (session := find_session(context, name)).id == name:
                lines[name] = [dump_json(event) for event in transcript_events(transcript(context, session))]
    archive_lines(context, gate, lines)
