"""The engine's tools, and the file in which the agent's notes wait for the next handoff."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from pond_common.kept_out import erased_by, without_redacted
from pond_common.leftovers import notes_file, remember_root

KINDS = ("decision", "evidence", "failed_attempt", "open_item")
NOTE_FIELDS = {
    "kind": {"type": "string", "enum": list(KINDS)},
    "text": {"type": "string", "description": "One sentence that makes sense without this conversation."},
    "rationale": {"type": "string", "description": "For a decision: why."},
    "result": {
        "type": "string",
        "description": "For evidence: what was seen. Repeat an open item with a result to close it.",
    },
    "reason": {"type": "string", "description": "For a failed attempt: why it failed."},
    "priority": {"type": "string", "enum": ["high", "medium", "low"], "description": "For an open item."},
}
SCHEMAS = [
    {
        "name": "baton_capture",
        "description": "Record something that must survive compaction. Requests, changed files, commands and the to-do"
        " list are captured anyway: use this for decisions, findings, dead ends and loose ends.",
        "parameters": {"type": "object", "properties": NOTE_FIELDS, "required": ["kind", "text"]},
    },
    {
        "name": "baton_resume",
        "description": "Read the brief of a handoff in this project, and what has changed on disk since.",
        "parameters": {
            "type": "object",
            "properties": {"id": {"type": "string", "description": "Default: the newest that is ready."}},
        },
    },
    {
        "name": "baton_status",
        "description": "Show how full the context is, how often it was compacted, and any failure to hand off.",
        "parameters": {"type": "object", "properties": {}},
    },
]


class Notes:
    """One session's notes. They are on disk because every resume makes a new engine."""

    def __init__(self, root: Path, session_id: str) -> None:
        self._root, self._session_id, self._path = root, session_id, notes_file(root, session_id)

    def add(self, note: dict[str, Any]) -> None:
        if erased_by(self._session_id):
            return
        baton = self._path.parent.parent
        baton.mkdir(mode=0o700, exist_ok=True)
        self._path.parent.mkdir(exist_ok=True)
        remember_root(self._root, os.environ)
        if not (baton / ".gitignore").exists():
            (baton / ".gitignore").write_text("*\n")
        with self._path.open("a", encoding="utf-8") as stream:
            stream.write(without_redacted(json.dumps(note)) + "\n")

    def read(self) -> list[dict[str, Any]]:
        notes = []
        with suppress(OSError):
            for line in self._path.read_bytes().splitlines():
                with suppress(ValueError, TypeError):  # a line cut short by a crash
                    notes.append(dict(json.loads(line)))
        return notes

    def clear(self) -> None:
        with suppress(OSError):
            self._path.unlink()
