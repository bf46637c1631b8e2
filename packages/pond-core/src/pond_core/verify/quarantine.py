"""Where repair puts damaged files. Only an erase or a redaction takes anything out again."""

from datetime import UTC, datetime

from pond_core.store.heads import short_hash
from pond_core.store.store import Store

FOLDER = "quarantine"


def move_aside(store: Store, name: str) -> str:
    place = f"{FOLDER}/{datetime.now(UTC):%Y%m%dT%H%M%S}-{name.removeprefix('tables/').replace('/', '-')}"
    store.files.move(name, place)
    return place


def block_file(source: str, offset: int, block_id: str) -> str:
    """Where a block's frame is kept by itself."""
    return f"{owner_prefix(source)}{offset:012}-{short_hash(block_id)[:8]}.zst"


def owner_prefix(source: str) -> str:
    return f"{FOLDER}/block-{short_hash(source)[:8]}-"
