"""Measure reading and SQL on a small and a large store, to show how little the cost of a page depends on size.

    python benchmarks/reading.py [--messages 1200000] [--keep FOLDER]

Both stores are synced from made-up Claude Code sessions of 100 records; the large one also has a session of 20,000.
A "first page" is of a session that has not been read yet, and a "next page" of one that has.
"""

import argparse
import json
import statistics
import tempfile
import time
import uuid
from pathlib import Path

from pond_core import Archive, Scope

SHORT, LONG, RUNS = 100, 20_000, 12


def name(*key):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, repr(key)))


def record(session, number):
    call = f"toolu_{session}_{number // 4}"
    role, block = [
        ("user", {"type": "text", "text": f"Why does step {number} of job{session} fail?"}),
        ("assistant", {"type": "tool_use", "id": call, "name": "Bash", "input": {"command": f"make step{number}"}}),
        ("user", {"type": "tool_result", "tool_use_id": call, "content": f"step {number} failed"}),
        ("assistant", {"type": "text", "text": f"Step {number} lacks a retry."}),
    ][number % 4]
    place = {"uuid": name(session, number), "sessionId": name(session), "cwd": f"/srv/project{session % 3000}"}
    return {"type": role, **place, "timestamp": "2026-03-01T12:00:00Z", "message": {"role": role, "content": [block]}}


def build(folder, lengths):
    root = folder / "claude"
    if not root.exists():
        (root / "projects" / "all").mkdir(parents=True)
        for session, length in enumerate(lengths):
            lines = "".join(json.dumps(record(session, number)) + "\n" for number in range(length))
            (root / "projects" / "all" / f"{name(session)}.jsonl").write_text(lines)
    archive = Archive.open(folder / "store", env={"HOME": str(folder)})
    archive.sync("claude-code", path=root)
    return archive


def milliseconds(operation):
    operation(0)
    times = []
    for run in range(1, RUNS):
        started = time.perf_counter()
        operation(run)
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000


def measure(archive, longest):
    """Session 0 has `longest` records. Sessions are read in turn, so that each first page is one."""
    scoped = archive.restricted(Scope(project_prefixes=["/srv"]))

    operations = {
        "first page": lambda run: archive.get_session(name(run + 1)).render(),
        "next page, longest session": lambda run: archive.get_session(
            name(0), after_message_id=name(0, run * longest // RUNS)
        ).render(),
        "message by id prefix": lambda run: archive.get_message(name(run + 30, 50)[:12]).render(),
        "list 20 sessions": lambda run: archive.sessions().render(),
        "status": lambda run: archive.status().render(),
        "SQL, one session's parts": lambda run: archive.sql(
            f"SELECT * FROM parts WHERE session_id = '{name(run + 1)}'"
        ),
        "the same, scoped": lambda run: scoped.sql(f"SELECT * FROM parts WHERE session_id = '{name(run + 1)}'"),
        "SQL, count by tool": lambda run: archive.sql("SELECT tool_name, count(*) FROM parts GROUP BY 1"),
        "SQL, fts() of a rare word": lambda run: archive.sql(f"SELECT * FROM fts('messages', 'job{run + 1}')"),
    }
    return {label: milliseconds(operation) for label, operation in operations.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--messages", type=int, default=1_200_000)
    parser.add_argument("--keep", type=Path, help="build the stores here, and reuse them next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        base = options.keep or Path(scratch)
        with build(base / "small", [SHORT] * 50) as archive:
            small = measure(archive, SHORT)
        with build(base / "large", [LONG] + [SHORT] * max((options.messages - LONG) // SHORT, 50)) as archive:
            large = measure(archive, LONG)
    print(f"{'median ms':30}{SHORT * 50:>10,}{options.messages:>12,} messages")
    for label in small:
        print(f"{label:30}{small[label]:10.1f}{large[label]:12.1f}")


if __name__ == "__main__":
    main()
