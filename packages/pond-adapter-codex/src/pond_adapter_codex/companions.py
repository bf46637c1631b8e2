"""Facts about a rollout that lie outside it: its thread's title, and how much of it a revert took back."""

import sqlite3
from collections.abc import Mapping
from pathlib import Path

from pond_adapter_codex.layout import RolloutName
from pond_core.adapters import (
    FoundFile,
    JsonObject,
    as_count,
    as_label,
    as_object,
    as_str,
    bounded_lines,
    load_object,
    sqlite_snapshot,
)


def newest_database(home: Path, kind: str) -> Path | None:
    return max(home.glob(f"{kind}_*.sqlite"), key=lambda path: (len(path.name), path.name), default=None)


def thread_titles(home: Path) -> dict[str | None, str]:
    """A database's `title` is the first prompt until the thread is named. Later versions have a column `name`."""
    state = newest_database(home, "state")
    titles = _stored(state, "title", "trim(title) <> trim(first_user_message)") if state else {}
    names = _stored(state, "name", "name IS NOT NULL") if state else {}
    return titles | _indexed(home / "session_index.jsonl") | names


def thread_folders(home: Path) -> dict[str | None, str]:
    state = newest_database(home, "state")
    return _stored(state, "cwd", "cwd IS NOT NULL") if state else {}


def _stored(database: Path, column: str, condition: str) -> dict[str | None, str]:
    try:
        with sqlite_snapshot(database) as db:
            rows = db.rows(f"SELECT id, {column} FROM threads WHERE {condition}")
            return {as_str(row["id"]): row[column] for row in rows if as_str(row["id"]) and as_label(row[column])}
    except (sqlite3.Error, OSError):
        return {}  # a version without that column; or the file is busy, and the next sync tries again


def _indexed(index: Path) -> dict[str | None, str]:
    """The index gains a line each time that a thread is named."""
    try:
        lines = index.read_bytes().split(b"\n") if index.is_file() else []
    except OSError:
        return {}
    named = (entry for entry in map(load_object, lines) if entry and as_label(entry.get("thread_name")))
    return {entry["id"]: entry["thread_name"] for entry in named if as_str(entry.get("id"))}


def revert_points(rollouts: Mapping[RolloutName, FoundFile]) -> dict[RolloutName, int]:
    """For each earlier file of a reverted thread, the ordinal from which its records are no longer history."""
    threads: dict[str | None, list[RolloutName]] = {name.thread_id: [] for name in rollouts if name.revert_id}
    for name in rollouts:
        if name.thread_id in threads:
            threads[name.thread_id].append(name)
    cuts = {}
    for names in threads.values():
        base = None
        for name in sorted(names, reverse=True):
            if base is not None:
                on_the_way = base.get("thread_id") == name.rollout_id
                cuts[name] = (on_the_way and as_count(base.get("end_ordinal_exclusive"))) or 0
                if not on_the_way:
                    continue
            if name.revert_id:
                base = _history_base(rollouts[name].path)
        # With a file of the chain missing or unreadable, nothing is known about those before it.
        if base and not any(base.get("thread_id") == name.rollout_id for name in names):
            cuts = {name: cut for name, cut in cuts.items() if cut or name not in names}
    return cuts


def _history_base(path: Path) -> JsonObject | None:
    """Empty if the file starts its thread afresh, and None if its header cannot be read."""
    header = as_object((load_object(_first_line(path)) or {}).get("payload"))
    return as_object(header.get("history_base")) if header else None


def _first_line(path: Path) -> bytes:
    try:
        if path.suffix != ".zst":
            with path.open("rb") as file:
                return next(bounded_lines(file), b"")
        import io

        import zstandard

        try:
            with zstandard.open(path, "rb") as packed:
                return next(bounded_lines(io.BufferedReader(packed)), b"")
        except zstandard.ZstdError:
            return b""
    except OSError:
        return b""  # sync reports the file when it fails to read it
