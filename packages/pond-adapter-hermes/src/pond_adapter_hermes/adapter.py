"""Where Hermes keeps its sessions, and the adapter that ties this package together."""

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pond_adapter_hermes import restore
from pond_adapter_hermes.discover import discover, fingerprint
from pond_adapter_hermes.parse import parse
from pond_adapter_hermes.render import render
from pond_common.hermes import LOCAL_PLATFORMS
from pond_common.paths import is_absolute
from pond_core.adapters import (
    Event,
    Json,
    Original,
    Problem,
    RestoredFile,
    Session,
    Skipped,
    Source,
    Target,
    Transcript,
    as_object,
    as_str,
    home_dir,
)


class HermesAdapter:
    name = "hermes"
    version = 2

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        if chosen := env.get(restore.ROOT_VARIABLE):
            return [Path(chosen)]
        local = env.get("LOCALAPPDATA") if sys.platform == "win32" else None
        return [*([Path(local) / "hermes"] if local else []), home_dir(env) / ".hermes"]

    def fingerprint(self, root: Path) -> str:
        return fingerprint(root)

    def discover(self, root: Path) -> Iterator[Source | Skipped | Problem]:
        return discover(root)

    def parse(self, original: Original, state: Json = None) -> Iterator[Event]:
        return parse(original)

    def may_lie_in(self, session: Session, project: str) -> bool:
        """A session without a project ran in a folder that Hermes did not record, or on a gateway with no sender."""
        platform = as_str(as_object(session.options.get("source")).get("source")) or ""
        if is_absolute(project):
            return platform in LOCAL_PLATFORMS
        return project.rstrip(":").split(":")[:2] in (["hermes"], ["hermes", platform])

    def render(self, transcript: Transcript, target: Target) -> Iterable[RestoredFile]:
        return [render(transcript, target)]

    def restore(self, files: Sequence[RestoredFile], target: Target) -> Iterable[RestoredFile]:
        return restore.restore(files, target)

    def resume_command(self, files: Sequence[RestoredFile], target: Target) -> str:
        return restore.resume_command(files, target)
