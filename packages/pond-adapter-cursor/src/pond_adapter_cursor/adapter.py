"""Where Cursor keeps its sessions: agent transcripts and the CLI's stores in `~/.cursor`, and the editor's database."""

import re
import sqlite3
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import evolve

from pond_adapter_cursor.layout import AGENT, CLI_CHATS, EDITOR_CHATS
from pond_core import adapters as pond

_TRANSCRIPTS = "agent-transcripts"
_RESTORED = (EDITOR_CHATS, CLI_CHATS)
_FROM_THE_ROOT = re.compile(r"(?:Users|Volumes|home|root|mnt|media|opt|srv|tmp|var|workspaces?|[A-Za-z])-")
_APP_DATA = {"darwin": "Library/Application Support", "win32": "AppData/Roaming", "linux": ".config"}
_DATABASE = Path("User", "globalStorage", "state.vscdb")


class CursorAdapter:
    name = AGENT
    version = 5
    bookkeeping = (
        "header",
        "turn_ended",
        "block/text",
        "block/redacted-reasoning",
        "messageRequestContext",
        "checkpointId",
        "codeBlock*",
    )
    scaffolding = ("value.gitStatusRaw", "value.originalFileStates")
    duplicates = ("value.codeBlocks", "value.richText")

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_cursor.actions import CursorTools

        return CursorTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        chosen = {"win32": env.get("APPDATA"), "darwin": None}.get(sys.platform, env.get("XDG_CONFIG_HOME"))
        app_data = Path(chosen or pond.home_dir(env) / _APP_DATA.get(sys.platform, ".config"))
        return [pond.home_dir(env) / ".cursor", app_data / "Cursor"]

    def fingerprint(self, root: Path) -> str:
        from pond_adapter_cursor.spills import spill_files

        stores = (path for store in _stores(root) for path in (store, store.with_name("meta.json")))
        return pond.file_fingerprint(
            *_databases(root), *_editor_databases(root), *stores, *_files(root), *spill_files(root)
        )

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_cursor import database
        from pond_adapter_cursor.spills import spill_files, spills

        found = list(self._chats(root))
        yield from found
        if files := spill_files(root):
            for path in _editor_databases(root):
                with suppress(sqlite3.Error, OSError):  # reported when its own root is synced
                    found += database.sources(path)
            yield from spills(root, files, [chat for chat in found if isinstance(chat, pond.Source)])

    def _chats(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_cursor import database, store

        for path in _databases(root):
            try:
                yield from database.sources(path)
            except (sqlite3.Error, OSError) as error:
                yield pond.Problem(f"cannot read the database: {error}", path=str(path))
        in_editor: set[str] = set()
        for path in _editor_databases(root):
            with suppress(sqlite3.Error, OSError):  # reported when its own root is synced
                in_editor |= database.chat_ids(path)
        files = list(_files(root))
        stores = _stores(root)
        transcribed = _transcribed(root, [file for file in files if isinstance(file, pond.FoundFile)], stores)
        for found in files:
            yield found if isinstance(found, pond.Problem) else _classify(found, in_editor, transcribed)
        for path in stores:
            with suppress(FileNotFoundError):  # the client has just removed it
                chat = store.source(path, transcribed=transcribed.get(path.parent.name))
                yield evolve(chat, sidecar_of=path.parent.name) if path.parent.name in in_editor else chat

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_cursor import composer, store
        from pond_adapter_cursor.transcript import TranscriptParser, parse_text

        if original.name.startswith(f"{EDITOR_CHATS}/"):
            return composer.parse(original)
        if original.name.startswith(f"{CLI_CHATS}/"):
            return store.parse(original)
        if original.name.endswith(".txt"):
            return parse_text(original)
        return TranscriptParser.parse(original, state)

    def project_slug(self, name: str) -> str | None:
        top, _, below = name.partition("/")
        slug = below.partition("/")[0]
        # Cursor also names these folders after a window, and a copied one may have any name.
        return slug if top == "projects" and _FROM_THE_ROOT.match(slug) else None


def _databases(root: Path) -> list[Path]:
    if root.is_file():
        return [root] if ".vscdb" in root.name else []
    places = (root.joinpath(*_DATABASE.parts[depth:]) for depth in range(len(_DATABASE.parts)))
    return [path for path in places if path.is_file()]


def _stores(root: Path) -> list[Path]:
    """The CLI's `chats/<hash of the project>/<id>/store.db`, from a root at any of those levels."""
    if root.is_file():
        return [root] if root.name == "store.db" else []
    places = ("chats/*/*/store.db", "acp-sessions/*/store.db", "*/*/store.db", "*/store.db", "store.db")
    return sorted({path for place in places for path in root.glob(place)})


def _editor_databases(root: Path) -> list[Path]:
    """The editor's databases in the home folder that a root of transcripts lies in."""
    homes = [above.parent for above in (root, *root.parents) if above.name == ".cursor"]
    return [path for home in homes for folder in _APP_DATA.values() for path in _databases(home / folder / "Cursor")]


def _files(root: Path) -> Iterator[pond.FoundFile | pond.Problem]:
    """Only the folders of transcripts: beside them lie the credentials of MCP servers."""
    folders = [*sorted(root.glob(f"projects/*/{_TRANSCRIPTS}")), *sorted(root.glob(f"*/{_TRANSCRIPTS}"))]
    folders += [root / name for name in (_TRANSCRIPTS, *_RESTORED) if (root / name).is_dir()]
    if not folders and ({_TRANSCRIPTS, *_RESTORED} & set(root.parts) or root.suffix == ".jsonl"):
        folders = [root]
    for folder in folders:
        for found in pond.find_files(folder.absolute(), _TRANSCRIPTS, *_RESTORED):
            if isinstance(found, pond.FoundFile) and found.name.startswith(_TRANSCRIPTS):
                project = next((above.parent.name for above in found.path.parents if above.name == _TRANSCRIPTS), "")
                name = f"projects/{project or 'unknown'}/{found.name}"
                found = pond.FoundFile(found.path, name, found.size, found.fingerprint)
            yield found


def _transcribed(root: Path, files: list[pond.FoundFile], stores: list[Path]) -> pond.JsonObject:
    """How far the transcript goes of each chat that has a store too, as `store.source` takes it."""
    from pond_adapter_cursor.transcript import last_prompt

    chats = {path.parent.name for path in stores} | {
        file.path.stem for file in files if file.name.startswith(CLI_CHATS)
    }
    sources = [file.source(file.name) for file in files if _TRANSCRIPTS in file.name and file.path.stem in chats]
    sources.sort(key=lambda source: source.path.suffix == ".jsonl")  # which is read in place of an older `.txt`
    marks = pond.scan_sources(sources, last_prompt, topic=str(root))
    return {source.path.stem: mark or True for source, mark in zip(sources, marks, strict=True)}


def _classify(
    file: pond.FoundFile, in_editor: set[str], transcribed: pond.JsonObject
) -> pond.Source | pond.Skipped | pond.Problem:
    session_id = file.path.stem
    if file.name.startswith(_RESTORED):  # rows that a restore wrote, which must not replace newer ones
        key = f"{file.name.partition('/')[0]}/restored/{session_id}"
        copy = evolve(
            file.source(key, context={"transcribed": transcribed[session_id]} if session_id in transcribed else None),
            name=f"{key}.jsonl",
        )
        return pond.Skipped(str(file.path), "the editor has this chat") if session_id in in_editor else copy
    key = file.name.split("/", 2)[2]
    if session_id in in_editor:  # where it also has its times, reasoning and tool results
        return file.source(key, sidecar_of=session_id)
    if file.path.suffix == ".jsonl":
        return file.source(key)
    if file.path.suffix == ".txt":
        newer = (file.path.with_suffix(".jsonl"), file.path.with_suffix("") / f"{session_id}.jsonl")
        return file.source(key, sidecar_of=session_id if any(path.exists() for path in newer) else None)
    return pond.Skipped(str(file.path), "not a transcript")
