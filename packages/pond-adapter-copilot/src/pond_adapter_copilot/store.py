"""What Copilot CLI keeps about a session outside its log: its name, and the tokens of each request."""

import re
from collections import defaultdict
from pathlib import Path

from pond_core.adapters import JsonObject, as_count, as_label, as_str, load_object, sqlite_snapshot

DATABASE = "session-store.db"
USAGE = "usage "
"""Starts the key of each sum in a source's context. With a key each, sums outlive the rows that they came from."""

_COUNTS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_QUARTER_HOUR = 900  # no time zone's midnight falls inside one
_NAME = re.compile(r"^(name|summary): *(.*(?:\n(?: .*)?$)*)", re.MULTILINE)


def facts(path: Path) -> dict[str, JsonObject]:
    """By session, its title and its requests, summed by agent, model and quarter of an hour."""
    found: dict[str, JsonObject] = defaultdict(dict)
    with sqlite_snapshot(path) as database:
        if {"id", "summary"} <= set(database.columns("sessions")):
            for row in database.rows("SELECT id, summary FROM sessions"):
                if title := as_label(row["summary"]):
                    found[str(row["id"])]["title"] = title
        if "session_id" not in (columns := database.columns("assistant_usage_events")):
            return found

        def column(name: str) -> str:
            return name if name in columns else "NULL"

        time = f"CAST(strftime('%s', {column('created_at')}) AS INTEGER)"
        is_compaction = "initiator IS 'compaction'" if "initiator" in columns else "NULL"
        sums = ", ".join(f"total({column(name)}) AS {name}" for name in _COUNTS)
        query = f"""SELECT session_id, {time} / {_QUARTER_HOUR} AS quarter, {column("model")} AS model,
            {column("agent_id")} AS agent, {column("parent_tool_call_id")} AS call, {is_compaction} AS compaction,
            min({time}) AS time, {sums} FROM assistant_usage_events GROUP BY 1, 2, 3, 4, 5, 6"""
        for row in database.rows(query):
            key = USAGE + "/".join(
                str(row[name] or "-") for name in ("quarter", "model", "agent", "call", "compaction")
            )
            labels = {name: row[name] for name in ("time", "model", "agent", "call", "compaction")}
            found[str(row["session_id"])][key] = labels | {"tokens": [as_count(row[name]) or 0 for name in _COUNTS]}
    return found


def title(workspace: Path) -> str | None:
    """The `name` in a `workspace.yaml`, which earlier releases called `summary`."""
    try:
        fields = dict(_NAME.findall(workspace.read_text(encoding="utf-8", errors="replace")))
    except OSError:
        return None
    return _scalar(fields.get("name", "")) or _scalar(fields.get("summary", ""))


def _scalar(yaml: str) -> str | None:
    text = " ".join(yaml.split())
    if text.startswith('"'):
        return as_str((load_object(f'{{"text": {text}}}') or {}).get("text")) or text[1:-1]
    if text.startswith("'"):
        return text[1:-1].replace("''", "'")
    return None if text in ("null", "~") else re.sub(r"^[|>][-+\d]* ?", "", text)
