"""Pond beside agentsview, fast-resume and the cost of decoding every line, on one home, interleaved.

    python benchmarks/peers.py [--megabytes 250] [--rounds 3] [--work DIR]

Prints medians and ratios. The peers are installed once, each in its own environment, with uv.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from urllib.parse import quote_plus

from harness import (
    POND,
    TOOLS,
    disk_bytes,
    duration,
    forget,
    isolate,
    made_home,
    print_table,
    seconds,
    serving,
    timed,
)
from texts import NEEDLES, QUERIES

PEERS = {"agentsview": "0.46.1", "fast-resume": "2.14.0"}
AGENTSVIEW, FAST_RESUME = TOOLS / "peers/agentsview/bin/agentsview", TOOLS / "peers/fast-resume/bin/fr"
FLOOR = """import glob, orjson
for name in glob.glob(".c[lo][ad]*/**/*.jsonl", recursive=True):
    for line in open(name, "rb"):
        orjson.loads(line)"""
COLUMNS = ("Pond", "agentsview", "fast-resume", "floor")


def install_peers() -> None:
    for name, version in PEERS.items():
        if not (folder := TOOLS / "peers" / name).exists():
            subprocess.run(["uv", "venv", "--quiet", folder], check=True)
            subprocess.run(["uv", "pip", "install", "--quiet", "--python", folder, f"{name}=={version}"], check=True)


def measure(home: Path, rounds: int) -> dict[str, dict[str, list[float]]]:
    times: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def compare(measure: str, cases: list[str], contenders: dict[str, Callable[[str], float]]) -> None:
        for case in cases:
            for name, contender in contenders.items():
                times[measure][name].append(contender(case))

    def agentsview_sync(_: str) -> float:
        return seconds(home, AGENTSVIEW, "sync", AGENTSVIEW_NO_DAEMON="1")

    for _ in range(rounds):
        forget(home, ".local", ".cache", ".agentsview")
        first = {
            "Pond": lambda _: seconds(home, POND, "sync"),
            "agentsview": agentsview_sync,
            "fast-resume": lambda _: seconds(home, FAST_RESUME, "--rebuild", "--json", "--limit", 1),
            "floor": lambda _: seconds(home, sys.executable, "-c", FLOOR),
        }
        compare("First sync (floor: `orjson.loads`)", [""], first)
    queries = [*QUERIES] * rounds
    idle = {
        "Pond": lambda _: seconds(home, POND, "sync"),
        "agentsview": agentsview_sync,
        "fast-resume": lambda query: seconds(home, FAST_RESUME, "--json", "--limit", 10, query),
    }
    compare("Idle sync", queries, idle)
    alone = {
        "Pond": lambda query: seconds(home, POND, "search", query, "--format", "json"),
        "fast-resume": lambda query: seconds(home, FAST_RESUME, "--no-refresh", "--json", "--limit", 10, query),
        "floor": lambda _: seconds(home, sys.executable, "-c", "import lance"),
    }
    compare("CLI search, no server (floor: `import lance`)", queries, alone)

    serve = (AGENTSVIEW, "serve", "--host", "127.0.0.1", "--no-browser", "--no-update-check", "--no-sync")
    with serving(home, 9797, POND, "serve") as pond, serving(home, 18080, *serve) as peer:
        flags = ("--fts", "--json", "--limit", 10, "--include-one-shot", "--include-automated")
        warm = {
            "Pond": lambda query: timed(lambda: pond.request("/v1/search", query=query)),
            "agentsview": lambda query: timed(lambda: peer.request(f"/api/v1/search?q={quote_plus(query)}&limit=10")),
        }
        exact = {
            "Pond": lambda text: timed(lambda: pond.request("/v1/search", query=text, mode="exact", within="tools")),
            "agentsview": lambda text: timed(
                lambda: peer.request(f"/api/v1/search/content?pattern={quote_plus(text)}&limit=10")
            ),
        }
        relayed = {
            "Pond": alone["Pond"],
            "agentsview": lambda query: seconds(home, AGENTSVIEW, "session", "search", query, *flags),
        }
        compare("warm-up", [*QUERIES], warm)
        compare("warm-up", [*NEEDLES], exact)
        compare("CLI search, server running", queries, relayed)
        compare("Warm HTTP search", queries * 3, warm)
        compare("Warm exact search in tool output", [*NEEDLES] * rounds * 3, exact)
    del times["warm-up"]
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=250)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "pond-benchmarks")
    options = parser.parse_args()
    install_peers()
    isolate()
    home = made_home(options.work, options.megabytes)
    rows = []
    for name, samples in measure(home, options.rounds).items():
        medians = {contender: statistics.median(values) for contender, values in samples.items()}
        rival = "agentsview" if "agentsview" in medians else "floor"
        cells = [duration(medians[column]) if column in medians else "" for column in COLUMNS]
        rows.append([name, *cells, f"{medians['Pond'] / medians[rival]:.2f} of {rival}"])
    stores = [disk_bytes(home / folder) for folder in (".local/share/pond", ".agentsview", ".cache/fast-resume")]
    source = disk_bytes(home / ".claude", home / ".codex")
    sizes = [f"{size / 1e6:.0f} MB" for size in (*stores, source)]
    rows.append(["Store (floor: the source)", *sizes, f"{stores[0] / source:.2f} of the source"])
    print_table(["Measure", *COLUMNS, "Pond's ratio"], rows)


if __name__ == "__main__":
    main()
