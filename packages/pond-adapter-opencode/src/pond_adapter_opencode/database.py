"""Sessions in `opencode.db`, each archived as JSON lines of `{table: row}`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import xxhash

from pond_adapter_opencode.stored import IMPORTS, SIDE_FILE
from pond_core.adapters import Json, JsonObject, Problem, Snapshot, Source, dump_json, json_lines, sqlite_snapshot

# The allow-list. Other tables hold account tokens and the secrets of shared sessions.
_SESSIONS = ("session", "session_v2")
_TABLES = (
    *("message", "part", "session_message", "session_part", "blob_ref"),
    *("session_input", "session_pending", "session_inbox", "todo"),
)
_ROW = {"id", "session_id", "data"}
_LAYOUTS = ({"session": {"id"}, "message": _ROW, "part": _ROW}, {"session_v2": {"id"}, "session_message": _ROW})
_BLOBS = "SELECT * FROM blob WHERE hash IN (SELECT hash FROM blob_ref WHERE session_id = ?) ORDER BY hash"
_SIDE_FILES_KEPT_MS = 8 * 86_400_000  # opencode deletes them after a week


def sources(path: Path) -> list[Source | Problem]:
    with sqlite_snapshot(path) as database:
        lacking = [
            [table for table, columns in layout.items() if not columns <= set(database.columns(table))]
            for layout in _LAYOUTS
        ]
        if all(lacking):
            return [Problem(f"unknown layout: no usable table named {', '.join(lacking[0])}", path=str(path))]
        marks: dict[str, list[Json]] = defaultdict(list)
        tables: dict[str, set[str]] = defaultdict(set)
        sizes: dict[str, int] = defaultdict(int)
        for table in filter(database.columns, _SESSIONS):
            for row in database.rows(f"SELECT * FROM {table} ORDER BY id"):
                marks[str(row["id"])].append(row)
                tables[str(row["id"])].add(table)
        for table in _tables(database):
            for row in _summaries(database, table):
                marks[str(row["session_id"])].append([table, row])
                sizes[str(row["session_id"])] += int(row["size"])
    return [
        Source(
            key=f"{session_id}/{path.name}",
            name=f"{IMPORTS}/{session_id}/{path.name}.jsonl",
            path=path,
            fingerprint=xxhash.xxh3_128_hexdigest(dump_json(mark)),
            size=sizes[session_id],
            read=partial(read, path, session_id),
            context={"was_v2": True} if len(tables[session_id]) == len(_SESSIONS) else {},
        )
        for session_id, mark in marks.items()
    ]


def read(path: Path, session_id: str) -> bytes:
    """Each message with its parts, and last what changes most, so that revisions start alike."""
    with sqlite_snapshot(path) as database:
        rows = {
            table: list(database.rows(f"SELECT * FROM {table} WHERE session_id = ? ORDER BY 1, 2", (session_id,)))
            for table in _tables(database)
        }
        if rows.get("blob_ref"):
            rows["blob"] = list(database.rows(_BLOBS, (session_id,)))
        for table in filter(database.columns, _SESSIONS):
            rows[table] = list(database.rows(f"SELECT * FROM {table} WHERE id = ?", (session_id,)))
    if not any(rows.values()):
        raise FileNotFoundError(f"the session {session_id} has just been deleted")
    talk = [{table: row} for table in ("message", "part") for row in rows.pop(table, [])]
    talk.sort(key=_message_id)
    return json_lines([*talk, *({table: row} for table, found in rows.items() for row in found)])


def side_file_owners(path: Path, oldest_ms: int) -> dict[str, str]:
    """The session that first names each file of tool output. Only rows that could name a file so new are searched."""
    owners: dict[str, str] = {}
    with sqlite_snapshot(path) as database:
        for table in ("part", "session_message", "session_part"):
            if {"data", "time_updated"} <= set(database.columns(table)):
                query = f"""SELECT session_id, data FROM {table}
                    WHERE time_updated >= min(?, (SELECT max(time_updated) FROM {table})) - ?
                    AND (instr(data, 'saved to') OR instr(data, 'outputPath')) ORDER BY rowid"""
                for row in database.rows(query, (oldest_ms, _SIDE_FILES_KEPT_MS)):
                    for name in SIDE_FILE.findall(str(row["data"])):
                        owners.setdefault(name, str(row["session_id"]))
    return owners


def _message_id(record: JsonObject) -> str:
    return str(record["part"].get("message_id") if "part" in record else record["message"]["id"])


def _tables(database: Snapshot) -> list[str]:
    return [table for table in _TABLES if "session_id" in database.columns(table)]


def _summaries(database: Snapshot, table: str) -> Iterator[JsonObject]:
    """For each session, figures that change when one of its rows is added, updated or deleted."""
    columns = database.columns(table)
    size = f"total({database.size_of('data')})" if "data" in columns else "0"
    updated = "total(time_updated % 1000000007)" if "time_updated" in columns else "0"
    return database.rows(
        f"SELECT session_id, count(*) AS count, {size} AS size, {updated} AS updated FROM {table} GROUP BY session_id"
    )
