"""Where Qwen Code keeps its sessions, and how one is put back."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pond_common.folders import expand_home
from pond_core import adapters as pond

_RUNTIME = "QWEN_RUNTIME_DIR"
_MARK = re.compile(rb'"type": ?"qwen"|"message":\{"role":"(?:user|model)","parts":')


class QwenAdapter:
    name = "qwen-code"
    version = 3
    bookkeeping = (
        "header",
        *("system/ui_telemetry", "system/attribution_snapshot", "system/file_history_snapshot", "system/rewind"),
        *("system/at_command", "system/custom_title", "system/parent_session", "system/branch_checkpoint"),
        *("system/session_*", "system/agent_*", "system/goal_*", "system/managed_session_*", "system/turn_result"),
        *("system/background_task_completed", "system/user_text_elements", "system/omni_recall"),
    )
    scaffolding = ("systemPayload.compressedHistory", "*toolCalls.description")
    duplicates = ("systemPayload.uiEvent", "toolCallResult", "*toolCalls.resultDisplay")

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_qwen.actions import QwenTools

        return QwenTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        named = (env.get(_RUNTIME), env.get("QWEN_HOME") or "~/.qwen")
        return list(dict.fromkeys(expand_home(root, env) for root in named if root))

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_qwen.discover import discover

        return discover(root)

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_qwen import parse

        return parse.parse(original, state)

    def claims(self, path: Path, start: bytes) -> bool:
        """Its first releases wrote Gemini CLI's format, and its records still look much like Claude Code's."""
        return bool(_MARK.search(start))

    def project_slug(self, name: str) -> str | None:
        return name.split("/")[1] if name.startswith("projects/") else None

    def folder_in(self, record: pond.JsonObject) -> str | None:
        return pond.as_label(record.get("cwd"))

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_qwen import render

        return [render.render(transcript, target)]

    def can_load(self, files: Sequence[pond.RestoredFile]) -> bool:
        return files[0].name.endswith(".jsonl")

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_qwen import render

        return files if target.exact else [render.placed(file, target) for file in files]

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        is_default = target.root == next(iter(self.default_roots(os.environ)))
        env = {} if is_default else {_RUNTIME: str(target.root)}  # which leaves the settings and login where they are
        return pond.shell_command(["qwen", "--resume", target.session_id], cwd=target.cwd, env=env)
