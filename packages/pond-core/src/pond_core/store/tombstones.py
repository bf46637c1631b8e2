"""What was erased or redacted, and must not come back."""

from attrs import frozen

from pond_core.model.json import load_json
from pond_core.model.parts import JsonObject
from pond_core.store.schema import TOMBSTONES
from pond_core.store.store import Store


@frozen
class Tombstones:
    """The table at one `version`. `pending` says that an erase or a redaction is unfinished."""

    version: int
    sessions: frozenset[str]
    values: tuple[JsonObject, ...]
    pending: bool


def load_tombstones(store: Store) -> Tombstones:
    table = store.table(TOMBSTONES)
    if "all" not in table.memo:
        rows = table.scan().to_pylist()
        table.memo["all"] = Tombstones(
            table.version,
            frozenset(row["id"] for row in rows if row["kind"] == "session"),
            tuple(load_json(row["data"]) for row in rows if row["kind"] == "value"),
            any(row["pending"] for row in rows),
        )
    tombstones: Tombstones = table.memo["all"]
    return tombstones
