"""Where Claude Code keeps its sessions, and which of the files there are what."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import evolve

from pond_adapter_claude.code import restore
from pond_adapter_claude.code.layout import AGENT, Place
from pond_adapter_claude.code.parse import TranscriptParser
from pond_core import adapters as pond

_ROOT_MARKS = ("settings.json", ".credentials.json", ".claude.json", "history.jsonl", "statsig", "shell-snapshots")
_AGENT_FACTS = ("agentType", "description", "toolUseId")
_DEFAULT_RETENTION_DAYS = 30
_LONG_ENOUGH_DAYS = 3650


class ClaudeCodeAdapter:
    name = AGENT
    version = 1

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        return [Path(env.get("CLAUDE_CONFIG_DIR") or pond.home_dir(env) / ".claude")]

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        if _is_root(root) and not (root / "projects").is_dir():
            return
        found = list(pond.find_files(root, "projects"))
        names = {file.name for file in found if isinstance(file, pond.FoundFile)}
        for file in found:
            if isinstance(file, pond.Problem):
                yield file
            elif file.name.endswith(".zst") and file.name.removesuffix(".zst") in names:
                yield pond.Skipped(str(file.path), "a compressed copy of the file beside it")
            else:
                yield _classify(_from_innermost_root(file))

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        return TranscriptParser.parse(original, state)

    def project_slug(self, name: str) -> str | None:
        folder = Place.of(name).folder.rpartition("/")[2]
        return folder if folder.startswith("-") or folder[1:3] == "--" else None  # else a stray file's

    def advise(self, root: Path) -> Iterable[str]:
        if not (root / "projects").is_dir():
            return
        settings = root / "settings.json"
        days = pond.as_count(pond.read_object(settings).get("cleanupPeriodDays"))
        if days is None or days < _LONG_ENOUGH_DAYS:
            period = f"{_DEFAULT_RETENTION_DAYS} days by default" if days is None else f"{days} day{'s' * (days != 1)}"
            yield (
                f"Claude Code deletes its sessions after {period}, and Pond keeps only what it has synced by then: "
                f'sync regularly, or set "cleanupPeriodDays": 36500 in {settings}'
            )

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        return [restore.render(transcript, target)]

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        return restore.relocate(files, target.cwd) if target.moved and target.cwd else files

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        return restore.resume_command(target)


def _is_root(path: Path) -> bool:
    return path.name == ".claude" or any((path / mark).exists() for mark in _ROOT_MARKS)


def _from_innermost_root(file: pond.FoundFile) -> pond.FoundFile:
    """Names a file by its own root, where a folder of backups holds whole roots."""
    above, nested, below = file.name.partition("/projects/")
    is_root = nested and "/" in below and Place.of(above + nested).owner is None
    return evolve(file, name=f"projects/{below}") if is_root else file


def _classify(file: pond.FoundFile) -> pond.Source | pond.Skipped | pond.Problem:
    name = file.name.removesuffix(".zst")
    place = Place.of(name)
    key = place.key
    if file.path.name.startswith("."):
        return pond.Skipped(str(file.path), "a hidden file")
    if place.is_agent and name.endswith(".jsonl"):
        meta = pond.read_object(file.path.with_name(f"{place.stem}.meta.json")) if place.owner else {}
        return file.source(key, context={fact: meta[fact] for fact in _AGENT_FACTS if pond.as_str(meta.get(fact))})
    if place.owner:
        return file.source(key, sidecar_of=place.child_id(place.owner) if place.is_agent else place.owner)
    if "/memory/" in name and not name.endswith(".jsonl"):
        return pond.Skipped(str(file.path), "project memory, which belongs to no session")
    if place.rest == "history.jsonl" or ".jsonl" not in place.rest:
        return pond.Skipped(str(file.path), "not a transcript")
    if name.endswith(".jsonl"):
        return file.source(key)
    return pond.Problem("unknown kind of transcript; name it <session id>.jsonl to archive it", path=str(file.path))
