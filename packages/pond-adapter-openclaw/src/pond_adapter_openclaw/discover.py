"""Finding the transcripts of each agent: live, rotated, imported, in the database or in its cold storage."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import attrs

from pond_adapter_openclaw.database import Catalog, read_archive, read_catalog, read_cold_file, read_session
from pond_adapter_openclaw.layout import COLD, DATABASE, IMPORTED, INDEX, ROWS, TRANSCRIPT, rows_name
from pond_adapter_openclaw.routes import Routes
from pond_core.adapters import FoundFile, Problem, Skipped, Source, file_fingerprint, find_files

_IMPORTED_NAME = re.compile(r"(?:.*?\.)??(?P<name>[^.]+\.(?:jsonl|trajectory|checkpoint).*)\.imported-\d+.*")
_SKIPPED = {
    r"(?:.*\.)?sessions\.json.*": "an index; each session keeps the key, name and parent that it gives",
    r".*\.trajectory(?:\.jsonl|-path\.json).*": "a diagnostic trace that repeats a transcript",
    r".*\.(?:lock|tmp)": "a temporary file",
}
_FILE_FOLDERS = ("sessions", IMPORTED, ROWS)
_ROOT_FILES = ("openclaw.json", "clawdbot.json", "credentials", "workspace")


def fingerprint(path: Path) -> str:
    """Spares an idle sync the reading of every index and database."""
    folders = _agent_folders(path)
    if folders is None:
        places = [path, Path(f"{path}-wal"), path.parent / "sessions.json"]
    else:
        places = [folder / name for folder in folders for name in _FILE_FOLDERS]
        places += [file for folder in folders for file in sorted(folder.glob("agent/openclaw*.sqlite*"))]
    found = (file for place in places if not place.name.endswith("-shm") for file in find_files(place, place.name))
    return file_fingerprint(*found)


def discover(path: Path) -> Iterator[Source | Skipped | Problem]:
    folders = _agent_folders(path)
    if folders is None:
        yield from _stray(path)
        return
    routes = Routes()
    agents = [_Agent(folder, folder.name, routes) for folder in folders]
    problems = [problem for agent in agents for problem in agent.load()]
    for found in (*problems, *(found for agent in agents for found in agent.sources())):
        if Path(found.path or path).is_relative_to(path):
            yield found


def _agent_folders(path: Path) -> list[Path] | None:
    """The folders of all agents of the root that `path` is or lies in, or None if there is no such root."""
    inside = next((above for above in (path, *list(path.parents)[:4]) if above.name == "agents"), None)
    for agents in (path / "agents", inside):
        if agents and agents.is_dir():
            folders = [folder for folder in sorted(agents.iterdir()) if folder.is_dir()]
            if agents != inside or any(
                (folder / part).is_dir() for folder in folders for part in ("sessions", "agent")
            ):
                return folders
    if any((path / name).exists() for name in _ROOT_FILES) and not (path / "sessions").is_dir():
        return []
    return None


def _stray(path: Path) -> Iterator[Source | Skipped | Problem]:
    """A file or folder outside any root, or a root from before there were agents, is read as the main agent's."""
    agent = _Agent(path, "main", Routes())
    if path.suffix == ".sqlite":
        agent.database = path
        yield from agent.load_database()
        yield from agent.database_sources()
        return
    folder = path / "sessions" if (path / "sessions").is_dir() else path
    yield from agent.load_index((folder if folder.is_dir() else folder.parent) / "sessions.json")
    yield from agent.load_database()
    yield from agent.database_sources()
    yield from agent.file_sources(folder, "sessions")


