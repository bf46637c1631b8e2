"""Where Claude Code keeps its sessions, and which of the files there are what."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pond_adapter_claude.code import cowork, known
from pond_adapter_claude.code.layout import AGENT, PLANS, SIDE_FOLDERS, Place
from pond_core import adapters as pond

_DEFAULT_RETENTION_DAYS = 30
_LONG_ENOUGH_DAYS = 3650


class ClaudeCodeAdapter:
    name = AGENT
    version = 6
    bookkeeping = known.BOOKKEEPING
    scaffolding = known.SCAFFOLDING
    duplicates = known.DUPLICATES

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_claude.code.actions import ClaudeTools

        return ClaudeTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        return [Path(env.get("CLAUDE_CONFIG_DIR") or pond.home_dir(env) / ".claude"), *cowork.default_roots(env)]

    def fingerprint(self, root: Path) -> str | None:
        """Only of a whole root. What is found in a part of one depends on the files around it."""
        if not (root / "projects").is_dir() or cowork.task_around(root):
            return None
        read = (root / name for name in ("projects", "history.jsonl", *SIDE_FOLDERS))
        return pond.tree_fingerprint(*read, *cowork.code_sessions(root))

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_claude.code import discovery

        return discovery.discover(root)

    def folder_in(self, record: pond.JsonObject) -> str | None:
        return pond.as_str(record.get("cwd"))

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_claude.code.history import HISTORY, prompt_parts
        from pond_adapter_claude.code.parse import TranscriptParser

        if HISTORY.holds(original):
            return HISTORY.parse(original, prompt_parts)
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
        from pond_adapter_claude.code import restore

        return [restore.render(transcript, target)]

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_claude.code import restore

        # A later session may have gone on with the plan, and that must not stand in the way.
        files = [file for file in files if not (file.name.startswith(PLANS) and (target.root / file.name).is_file())]
        return restore.relocate(files, target.cwd) if target.moved and target.cwd else files

    def can_load(self, files: Sequence[pond.RestoredFile]) -> bool:
        places = [Place.of(file.name) for file in files if file.name.startswith("projects/")]
        return any(place.is_session for place in places) or not any(place.is_audit for place in places)

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        from pond_adapter_claude.code import restore

        return restore.resume_command(target)
