"""What OpenClaw records about a session outside its transcript: its key, its name and where it came from."""

from collections.abc import Iterable
from pathlib import Path

from pond_core.adapters import Json, JsonObject, as_count, as_label, as_list, as_object, as_str, load_json, load_object

# Why a session took over a key from the one before it. After a reset or a rollover the two have nothing in common.
_RELATIONS = {
    "fork": "fork",
    "rewind": "fork",
    "switch": "fork",
    "compaction": "continuation",
    "recovery": "continuation",
}


def _title(entry: JsonObject) -> str | None:
    """In the order in which OpenClaw chooses one."""
    return next(filter(None, (as_label(entry.get(key)) for key in ("label", "displayName", "subject"))), None)


class Routes:
    """The facts of every session under one root, as the `context` of its source.

    A subagent names its parent by key, which may belong to another agent and may since have passed to a later session.
    """

    def __init__(self) -> None:
        self._facts: dict[str, JsonObject] = {}
        self._spawners: dict[str, tuple[str, int | None]] = {}
        self._holders: dict[str, list[tuple[int, str]]] = {}
        self._files: dict[str, str] = {}

    def add_index(self, path: Path) -> None:
        """Read a `sessions.json`. Raises `ValueError` or `OSError` if it cannot be read."""
        index = load_json(path.read_bytes())
        if not isinstance(index, dict):
            raise ValueError("it is no JSON object")
        for key, value in index.items():
            entry = as_object(value)
            if not (session_id := as_str(entry.get("sessionId"))):
                continue
            started = as_count(entry.get("sessionStartedAt"))
            self.add(session_id, key, title=_title(entry))
            self._link(session_id, key, entry.get("spawnedBy"), started, started or as_count(entry.get("updatedAt")))
            if file := as_str(entry.get("sessionFile")):
                self._files[file.replace("\\", "/").rpartition("/")[2].removesuffix(".jsonl")] = session_id
            for earlier in (entry.get("previousSessionId"), *as_list(entry.get("usageFamilySessionIds"))):
                if earlier_id := as_str(earlier):
                    self.add(earlier_id, key)

    def add_windows(self, windows: Iterable[JsonObject]) -> None:
        """Take rows of `session_windows`, each with the `label` and the fork source of its node if it is current."""
        for row in windows:
            session_id, key, started = row["session_id"], row["session_key"], as_count(row.get("created_at"))
            entry = load_object(row.get("entry_json")) or {}
            facts = self.add(session_id, key, title=row.get("label") or _title(entry) or row.get("display_name"))
            self._link(session_id, key, row.get("spawned_by"), started, started)
            if (relation := _RELATIONS.get(row.get("reason") or "")) and row.get("previous_session_id"):
                facts |= {"parent": row["previous_session_id"], "relation": relation}
            elif row.get("fork_source_session_id") and not row.get("previous_session_id"):
                facts |= {"parent": row["fork_source_session_id"], "relation": "fork"}

    def add(self, session_id: str, key: Json, title: Json = None) -> JsonObject:
        """Facts that came earlier stand."""
        facts = self._facts.setdefault(session_id, {})
        for name, value in (("key", key), ("title", title)):
            if as_label(value):
                facts.setdefault(name, value)
        return facts

    def context(self, name: str) -> JsonObject:
        """The facts of a session, named by its id or by its file's stem, which may add a time or a topic to the id."""
        bare = name.rpartition("Z_")[2].partition("-topic-")[0].partition(".checkpoint.")[0]
        session_id = name if name in self._facts else self._files.get(name, bare)
        facts = dict(self._facts.get(session_id, {}))
        if session_id in self._spawners:
            key, spawned = self._spawners[session_id]
            holders = [holder for holder in self._holders.get(key, ()) if spawned is None or holder[0] <= spawned]
            facts |= {"relation": "subagent"} | ({"parent": max(holders)[1]} if holders else {})
        return facts

    def holder(self, key: str) -> str | None:
        """The latest session under a key."""
        return max(self._holders[key])[1] if key in self._holders else None

    def _link(self, session_id: str, key: str, spawner: Json, started: int | None, spawned: int | None) -> None:
        self._holders.setdefault(key, []).append((started or 0, session_id))
        if as_str(spawner):
            self._spawners.setdefault(session_id, (spawner, spawned))
