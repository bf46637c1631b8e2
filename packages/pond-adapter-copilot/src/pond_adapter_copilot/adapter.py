"""Where Copilot CLI keeps its sessions."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from pond_adapter_copilot.parse import AGENT, EventParser
from pond_core.adapters import Event, FoundFile, Json, Original, Problem, Skipped, Source, find_files, home_dir

_SESSIONS = "session-state"
_IN_USE = (".lock", ".db", ".db-wal", ".db-shm", ".db-journal")


class CopilotAdapter:
    name = AGENT
    version = 1

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        return [Path(env.get("COPILOT_HOME") or home_dir(env) / ".copilot")]

    def discover(self, root: Path) -> Iterator[Source | Skipped | Problem]:
        if any((old := root / "history-session-state").glob("*.json")):
            yield Problem("unknown layout, from early releases; resuming a session converts it", path=str(old))
        is_root = root.name == ".copilot" or (root / "config.json").exists()  # which may hold a token
        if is_root and not (root / _SESSIONS).is_dir():
            return
        files = list(find_files(root, _SESSIONS))
        with_log = {file.path.parent for file in files if isinstance(file, FoundFile) and _is_log(file)}
        for file in files:
            yield file if isinstance(file, Problem) else _classify(file, with_log)

    def parse(self, original: Original, state: Json = None) -> Iterator[Event]:
        return EventParser.parse(original, state)


def _is_log(file: FoundFile) -> bool:
    return file.path.name == "events.jsonl" and "files" not in file.name.split("/")[2:3]


def _classify(file: FoundFile, with_log: set[Path]) -> Source | Skipped:
    key = file.name.partition("/")[2]
    folder = next((above for above in file.path.parents if above in with_log), None)
    if _is_log(file):
        return file.source(f"{file.path.absolute().parent.name}/{file.path.name}")
    if folder is None:  # early releases wrote `<id>.jsonl`
        is_log = file.path.suffix == ".jsonl"
        return file.source(file.path.name) if is_log else Skipped(str(file.path), "belongs to no session with events")
    if file.path.name.endswith(_IN_USE):
        return Skipped(str(file.path), "a lock or a live database, which cannot be copied as a file")
    return file.source(key, sidecar_of=folder.absolute().name)
