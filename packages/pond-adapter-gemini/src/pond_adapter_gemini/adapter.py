"""Where Gemini CLI keeps its sessions."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from pond_adapter_gemini.layout import AGENT, LOGS, SAVED
from pond_core import adapters as pond

_UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SIDECAR = re.compile(rf"(?:tool-outputs/session-)?({_UUID})/.+")


class GeminiAdapter:
    name = AGENT
    version = 5
    bookkeeping = ("header", "$set", "$patch", "$rewindTo")
    scaffolding = ("*toolCalls.description",)
    duplicates = ("*toolCalls.resultDisplay",)  # the result, laid out for the screen

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_gemini.actions import GeminiTools

        return GeminiTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        home = Path(env.get("GEMINI_CLI_HOME") or pond.home_dir(env))
        return [home / ".gemini", home / ".cache" / ".gemini"]  # the second is for the sandbox of macOS

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_gemini.history import HISTORY, Chats, typed_prompts
        from pond_adapter_gemini.projects import MARKER, known_projects, marked_project

        projects, commands = cache(known_projects), cache(_commands)

        @cache
        def context(folder: Path) -> pond.JsonObject:
            project = marked_project(folder) or projects(folder.parent.parent).get(folder.name)
            return {"project": project} if project else {}

        for file in pond.find_files(root, "tmp") if (root / "tmp").is_dir() else _find_below(root):
            if isinstance(file, pond.Problem):
                yield file
                continue
            # The folder is part of the key: an upgrade leaves a copy in a hashed folder, which outlives the newer one.
            key, inside = file.name, "/".join(file.name.split("/")[2:])
            if inside.startswith("chats/") and inside.endswith((".json", ".jsonl")):
                folder = next((above.parent for above in file.path.parents[:2] if above.name == "chats"), None)
                typed = commands(folder).get(file.path.stem[-8:]) if folder else None
                yield file.source(
                    key, context=(context(folder) if folder else {}) | ({"commands": typed} if typed else {})
                )
            elif SAVED.fullmatch(inside):
                yield file.source(key, context=context(file.path.parent))
            elif inside == LOGS:
                yield from typed_prompts(HISTORY, file.path, Chats(file.path.parent), context(file.path.parent))
            elif sidecar := _SIDECAR.fullmatch(inside):
                yield file.source(key, sidecar_of=sidecar[1])
            elif inside.startswith("chats/") and not file.path.name.startswith("."):
                yield pond.Problem("not a session in a known format (.json or .jsonl)", path=str(file.path))
            elif inside == MARKER:
                yield pond.Skipped(str(file.path), "the project's path, which is archived with each of its sessions")
            else:
                yield pond.Skipped(str(file.path), "belongs to no session")

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_gemini import history, parse

        return history.HISTORY.parse(original) if history.HISTORY.holds(original) else parse.parse(original)

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_gemini import render

        return render.render(transcript, target)

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_gemini import render

        return files if target.exact else render.restore(files, target)

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        from pond_adapter_gemini import render

        return render.resume_command(
            files, target, is_default=target.root == next(iter(self.default_roots(os.environ)))
        )

    def advise(self, root: Path) -> Iterable[str]:
        if not (root / "tmp").is_dir() or root.parent.name == ".cache":
            return []
        settings = pond.read_object(root / "settings.json", jsonc=True)
        retention = pond.as_object(pond.as_object(settings.get("general")).get("sessionRetention"))
        if retention.get("enabled") is False:
            return []
        limit = f" or beyond the newest {retention['maxCount']}" if retention.get("maxCount") else ""
        return [
            f"Gemini CLI deletes sessions older than {retention.get('maxAge') or '30d'}{limit}; sync more often than "
            f"that, or set general.sessionRetention.enabled to false in {root / 'settings.json'}"
        ]


def _commands(folder: Path) -> dict[str, list[pond.Json]]:
    """Each slash command's time and text, which only the history of prompts has, by the start of a session's id."""
    found: dict[str, list[pond.Json]] = {}
    with suppress(OSError, ValueError):
        for entry in map(pond.as_object, pond.as_list(pond.load_json((folder / LOGS).read_bytes()))):
            if (text := pond.as_str(entry.get("message"))) and text.startswith("/"):
                found.setdefault(str(entry.get("sessionId"))[:8], []).append([entry.get("timestamp"), text])
    return found


def _find_below(path: Path) -> Iterator[pond.FoundFile | pond.Problem]:
    """The files at a path that is not a root with sessions, named as they would be in one."""
    if path.name == ".gemini" or (path / "settings.json").exists():
        return
    # The nearest folder called "tmp" may well be the system's, so the client's own layout has to confirm it.
    for found in pond.find_files(path, "tmp"):
        if isinstance(found, pond.FoundFile):
            parts = found.path.absolute().parts
            if "chats" in parts[-3:-1]:
                name = "/".join(("tmp", *parts[-3 if parts[-2] == "chats" else -4 :]))
                found = pond.FoundFile(found.path.absolute(), name, found.size, found.fingerprint)
            elif SAVED.fullmatch(found.path.name) or found.path.name == LOGS:
                found = pond.FoundFile(
                    found.path.absolute(), "/".join(("tmp", *parts[-2:])), found.size, found.fingerprint
                )
            elif found.path == path or found.path.name.startswith("session-"):
                name = f"tmp/{found.path.absolute().parent.name or 'project'}/chats/{found.path.name}"
                found = pond.FoundFile(found.path.absolute(), name, found.size, found.fingerprint)
        yield found
