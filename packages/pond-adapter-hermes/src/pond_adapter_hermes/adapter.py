"""Where Hermes keeps its sessions, and the adapter that ties this package together."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pond_adapter_hermes.layout import ROOT_VARIABLE
from pond_common.hermes import LOCAL_PLATFORMS, usual_home
from pond_common.paths import is_absolute
from pond_core import adapters as pond


class HermesAdapter:
    name = "hermes"
    version = 7
    bookkeeping = ("session", "role/session_meta")
    scaffolding = ("system_prompt", "sessions.system_prompt", "messages.api_content")
    duplicates = ()

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_hermes.actions import HermesTools

        return HermesTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        if chosen := env.get(ROOT_VARIABLE):
            return [Path(chosen)]
        return list(dict.fromkeys((usual_home(env), pond.home_dir(env) / ".hermes")))

    def fingerprint(self, root: Path) -> str:
        from pond_adapter_hermes.discover import fingerprint

        return fingerprint(root)

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_hermes.discover import discover

        return discover(root)

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_hermes.parse import parse

        return parse(original)

    def may_lie_in(self, session: pond.Session, project: str) -> bool:
        """A session without a project ran in a folder that Hermes did not record, or on a gateway with no sender."""
        platform = pond.as_str(pond.as_object(session.options.get("source")).get("source")) or ""
        if is_absolute(project):
            return platform in LOCAL_PLATFORMS
        return project.rstrip(":").split(":")[:2] in (["hermes"], ["hermes", platform])

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_hermes.render import render

        return [render(transcript, target)]

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_hermes import restore

        return restore.restore(files, target)

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        from pond_adapter_hermes import restore

        return restore.resume_command(files, target)
