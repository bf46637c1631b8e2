"""Where repair puts damaged files. Pond never deletes them."""

from datetime import UTC, datetime

from pond_core.store.store import Store

FOLDER = "quarantine"


def move_aside(store: Store, name: str) -> str:
    place = f"{FOLDER}/{datetime.now(UTC):%Y%m%dT%H%M%S}-{name.removeprefix('tables/').replace('/', '-')}"
    store.files.move(name, place)
    return place


def quarantine_warnings(store: Store) -> list[str]:
    if not store.files.names(FOLDER):
        return []
    return [f"damaged files that a repair moved to {store.location.uri}/{FOLDER} may hold it too; delete them yourself"]
