"""A script for Hermes's Python, in which Pond is not installed: imports the sessions on standard input."""

import importlib
import json
import sys
from typing import Any

_USAGE_FIELDS = (
    "model",
    "billing_provider",
    "billing_base_url",
    "input_tokens",
    "output_tokens",
    "cache_read_tokens",
    "cache_write_tokens",
    "reasoning_tokens",
    "estimated_cost_usd",
)


def import_session(db: Any, job: dict[str, Any]) -> None:
    """A session that Hermes already has is left as it is."""
    session = job["session"]
    if db.get_session(session["id"]):
        return
    if session.get("title") and db.get_session_by_title(session["title"]):
        session["title"] = None  # titles are unique
    # Given the messages as well, the import would make the compacted ones live again.
    if errors := db.import_sessions([session])["errors"]:
        sys.exit(f"Hermes refused the session: {errors}")
    try:
        db.replace_messages(session["id"], job["compacted"] or job["active"])
        if job["compacted"]:
            db.archive_and_compact(session["id"], job["active"])
        for row in job["side_usage"]:
            db.record_auxiliary_usage(session["id"], row["task"], **{k: row[k] for k in _USAGE_FIELDS if k in row})
    except BaseException:
        db.delete_session(session["id"])  # or the next try would take the empty session for the whole
        raise


if __name__ == "__main__":
    database = importlib.import_module("hermes_state").SessionDB()
    if not hasattr(database, "import_sessions"):
        sys.exit("this release of Hermes cannot import sessions; update it")
    try:
        for each in json.load(sys.stdin.buffer):
            import_session(database, each)
    finally:
        database.close()
