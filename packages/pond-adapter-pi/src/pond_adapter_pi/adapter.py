"""Where pi keeps its sessions, and how one is put back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from pond_adapter_pi.entries import EntryParser
from pond_adapter_pi.lanes import as_version_3
from pond_adapter_pi.layout import file_for, folder_for, is_stamped, source_key
from pond_adapter_pi.render import render_entries, replace_header
from pond_core import adapters as pond

_ROOT_VARIABLE = "PI_CODING_AGENT_DIR"
_SETTINGS = ("settings.json", "auth.json", "models.json")


class PiAdapter:
    name = "pi-coding-agent"
    version = 1

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        roots = (env.get(_ROOT_VARIABLE) or "~/.pi/agent", env.get("PI_CODING_AGENT_SESSION_DIR"))
        return [pond.home_dir(env) / root[2:] if root.startswith("~/") else Path(root) for root in roots if root]

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        if not (root / "sessions").is_dir() and any((root / name).exists() for name in _SETTINGS):
            return  # pi's root before its first session, and no stray folder to search
        for found in pond.find_files(root, "sessions"):
            yield found if isinstance(found, pond.Problem) else _classify(found)

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        return EntryParser.parse(original, state)

    def claims(self, path: Path, start: bytes) -> bool:
        """OpenClaw writes the same format, but names a file after its session alone."""
        return is_stamped(path.name)

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        cwd = target.cwd or str(Path.cwd())
        name = f"{folder_for(cwd)}/{file_for(target.session_id, transcript.session.created_at or target.now)}"
        return [pond.RestoredFile(name=name, content=render_entries(transcript, attrs.evolve(target, cwd=cwd)))]

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        return files if target.exact else [_moved(as_version_3(file, target), target) for file in files]

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        # By path, since pi asks whether to fork a session that it finds by id under another project.
        command = ["pi", "--session", str(target.root / files[0].name)]
        is_default = target.root == Path.home() / ".pi" / "agent"
        return pond.shell_command(command, cwd=target.cwd, env={} if is_default else {_ROOT_VARIABLE: str(target.root)})


def _classify(file: pond.FoundFile) -> pond.Source | pond.Skipped | pond.Problem:
    name = file.name.removesuffix(".zst")
    if name.endswith(".jsonl"):
        if name != file.name and file.path.with_suffix("").exists():
            return pond.Skipped(str(file.path), "a compressed copy of the file beside it")
        return file.source(source_key(name))
    if name.endswith((".sqlite", ".db")):
        return pond.Problem(
            "unknown layout: pi's SQLite sessions are not read, only its .jsonl files", path=str(file.path)
        )
    return pond.Skipped(str(file.path), "not a pi session file")


def _moved(file: pond.RestoredFile, target: pond.Target) -> pond.RestoredFile:
    if not (target.moved and target.cwd):
        return file
    return attrs.evolve(
        file,
        name=f"{folder_for(target.cwd)}/{file.name.rpartition('/')[2]}",
        content=replace_header(file.read(), cwd=target.cwd),
        changes=(*file.changes, f"the header's cwd is {target.cwd}"),
    )
