"""Pond beside agentsview and fast-resume, on one home, interleaved (Linux).

    python benchmarks/peers.py [PART...] [--sessions HOME | --megabytes 250] [--rounds 3] [--work DIR]

The parts are `syncs`, `searches`, `live` and `bucket`. Prints medians and ratios. The peers are
installed once, each in its own environment, with uv. `--sessions` takes a copy of a home's Claude Code and Codex files.
"""

import argparse
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from urllib.parse import quote_plus

from agents import Agent, dismiss_agents
from harness import (
    POND,
    STORE,
    TOOLS,
    Server,
    copied_home,
    cpu_seconds,
    disk_bytes,
    duration,
    finish,
    forget,
    isolate,
    made_home,
    megabytes,
    print_table,
    seconds,
    seconds_until,
    serving,
    start,
    timed,
    wait_until_idle,
    written_bytes,
)
from mcp_memory import mcp_memory
from object_store import SMALL_SYNC, count_requests, installed_weed
from pond_core import Archive
from texts import NEEDLES, QUERIES

PEERS = {"agentsview": "0.46.1", "fast-resume": "2.14.0"}
AGENTSVIEW, FAST_RESUME = TOOLS / "peers/agentsview/bin/agentsview", TOOLS / "peers/fast-resume/bin/fr"
AGENTSVIEW_SERVE = (AGENTSVIEW, "serve", "--host", "127.0.0.1", "--no-browser", "--no-update-check")
COLUMNS = ("Pond", *PEERS)
LINE_SECONDS, LINES = 2, 60

Show = Callable[[float], str]


class Figures:
    """Samples by measure and by contender."""

    def __init__(self) -> None:
        self._samples: dict[tuple[str, Show], dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))

    def add(self, measure: str, *values: float | None, show: Show = duration) -> None:
        """The values are in the order of `COLUMNS`."""
        for name, value in zip(COLUMNS, values, strict=False):
            self._samples[measure, show][name] += [] if value is None else [value]

    def compare(self, measure: str, cases: Iterable[str], *contenders: Callable[[str], float] | None) -> None:
        for case in cases:
            self.add(measure, *(contender and contender(case) for contender in contenders))

    def print(self) -> None:
        rows = []
        for (measure, show), samples in self._samples.items():
            medians = {name: statistics.median(values) for name, values in samples.items() if values}
            ratio = f"{medians['Pond'] / medians['agentsview']:.2f}" if "agentsview" in medians else ""
            rows.append([measure, *(show(medians[name]) if name in medians else "" for name in COLUMNS), ratio])
        print_table(["Measure", *COLUMNS, "Pond over agentsview"], rows)


def install_peers() -> None:
    for name, version in PEERS.items():
        if not (folder := TOOLS / "peers" / name).exists():
            subprocess.run(["uv", "venv", "--quiet", folder], check=True)
            subprocess.run(["uv", "pip", "install", "--quiet", "--python", folder, f"{name}=={version}"], check=True)


def syncs(figures: Figures, home: Path, rounds: int) -> None:
    def pond(_: str) -> float:
        return seconds(home, POND, "sync")

    def agentsview(_: str) -> float:
        return seconds(home, AGENTSVIEW, "sync", AGENTSVIEW_NO_DAEMON="1")

    def fast_resume(*arguments: object) -> float:
        return seconds(home, FAST_RESUME, "--json", "--limit", 10, *arguments)

    for number in range(rounds):
        forget(home, ".local", ".cache")
        figures.add("From the start of a first sync to a hit in the newest session", first_hit(home, number))
        forget(home, ".local", ".cache")
        figures.add("The same from the start of `pond serve --with-sync`", first_served_hit(home, number))
        forget(home, ".local", ".cache", ".agentsview")
        figures.compare("First sync, with every index built", ["--rebuild"], pond, agentsview, fast_resume)
    source = disk_bytes(home / ".claude", home / ".codex")
    stores = (disk_bytes(home / folder) / source for folder in (STORE, ".agentsview", ".cache/fast-resume"))
    figures.add(f"Store over source ({megabytes(source)})", *stores, show="{:.3f}".format)
    figures.compare("Idle sync", [*QUERIES] * rounds, pond, agentsview, fast_resume)


def first_hit(home: Path, number: int) -> float:
    """The reader is this process, which opens the store as soon as there is one."""

    def is_found() -> bool:
        if not (home / STORE / "pond.json").exists():
            return False
        with Archive.open(env={"HOME": str(home)}) as archive:
            return bool(archive.search(f'"{word}"', within="conversation").sessions)

    with Archive.open(home / ".cache/warm-up", env={"HOME": str(home)}) as warm_up:
        warm_up.search("libraries")
    word = Agent(home, f"newest {number}").say_a_new_word()
    syncing = start(home, (POND, "sync"))
    waited = seconds_until(is_found)
    finish(syncing)
    dismiss_agents(home)
    return waited


