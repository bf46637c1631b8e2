"""Has Hermes import a restored session into the home that HERMES_HOME names.

Hermes offers its import only in its dashboard, so this runs the same code with Hermes's own Python.
"""

import argparse
import io
import os
import re
import shutil
import sqlite3
import subprocess
import sys
from pathlib import Path

from pond_adapter_hermes.database import list_sessions, read_rows
from pond_adapter_hermes.rows import SessionRows, decoded, is_rewound
from pond_core.adapters import JsonObject, dump_json

_ABSOLUTE_PATH = re.compile(r"""(?<=")/[^"\n]+(?=")|(?<=')/[^'\n]+(?=')|/[^\s"']+""")


def import_file(path: Path, python: Path) -> int:
    if path.suffix == ".db":
        sessions = [read_rows(path, session_id) for session_id in list_sessions(path)]
    else:
        sessions = [SessionRows.load([line]) for line in io.BytesIO(path.read_bytes()) if line.strip()]
    if not sessions or not all(rows.session.get("id") for rows in sessions):
        raise ValueError(f"{path} is neither a database nor an export of Hermes")
    script = Path(__file__).with_name("inside_hermes.py")
    # -P keeps this package's modules, which lie beside the script, from shadowing those of Hermes.
    return subprocess.run([python, "-P", script], input=dump_json(list(map(_job, sessions))), check=False).returncode


def hermes_python() -> Path:
    """The Python beside the `hermes` command, or the one that its launcher names."""
    if not (command := shutil.which("hermes")):
        raise ValueError("hermes is not on PATH; install it, or give its Python with --python")
    launcher = Path(command).resolve()
    with launcher.open("rb") as file:
        named = [Path(path) for path in _ABSOLUTE_PATH.findall(os.fsdecode(file.read(4096).replace(b"\0", b" ")))]
    places = [path for path in named if path.name.startswith("python")]
    for program in (*(path for path in named if path.name == "hermes"), launcher):
        places += [program.with_name(name) for name in ("python", "python.exe")]
    if python := next((path for path in places if path.is_file()), None):
        return python
    raise ValueError(f"cannot tell which Python runs {launcher}; give it with --python")


def _job(rows: SessionRows) -> JsonObject:
    messages = [decoded(row) for row in rows.messages if not is_rewound(row)]
    return {
        "session": rows.session,
        "compacted": [row for row in messages if row.get("active") == 0],
        "active": [row for row in messages if row.get("active") != 0],
        "side_usage": [row for row in rows.usage if row.get("task")],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m pond_adapter_hermes", description=__doc__)
    parser.add_argument("file", type=Path, help="a file that pond resume wrote")
    parser.add_argument("--python", type=Path, help="the Python in which Hermes is installed")
    arguments = parser.parse_args()
    try:
        sys.exit(import_file(arguments.file, arguments.python or hermes_python()))
    except (OSError, ValueError, sqlite3.Error) as error:
        sys.exit(f"cannot import the session: {error}")