@attrs.define
class _Agent:
    folder: Path
    name: str
    routes: Routes
    catalog: Catalog = attrs.Factory(Catalog)
    database: Path = attrs.Factory(lambda self: self.folder / DATABASE, takes_self=True)
    keys: set[str] = attrs.Factory(set)

    def load(self) -> Iterator[Problem]:
        yield from self.load_database()
        yield from self.load_index(self.folder / INDEX)
        # Former indexes still know the keys of sessions that were reset since.
        for pattern in (f"{INDEX}.bak*", f"{IMPORTED}/*sessions.json*"):
            for former in sorted(self.folder.glob(pattern), reverse=True):
                with suppress(OSError, ValueError):
                    self.routes.add_index(former)

    def load_database(self) -> Iterator[Problem]:
        if not self.database.is_file():
            return
        try:
            self.catalog = read_catalog(self.database)
        except (sqlite3.Error, OSError) as error:
            yield Problem(f"cannot read the database: {error}", path=str(self.database))
        self.routes.add_windows(self.catalog.windows)
        for archive in self.catalog.archives:
            self.routes.add(archive["session_id"], archive["session_key"])

    def load_index(self, path: Path) -> Iterator[Problem]:
        try:
            self.routes.add_index(path)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except (OSError, ValueError) as error:
            yield Problem(f"cannot read the index, so its sessions have no key: {error}", path=str(path))

    def sources(self) -> Iterator[Source | Skipped | Problem]:
        for folder in _FILE_FOLDERS:
            yield from self.file_sources(self.folder / folder, folder)
        yield from self.database_sources()
        for other in sorted(self.folder.glob("agent/openclaw*.sqlite")):
            if other != self.database:
                yield Problem("unknown layout: a database beside the agent's own is not read", path=str(other))

    def database_sources(self) -> Iterator[Source | Skipped]:
        for session_id, (fingerprint, size) in self.catalog.sessions.items():
            yield Source(
                key=f"{self.name}/{ROWS}/{session_id}",
                name=rows_name(self.name, session_id),
                path=self.database,
                fingerprint=fingerprint,
                size=size,
                read=partial(read_session, self.database, session_id),
                context=self.routes.context(session_id),
            )
        for archive in self.catalog.archives:
            name = Path(archive["archive_name"]).name
            if not (self.folder / "sessions" / name).exists():
                yield Source(
                    key=self._key(name.removesuffix(".zst")),
                    name=f"agents/{self.name}/sessions/{name.removesuffix('.zst')}",
                    path=self.database,
                    fingerprint=archive["archive_sha256"],
                    size=archive["size"],
                    read=partial(read_archive, self.database, archive["archive_name"]),
                    context=self.routes.context(archive["session_id"]),
                )

    def file_sources(self, path: Path, folder: str) -> Iterator[Source | Skipped | Problem]:
        files: list[FoundFile] = []
        for found in find_files(path, folder):
            if isinstance(found, Problem):
                yield found
            else:
                files.append(found)
        # A file that was renamed by a reset keeps its key, even if a new one has taken its old name.
        files.sort(key=lambda file: file.name.endswith(".jsonl"))
        for file in files:
            yield self._classify(file, folder)

    def _classify(self, file: FoundFile, folder: str) -> Source | Skipped | Problem:
        path, name = file.path, file.path.name.removesuffix(".zst")
        if reason := next((reason for pattern, reason in _SKIPPED.items() if re.fullmatch(pattern, name)), None):
            return Skipped(str(path), reason)
        if folder == IMPORTED and (imported := _IMPORTED_NAME.fullmatch(name)):
            name = imported["name"]
        if not (parts := TRANSCRIPT.fullmatch(name)):
            if name.endswith((".sqlite", ".db")):
                return Problem("unknown layout: a database among the transcripts is not read", path=str(path))
            return Skipped(str(path), "not a transcript")
        if file.name.startswith(f"{COLD}/"):
            return self._cold(file, parts["stem"])
        if folder != "sessions" and parts["stem"] in self.catalog.sessions:
            return Skipped(str(path), "a copy of a session that is read from the database")
        if path.suffix == ".zst" and path.with_suffix("").exists():
            return Skipped(str(path), "a compressed copy of the file beside it")
        key = f"{self.name}/{ROWS}/{parts['stem']}" if folder == ROWS else self._key(name)
        source = file.source(key, context=self.routes.context(parts["stem"]))
        return attrs.evolve(source, name=f"agents/{self.name}/{ROWS if folder == ROWS else 'sessions'}/{name}")

    def _cold(self, file: FoundFile, stem: str) -> Source | Skipped:
        if file.path.name in self.catalog.cold_files:
            return Skipped(str(file.path), "cold storage, which is read with its session in the database")
        source = file.source(f"{self.name}/cold/{stem}")
        return attrs.evolve(source, name=rows_name(self.name, stem), read=partial(read_cold_file, file.path))

    def _key(self, name: str) -> str:
        """The stem, which outlasts a rename, for the first file that has it; for others the whole name."""
        parts = TRANSCRIPT.fullmatch(name)
        key = parts["stem"] if parts and not parts["backup"] and parts["stem"] not in self.keys else name
        while key in self.keys:
            key += "+"
        self.keys.add(key)
        return f"{self.name}/{key}"