def first_served_hit(home: Path, number: int) -> float:
    word, started = Agent(home, f"newest served {number}").say_a_new_word(), time.perf_counter()
    with serving(home, 9797, POND, "serve", "--with-sync") as server:
        seconds_until(partial(server.finds, word))
        waited = time.perf_counter() - started
        wait_until_idle(server.process.pid)
    dismiss_agents(home)
    return waited


def searches(figures: Figures, home: Path, rounds: int) -> None:
    def command(query: str) -> float:
        return seconds(home, POND, "search", query, "--format", "json")

    def fast_resume(query: str) -> float:
        return seconds(home, FAST_RESUME, "--no-refresh", "--json", "--limit", 10, query)

    queries = [*QUERIES] * rounds
    figures.compare("`pond search`, with no server", queries, command, None, fast_resume)
    with serving(home, 9797, POND, "serve") as pond, serving(home, 18080, *AGENTSVIEW_SERVE, "--no-sync") as peer:
        flags = ("--fts", "--json", "--limit", 10, "--include-one-shot", "--include-automated")
        words = (
            lambda query: timed(lambda: pond.request("/v1/search", query=query)),
            lambda query: timed(lambda: peer.request(f"/api/v1/search?q={quote_plus(query)}&limit=10")),
        )
        exact = (
            lambda text: timed(lambda: pond.request("/v1/search", query=text, mode="exact", within="tools")),
            lambda text: timed(lambda: peer.request(f"/api/v1/search/content?pattern={quote_plus(text)}&limit=10")),
        )
        Figures().compare("warm-up", ["error message", "zebra"], *words)
        Figures().compare("warm-up", ["error"], *exact)
        relayed = (command, lambda query: seconds(home, AGENTSVIEW, "session", "search", query, *flags))
        for measure, asked, ask in (("HTTP search", QUERIES, words), ("`exact` search in tool output", NEEDLES, exact)):
            figures.compare(f"{measure}, the first time", asked, *ask)
            figures.compare(f"{measure}, warm", [*asked] * rounds * 3, *ask)
        figures.compare("`pond search`, with a server running", queries, *relayed)


def live(figures: Figures, home: Path, _rounds: int) -> None:
    """Both servers follow one agent at the same time. A search at the end makes sure that they have every line."""

    def follow(measure: str, after_each_line: Callable[[], object]) -> None:
        wait_until_idle(*pids)
        before, sizes = [(cpu_seconds(pid), written_bytes(pid)) for pid in pids], []
        for _ in range(LINES - 1):
            agent.work()
            time.sleep(LINE_SECONDS - timed(after_each_line) % LINE_SECONDS)
            sizes.append(disk_bytes(home / STORE))
        word = agent.say_a_new_word()
        waits = (seconds_until(partial(pond.finds, word)), seconds_until(partial(_peer_finds, peer, word)))
        cpu, disk = zip(
            *((cpu_seconds(p) - c, written_bytes(p) - w) for p, (c, w) in zip(pids, before, strict=True)), strict=True
        )
        figures.add(f"CPU for each appended line{measure}", *(each / LINES for each in cpu))
        figures.add(
            f"Disk written for each{measure}", *(each / LINES / 1000 for each in disk), show="{:,.0f} KB".format
        )
        figures.add(f"Store at its peak, over its size at rest{measure}", max(sizes) / at_rest, show="{:.2f}".format)
        figures.add("From an appended line to its first hit", waits[0])

    agent, at_rest = Agent(home, "live"), disk_bytes(home / STORE)
    agent.work()
    with serving(home, 9797, POND, "serve", "--with-sync") as pond, serving(home, 18080, *AGENTSVIEW_SERVE) as peer:
        pids = (pond.process.pid, peer.process.pid)
        follow("", lambda: None)
        follow(", with a search after every line", lambda: (pond.finds("zebra"), _peer_finds(peer, "zebra")))
        for name, size in zip(("a search", "SQL"), mcp_memory(home), strict=True):
            figures.add(f"Memory of `pond mcp` beside the job, after {name}", size, show=megabytes)
    dismiss_agents(home)


def _peer_finds(peer: Server, word: str) -> bool:
    return bool(peer.request(f"/api/v1/search?q={word}&limit=10")["results"])


def bucket(figures: Figures, home: Path, _rounds: int) -> None:
    counts = {name: proxy.requests.total() for name, proxy, _ in count_requests(home.parent, 50)}
    figures.add("Requests for a small sync on S3", counts[SMALL_SYNC], show="{:.0f}".format)


def main() -> None:
    parts = {part.__name__: part for part in (syncs, searches, live, bucket)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--sessions", type=Path)
    parser.add_argument("--megabytes", type=int, default=250)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--work", type=Path, default=Path(tempfile.gettempdir()) / "pond-benchmarks")
    options = parser.parse_args()
    install_peers()
    if "bucket" in options.parts:
        installed_weed()
    isolate()
    home = (
        copied_home(options.work, options.sessions) if options.sessions else made_home(options.work, options.megabytes)
    )
    figures = Figures()
    for name in options.parts:
        if name in ("searches", "live") and not (home / ".agentsview").exists():
            syncs(Figures(), home, 1)
        parts[name](figures, home, options.rounds)
    figures.print()


if __name__ == "__main__":
    main()
