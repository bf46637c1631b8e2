"""Where oh-my-pi keeps its sessions, and how one is put back."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import evolve

from pond_adapter_pi.known import BOOKKEEPING
from pond_adapter_pi.layout import is_oh_my_pis, is_oh_my_pis_root
from pond_common.folders import expand_home
from pond_core import adapters as pond

_ROOT_VARIABLE = "PI_CODING_AGENT_DIR"
_SLOT_BYTES = 256


def agent_folder(env: Mapping[str, str]) -> Path:
    """The folder with the client's settings. pi reads the same variable."""
    named = expand_home(env[_ROOT_VARIABLE], env) if env.get(_ROOT_VARIABLE) else None
    return named if named and is_oh_my_pis_root(named) else _config_folder(env) / "agent"


class OhMyPiAdapter:
    name = "oh-my-pi"
    version = 3
    bookkeeping = (
        *BOOKKEEPING,
        *("title", "title_change", "model_usage", "service_tier_change", "mode_change", "session_init"),
        *("ttsr_injection", "credential_pin", "reset_boundary", "mcp_tool_selection", "block/redactedThinking"),
    )
    scaffolding = ("(session_init).systemPrompt", "(custom).data", "preserveData", "message.providerPayload")
    duplicates = ("(session_init).task", "shortSummary", "message.details")

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_omp.actions import OhMyPiTools

        return OhMyPiTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        config, own = _config_folder(env), agent_folder(env)
        roots = [own, *sorted(config.glob("profiles/*/agent"))]
        if env.get("XDG_DATA_HOME") and (data := Path(env["XDG_DATA_HOME"], "omp")).is_dir():
            roots.insert(0 if own == config / "agent" else 1, data)
            roots += sorted(data.glob("profiles/*/"))
        return roots

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_omp.discover import discover

        return discover(root)

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_omp.history import HISTORY
        from pond_adapter_omp.parse import OhMyPiParser

        return HISTORY.parse(original) if HISTORY.holds(original) else OhMyPiParser.parse(original, state)

    def claims(self, path: Path, start: bytes) -> bool:
        return is_oh_my_pis(path, start)

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_pi import forks as pi

        cwd = target.cwd or str(Path.cwd())
        name = f"{_folder(cwd)}/{pi.file_for(target.session_id, transcript.session.created_at or target.now)}"
        slot = {"type": "title", "v": 1, "title": "", "updatedAt": pond.iso_time(target.now), "pad": ""}
        slot["pad"] = " " * (_SLOT_BYTES - len(pond.json_lines([slot])))
        entries = pi.render_entries(transcript, evolve(target, cwd=cwd))
        return [pond.RestoredFile(name=name, content=pond.json_lines([slot]) + entries)]

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        return [_moved(file, target.cwd) for file in files] if target.moved and target.cwd else files

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        # As it starts, the client renames the folders of its earlier releases, so a path into one would be stale.
        is_stale = target.cwd and not files[0].name.startswith(f"{_folder(target.cwd)}/")
        command = ["omp", "--resume", target.session_id if is_stale else str(target.root / files[0].name)]
        is_default = target.root == next(iter(self.default_roots(os.environ)))
        return pond.shell_command(command, cwd=target.cwd, env={} if is_default else {_ROOT_VARIABLE: str(target.root)})


def _config_folder(env: Mapping[str, str]) -> Path:
    return pond.home_dir(env) / (env.get("PI_CONFIG_DIR") or ".omp")


def _folder(cwd: str) -> str:
    """A project's folder is named from the home folder on, else from the temporary one, else from the root."""
    import tempfile

    path = Path(cwd).resolve()
    for prefix, base in (([""], pond.home_dir(os.environ)), (["", "tmp"], Path(tempfile.gettempdir()))):
        if path.is_relative_to(base.resolve()):
            return "sessions/" + ("-".join([*prefix, *path.relative_to(base.resolve()).parts]).replace(":", "-") or "-")
    return "sessions/--" + re.sub(r"[/\\:]", "-", str(path).removeprefix("/")) + "--"


def _moved(file: pond.RestoredFile, cwd: str) -> pond.RestoredFile:
    from pond_adapter_pi import forks as pi

    if not file.name.startswith("sessions/"):
        return file
    file = evolve(file, name=f"{_folder(cwd)}/{file.name.split('/', 2)[-1]}")
    if not file.name.endswith(".jsonl"):
        return file
    data = file.read()
    at = data.find(b"\n") + 1 if data.startswith(b'{"type":"title"') else 0
    content = data[:at] + pi.replace_header(data[at:], cwd=cwd)
    return file if content == data else evolve(file, content=content, changes=(f"the header's cwd is {cwd}",))
