"""Measure how long a transcript's page takes to serve, for a short session and for one of 20,000 messages.

    python benchmarks/pages.py

The sessions are made-up Claude Code ones. A "rewound" one has an abandoned branch, so its whole tree must be walked.
"First" is the first request for a session, and "again" a later one. Figures are medians of CPU milliseconds.
"""

import json
import statistics
import tempfile
import time
from pathlib import Path

from starlette.testclient import TestClient

from pond_core import Archive
from pond_server import create_app
from reading import name, record

KINDS = {"200": (200, False), "20,000": (20_000, False), "20,000, rewound": (20_000, True)}
RUNS = 3


def write(folder, session, length, rewound):
    def parent(number):
        return name(session, number - (5 if rewound and number == 40 else 1)) if number else None

    records = (record(session, number) | {"parentUuid": parent(number)} for number in range(length))
    (folder / f"{name(session)}.jsonl").write_text("".join(json.dumps(item) + "\n" for item in records))


def milliseconds(client, session):
    started = time.process_time()
    client.get("/session", params={"id": name(session)}).raise_for_status()
    return (time.process_time() - started) * 1000


def main():
    with tempfile.TemporaryDirectory() as scratch, Archive.open(f"{scratch}/store", env={"HOME": scratch}) as archive:
        (folder := Path(scratch, "projects", "all")).mkdir(parents=True)
        sessions = {kind: range(at * RUNS + 1, (at + 1) * RUNS + 1) for at, kind in enumerate(KINDS)}
        write(folder, 0, 200, True)
        for kind, numbers in sessions.items():
            for session in numbers:
                write(folder, session, *KINDS[kind])
        archive.sync("claude-code", path=scratch)
        headers = {"Authorization": f"Bearer {archive.tokens.create()[0]}"}
        client = TestClient(create_app(archive), base_url="http://127.0.0.1", headers=headers)
        milliseconds(client, 0)
        print(f"{'Messages':18}{'First':>8}{'Again':>8}")
        for kind, numbers in sessions.items():
            times = [(milliseconds(client, session), milliseconds(client, session)) for session in numbers]
            print(f"{kind:18}" + "".join(f"{statistics.median(column):8.0f}" for column in zip(*times, strict=True)))


if __name__ == "__main__":
    main()
