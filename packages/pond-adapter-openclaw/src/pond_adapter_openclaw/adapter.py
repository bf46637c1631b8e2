"""Where OpenClaw keeps its sessions, and the adapter that ties this package together."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pond_adapter_openclaw.layout import EVENTS, ROOT_VARIABLE, is_rows
from pond_adapter_pi.known import BOOKKEEPING, DUPLICATES, SCAFFOLDING
from pond_common.paths import is_absolute
from pond_core import adapters as pond

_OWN_MARKS = re.compile(rb'"customType": ?"openclaw|"model": ?"delivery-mirror"|"cwd": ?"[^"]*(?:openclaw|clawd)')


def _in_rows_too(*fields: str) -> tuple[str, ...]:
    return (*fields, *(f"{EVENTS}.event_json.{field}" for field in fields))


class OpenClawAdapter:
    name = "openclaw"
    version = 5
    bookkeeping = (*BOOKKEEPING, "leaf", "reset")
    scaffolding = (*_in_rows_too(*SCAFFOLDING, "message.details.note"), "session_nodes.entry_json")
    duplicates = _in_rows_too(*DUPLICATES)

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_openclaw.actions import OpenClawTools

        return OpenClawTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        home = pond.home_dir(env)
        if chosen := env.get(ROOT_VARIABLE):
            return [home / chosen[2:] if chosen.startswith("~/") else Path(chosen)]
        # The move from the former name leaves a link to the new folder.
        former = home / ".clawdbot"
        return [home / ".openclaw", *([] if former.is_symlink() else [former])]

    def fingerprint(self, root: Path) -> str:
        from pond_adapter_openclaw.discover import fingerprint

        return fingerprint(root)

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_openclaw.discover import discover

        return discover(root)

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_openclaw.parse import TranscriptParser, parse_rows

        return parse_rows(original) if is_rows(original.name) else TranscriptParser.parse(original, state)

    def may_lie_in(self, session: pond.Session, project: str) -> bool:
        """Its projects are session keys, never folders."""
        return not is_absolute(project)

    def claims(self, path: Path, start: bytes) -> bool:
        """Its transcripts have pi's format, so they are told by their place or by what only OpenClaw writes."""
        in_place = "agents" in path.parts[-5:-2] or path.with_name("sessions.json").exists()
        return in_place or bool(_OWN_MARKS.search(start))

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_openclaw import restore

        return restore.render(transcript, target)

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_openclaw import restore

        return restore.restore(files, target)

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        from pond_adapter_openclaw import restore

        return restore.resume_command(files, target)
