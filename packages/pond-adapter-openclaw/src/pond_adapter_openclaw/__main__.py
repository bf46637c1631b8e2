"""Names a restored transcript in the `sessions.json` beside it, for OpenClaw's doctor to import."""

import argparse
import sys
from datetime import UTC, datetime
from pathlib import Path

from pond_adapter_openclaw.restore import index_entry
from pond_common.atomic import write_private
from pond_core.adapters import dump_json, load_json


def register(transcript: Path, session_id: str, key: str) -> None:
    """Other entries stay. A transcript that is gone was imported when the command ran before."""
    if not transcript.exists():
        return
    path = transcript.with_name("sessions.json")
    index = load_json(path.read_bytes()) if path.exists() else {}
    if not isinstance(index, dict) or not isinstance(entry := index.get(key, {}), dict):
        raise ValueError(f"{path} is not an index of sessions")
    if entry.get("sessionId", session_id) != session_id:
        raise ValueError(f"{key} now belongs to another session; run pond resume again")
    index[key] = entry | index_entry(session_id, transcript.name, datetime.now(UTC))
    write_private(path, dump_json(index))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m pond_adapter_openclaw", description=__doc__)
    parser.add_argument("transcript", type=Path)
    parser.add_argument("session_id")
    parser.add_argument("key")
    try:
        register(**vars(parser.parse_args()))
    except (OSError, ValueError) as error:
        sys.exit(f"cannot register the session: {error}")
