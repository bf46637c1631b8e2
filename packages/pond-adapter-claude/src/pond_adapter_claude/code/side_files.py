"""What a session has outside `projects/`: its lines of the history, and files that are deleted with its transcript."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path

from attrs import evolve

from pond_adapter_claude.code.history import HISTORY
from pond_adapter_claude.code.layout import PASTES, PLANS, SIDE_FOLDERS
from pond_adapter_claude.code.neighbours import scan_tails
from pond_core import adapters as pond

_PLAN = re.compile(rb'"slug": ?"([\w-]+)"|"planFilePath": ?"[^"]*?([^"/\\]+)\.md"')

Owners = Mapping[str, set[str]]


def side_files(root: Path, sessions: Mapping[str, pond.Source]) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
    """The side files of a root that has these transcripts. One that several sessions share is archived with each.

    A file of no session is left out, since neither an exclusion nor an erase could reach it.
    """
    yield from HISTORY.discover(root / "history.jsonl", {name for name, source in sessions.items() if source.size})
    tables: dict[str, Callable[[], Owners]] = {
        PLANS: cache(lambda: _plan_owners(sessions, str(root))),
        PASTES: cache(lambda: _paste_owners(root / "history.jsonl")),
    }
    present = [folder for folder in SIDE_FOLDERS if (root / folder).is_dir()]
    for file in pond.find_files(root, *present) if present else ():
        if isinstance(file, pond.Problem):
            yield file
            continue
        if file.path.name.endswith(".lock"):
            yield pond.Skipped(str(file.path), "a lock file")
            continue
        folder, name = file.name.split("/")[:2]
        name = name.partition(".")[0].partition("-agent-")[0]
        named = tables[folder]().get(name, ()) if folder in tables else (name,)
        owners = {owner: owner not in sessions for owner in sorted(named) if owner}
        # All claims on a file change together, so that an excluded session's is judged along with the others.
        claimed = evolve(file, fingerprint=f"{file.fingerprint} {owners}")
        for owner, orphaned in owners.items():
            yield evolve(claimed.source(f"{owner}/../{file.name}", sidecar_of=owner), orphaned=orphaned)
        if not owners:
            yield pond.Skipped(str(file.path), "nothing says which session it belongs to")


def _plan_owners(sessions: Mapping[str, pond.Source], topic: str) -> Owners:
    """A plan is named after the `slug` that a session's records carry from then on."""
    owners = defaultdict(set)
    named = scan_tails(list(sessions.values()), _plans, topic, is_text=True)
    for session_id, plans in zip(sessions, named, strict=True):
        for plan in plans or ():
            owners[plan].add(session_id)
    return owners


def _plans(lines: Iterator[bytes]) -> list[str]:
    return [(slug or named).decode(errors="replace") for slug, named in set(_PLAN.findall(b"".join(lines)))]


def _paste_owners(history: Path) -> Owners:
    """A paste is named after its hash, which only the history of prompts ties to a session."""
    owners = defaultdict(set)
    sources = [file.source(file.name) for file in pond.find_files(history) if isinstance(file, pond.FoundFile)]
    for pastes in pond.scan_sources(sources, _pastes, topic=str(history)):
        for paste, session_id in pastes or ():
            owners[paste].add(session_id)
    return owners


def _pastes(lines: Iterator[bytes]) -> list[list[str]]:
    return [
        [str(pond.as_object(paste).get("contentHash")), pond.as_str(entry.get("sessionId")) or ""]
        for entry in (pond.load_object(line) or {} for line in lines if b'"contentHash"' in line)
        for paste in pond.as_object(entry.get("pastedContents")).values()
    ]
