"""Where opencode keeps its sessions: databases, the JSON tree of older releases, and files awaiting import."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from pond_adapter_opencode.layout import AGENT
from pond_core import adapters as pond

Found = pond.Source | pond.Skipped | pond.Problem


class OpencodeAdapter:
    name = AGENT
    version = 7
    bookkeeping = (
        *("header", "idle", "agent-switched", "model-switched", "location-switched"),
        *("row/session_*", "row/blob*", "row/todo", "row/file"),
        *(f"part/{kind}" for kind in ("step-*", "snapshot", "patch", "compaction", "agent", "retry")),
    )
    scaffolding = ()

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_opencode.actions import OpencodeTools

        return OpencodeTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        return data_roots(self.name, env)

    def fingerprint(self, root: Path) -> str:
        return pond.file_fingerprint(*_databases(root), *_files(root), *_side_files(root))

    def discover(self, root: Path) -> Iterator[Found]:
        """Of a session's copies only the first is parsed. Each has its own key, so none ever replaces a newer one."""
        seen: set[str] = set()
        for found in _copies(root):
            if not isinstance(found, pond.Source):
                yield found
            elif (session_id := found.key.partition("/")[0]) not in seen:
                seen.add(session_id)
                yield found
            elif found.read:
                yield evolve(found, sidecar_of=session_id)
            else:
                yield pond.Skipped(str(found.path), "another copy of this session is read")
        yield from _tool_output(root)

    def folder_in(self, record: pond.JsonObject) -> str | None:
        row = pond.as_object(record.get("session_message"))
        entry = (pond.load_object(row.get("data")) or {}) if row else pond.as_object(record.get("message", record))
        has_moved = (row or entry).get("type") == "location-switched"
        return pond.as_str(pond.as_object(entry.get("location")).get("directory")) if has_moved else None

    def is_piece(self, path: Path, start: bytes) -> bool:
        from pond_adapter_opencode import tree

        return path.suffix == ".json" and tree.is_piece(start)

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_opencode import parse
        from pond_adapter_opencode.stored import read_stored

        key, was_v2 = original.key.partition("/")[0], "was_v2" in original.context
        return parse.parse(read_stored(original.stream.read()), key, was_v2=was_v2)

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_opencode import render

        return [render.render(transcript, target)]

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_opencode import restore

        return restore.restore(files, target)

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        from pond_adapter_opencode import restore

        return restore.resume_command(files, target, is_default=target.root in self.default_roots(os.environ))


def data_roots(program: str, env: Mapping[str, str]) -> list[Path]:
    root = Path(env.get("XDG_DATA_HOME") or pond.home_dir(env) / ".local" / "share") / program
    chosen = root / env.get(f"{program.upper()}_DB", "")
    is_elsewhere = chosen != root and chosen.name != ":memory:" and (chosen.parent, chosen.suffix) != (root, ".db")
    return [root, chosen] if is_elsewhere else [root]


def _copies(root: Path) -> Iterator[Found]:
    """Every copy of every session, the best first."""
    from pond_adapter_opencode import database, tree

    for path in _databases(root):
        try:
            yield from database.sources(path)
        except (sqlite3.Error, OSError) as error:
            yield pond.Problem(f"cannot read the database: {error}", path=str(path))
    in_tree: list[pond.FoundFile] = []
    loose: list[pond.FoundFile] = []
    for found in _files(root):
        if isinstance(found, pond.Problem):
            yield found
        else:
            (in_tree if found.name.startswith("storage/") else loose).append(found)
    yield from tree.sources(in_tree)
    yield from map(_loose, sorted(loose, key=lambda file: file.path.suffix != ".jsonl"))
    for path in root.glob("project/*/storage"):
        yield pond.Problem(
            "unknown layout, from before opencode 0.6; a later opencode converts it on start", path=str(path)
        )


def _side_files(root: Path) -> list[pond.FoundFile | pond.Problem]:
    folders = [folder for folder in ("tool-output", "shell") if (root / folder).is_dir()]
    return list(pond.find_files(root, *folders)) if folders else []


def _tool_output(root: Path) -> Iterator[Found]:
    """Output that was too long for a result. Only that result says whose it is."""
    from pond_adapter_opencode import database

    found = _side_files(root)
    files = [file for file in found if isinstance(file, pond.FoundFile)]
    yield from (problem for problem in found if isinstance(problem, pond.Problem))
    owners: dict[str, str] = {}
    for path in _databases(root) if files else ():
        with suppress(sqlite3.Error, OSError):  # reported with the database's sessions
            oldest = min(file.path.stat().st_mtime_ns for file in files) // 10**6
            owners = database.side_file_owners(path, oldest) | owners
    for file in files:
        owner = owners.get(file.path.name)
        yield file.source(file.name, sidecar_of=owner) if owner else pond.Skipped(str(file.path), "no result names it")


def _databases(root: Path) -> list[Path]:
    if root.is_file():
        return [] if root.suffix in (".json", ".jsonl") else [root]
    return sorted(root.glob("*.db"), key=lambda path: (path.name != "opencode.db", path))


def _files(root: Path) -> Iterator[pond.FoundFile | pond.Problem]:
    """Only the folders that hold sessions: the root also holds `auth.json`."""
    from pond_adapter_opencode import tree
    from pond_adapter_opencode.stored import IMPORTS

    if any((root / folder).is_dir() for folder in ("storage", IMPORTS)):
        yield from pond.find_files(root, "storage", IMPORTS)
    elif (storage := tree.enclosing(root)) is not None:
        yield from pond.find_files(storage, "storage")  # a session's files lie all over the tree
    elif IMPORTS in root.parts[-2:] or root.suffix in (".json", ".jsonl"):
        yield from pond.find_files(root, IMPORTS)


def _loose(file: pond.FoundFile) -> Found:
    """The output of `opencode export`, or a file that a restore wrote."""
    from pond_adapter_opencode.stored import IMPORTS, read_stored

    try:
        session_id = file.path.stem if file.path.stem.startswith("ses_") else read_stored(file.path.read_bytes()).id
    except OSError as error:
        return pond.Problem(f"cannot read: {error.strerror}", path=str(file.path))
    if session_id is None or file.path.suffix not in (".json", ".jsonl"):
        return pond.Problem("not a session as `opencode export` writes it", path=str(file.path))
    key = f"{session_id}/file{file.path.suffix}"
    return evolve(file.source(key), name=f"{IMPORTS}/{key}")
