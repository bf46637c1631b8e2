"""How each host's last sync went."""

from contextlib import suppress
from datetime import datetime

from attrs import evolve, frozen

from pond_core.errors import StorageError
from pond_core.model.ids import short_hash
from pond_core.store.store import Store
from pond_core.wire import to_json

_FIRST = "checks/first-sync.json"
_SILENT = "live sync has new lines, and is stopped or busy"


@frozen(kw_only=True)
class LastSync:
    """`failure` says what went wrong, if a source or the store failed. `problems` counts damaged records too."""

    host: str
    finished_at: datetime
    problems: int = 0
    failure: str | None = None


def record_sync(store: Store, outcome: LastSync) -> None:
    store.write_json(f"hosts/{short_hash(outcome.host)}.json", to_json(outcome))


def record_silence(store: Store, host: str) -> None:
    """Have readers and `status` say that live sync holds lines back, until a sync has ended."""
    with suppress(StorageError):
        for last in (last for last in last_syncs(store) if last.host == host and not last.failure):
            record_sync(store, evolve(last, failure=_SILENT))


def held_back(syncs: list[LastSync]) -> list[str]:
    """A warning if such a silence is on record."""
    is_silent = any(last.failure == _SILENT for last in syncs)
    return ["Live sync is stopped or busy, so the newest lines may be missing; run `pond sync`."] if is_silent else []


def record_first_start(store: Store) -> None:
    if not store.files.names("hosts"):
        store.write_json(_FIRST, {"begun": True})


def was_first_begun(store: Store) -> bool:
    return bool(store.read_json(_FIRST))


def last_syncs(store: Store) -> list[LastSync]:
    """One for each host, the latest first."""
    found = []
    for fields in filter(None, map(store.read_json, store.files.names("hosts"))):
        with suppress(ValueError, KeyError, TypeError):  # format 1 has no checksums; the next sync writes it anew
            at = datetime.fromisoformat(fields["finished_at"])
            found.append(LastSync(finished_at=at, **{name: fields[name] for name in ("host", "problems", "failure")}))
    return sorted(found, key=lambda outcome: outcome.finished_at, reverse=True)
