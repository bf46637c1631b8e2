"""Heads: the evidence that a source is archived. Each copy of a source, on each host, has one."""

from collections.abc import Iterable

import attrs
import pyarrow as pa
from attrs import Factory, frozen

from pond_core.errors import Conflict
from pond_core.model.json import dump_json, json_copy, load_json, valid_text
from pond_core.model.parts import Json, JsonObject
from pond_core.store.schema import SOURCES
from pond_core.store.store import Store

INGEST = "ingest"
"""The adapter named by the heads of ingested batches."""
STALE = -1
"""The `adapter_version` of a head whose rows are being rebuilt. The next sync finishes that."""
FINDINGS = "drift_findings"
"""The key under which a head's checkpoint tells what its adapter did not understand."""
REPOSITORIES = "pond.repositories"
"""The key under which a revision's context tells which repository each of its folders held."""
REAL_FOLDERS = "pond.real_folders"
"""The key under which it tells, by session, where the links among its folders led."""
TRACES = "pond.traces"
"""The key under which it tells, in hashes, where the erased sessions worked whose text it may hold."""
REPLACED = "pond.replaced"
"""The key under which it lists the code point that each U+FFFD stands for, in a name that is not UTF-8."""
LOSSES = "pond.losses"
"""The key under which it lists the lost revisions of other sources, if it holds the rows that were saved of them."""
STAYS = "pond.stays"
"""The key under which it tells, by session, from when to when one that began on another machine went on here."""
_OWN_KEYS = (STAYS, REPOSITORIES, REAL_FOLDERS, TRACES, REPLACED, LOSSES)
_JSON_COLUMNS = ("stamp", "revisions", "checkpoint")


@frozen(kw_only=True)
class Revision:
    """One content of a source: the chain of blocks that ends at `tip`, if any.

    Times are epoch seconds, and never go back within a source, whatever the clock does. `lost` counts the bytes that
    damage has taken from its end. `seal` tells quickly that a client's file still begins with all of its bytes.
    """

    tip: str | None
    size: int
    begun_at: float
    updated_at: float
    context: JsonObject = Factory(dict)
    lost: int = 0
    seal: str | None = None


@frozen(kw_only=True)
class Head:
    """`source` is the same for all copies of a source. A copy that only ever repeated another has no `revisions`.

    `sessions` are those that its bytes hold. `withheld` says why its latest bytes are not archived: "erased", or a
    verdict of the exclusions.
    """

    id: str
    generation: int = 0
    source: str
    host: str
    adapter: str
    adapter_version: int
    key: str
    name: str
    path: str
    fingerprint: str = ""
    sidecar_of: str | None = None
    sessions: tuple[str, ...] = ()
    withheld: str | None = None
    stamp: JsonObject = Factory(dict)
    revisions: tuple[Revision, ...] = ()
    checkpoint: Json = None

    @property
    def size(self) -> int:
        """Of all its revisions together."""
        return sum(revision.size for revision in self.revisions)


def adapters_context(context: JsonObject) -> JsonObject:
    """Only what the adapter put there, as a copy that it may change."""
    return {name: json_copy(value) for name, value in context.items() if name not in _OWN_KEYS}


def context_key(session_id: str) -> str:
    """What a context knows a session by. Whether an id has its client added depends on the store."""
    return valid_text(session_id.partition("~")[0])


def replaced_in(name: str) -> JsonObject:
    """What a context needs for `true_name`. It holds no text, so a redaction need not reach it."""
    valid = valid_text(name)
    if valid == name:
        return {}
    return {REPLACED: [ord(was) for was, now in zip(name, valid, strict=True) if now == "\ufffd"]}


def true_name(name: str, context: JsonObject) -> str:
    points = iter(context.get(REPLACED, ()))
    return "".join(chr(next(points, 0xFFFD)) if letter == "\ufffd" else letter for letter in name)


def load_heads(store: Store, where: str | None = None) -> list[Head]:
    return _heads(store.table(SOURCES).scan(where=where))


def select_heads(store: Store, column: str, values: Iterable[str]) -> list[Head]:
    return _heads(store.table(SOURCES).select(column, set(values), SOURCES.schema.names))


def advance_heads(store: Store, heads: Iterable[Head]) -> None:
    """Write each head as the generation after the one that it names, unless another writer has moved it since."""
    rows: list[JsonObject] = [attrs.asdict(head, recurse=False) | {"generation": head.generation + 1} for head in heads]
    for row in rows:
        row["revisions"] = [attrs.asdict(revision, recurse=False) for revision in row["revisions"]]
        row.update({name: dump_json(row[name]) for name in _JSON_COLUMNS})
    table = pa.Table.from_pylist(rows, SOURCES.schema)
    if store.table(SOURCES).upsert(table, "source.generation = target.generation + 1") != len(rows):
        raise Conflict("another writer archived the same source at the same moment; sync again")


def _heads(table: pa.Table) -> list[Head]:
    rows = table.to_pylist()
    return [head_from_json(row | {name: load_json(row[name]) for name in _JSON_COLUMNS}) for row in rows]


def head_from_json(fields: JsonObject) -> Head:
    revisions = tuple(Revision(**revision) for revision in fields["revisions"])
    converted: JsonObject = {"sessions": tuple(fields["sessions"]), "revisions": revisions}
    return Head(**fields | converted)
