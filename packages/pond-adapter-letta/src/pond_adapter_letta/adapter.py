"""Where Letta Code keeps its conversations."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pond_adapter_letta.layout import AGENT
from pond_common.folders import expand_home
from pond_core import adapters as pond

_MARK = re.compile(rb'"agent_id":"agent-|"captured_at":')


class LettaAdapter:
    name = AGENT
    version = 2
    bookkeeping = ("session",)
    scaffolding = ()
    duplicates = ("(compaction).message", "message.metadata.compaction", "message.content.partialJson")

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_letta.actions import LettaTools

        return LettaTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        named = (env.get("LETTA_LOCAL_BACKEND_DIR"), "~/.letta", env.get("LETTA_TRANSCRIPT_ROOT"))
        own = expand_home("~/.letta", env)
        roots = (expand_home(root, env) for root in named if root)
        return list(dict.fromkeys(own if root.parent == own else root for root in roots))

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_letta.discover import discover

        return discover(root)

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_letta import parse

        return parse.parse(original, state)

    def claims(self, path: Path, start: bytes) -> bool:
        """It stores pi's messages, under pi's header."""
        return bool(_MARK.search(start))

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_letta import restore

        return restore.render(transcript, target)

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_letta import restore

        return files if target.exact else restore.restore(files, target)

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        from pond_adapter_letta import restore

        return restore.resume_command(files, target)
