"""Where Cline and its forks keep their sessions."""

import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pond_adapter_cline import kilo
from pond_adapter_opencode.forks import data_roots
from pond_common.folders import app_settings_dir, expand_home
from pond_core import adapters as pond

_CLINE, _ROO, _KILO = "saoudrizwan.claude-dev", "rooveterinaryinc.roo-cline", "kilocode.kilo-code"


def extension_folders(extension: str, env: Mapping[str, str]) -> list[Path]:
    """An extension's storage in each editor that is built on VS Code, also on a remote host. Else, VS Code's own."""
    home, below = pond.home_dir(env), f"User/globalStorage/{extension}"
    settings = app_settings_dir(env, sys.platform)
    places = (".*-server*/data", ".local/share/code-server", ".var/app/*/config/*")
    found = [*settings.glob(f"*/{below}"), *(path for place in places for path in home.glob(f"{place}/{below}"))]
    return sorted(found) or [settings / "Code" / below]


def data_folder(env: Mapping[str, str]) -> Path:
    named = env.get("CLINE_DATA_DIR", "").strip()
    return expand_home(named, env) if named else cline_folder(env) / "data"


def cline_folder(env: Mapping[str, str]) -> Path:
    return expand_home(env.get("CLINE_DIR", "").strip() or "~/.cline", env)


class _TaskAdapter:
    name: str
    version = 4
    bookkeeping: tuple[str, ...] = ("empty", "block/redacted_thinking", "block/reasoning", "block/thoughtSignature")
    scaffolding = ("system_prompt",)
    duplicates = ("*reasoning_details", "*(thinking).summary", "messages.metadata")

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_cline.actions import ClineTools

        return ClineTools()

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_cline import discover

        return discover.discover(root, sessions=False)

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_cline import parse

        return parse.parse(self.name, original)

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_cline import discover

        return [file for file in files if not file.name.endswith(discover.STAND_IN)]


class RooAdapter(_TaskAdapter):
    name = "roo-code"

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        return extension_folders(_ROO, env)

    def claims(self, path: Path, start: bytes) -> bool:
        from pond_adapter_cline import discover

        return _ROO in path.parts or (path.with_name(discover.ITEM).exists() and not _is_kilos(path))


class KiloAdapter(_TaskAdapter):
    name = "kilo-code"
    bookkeeping = (*_TaskAdapter.bookkeeping, *kilo.OPENCODE.bookkeeping)

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_cline.kilo_actions import KiloTools

        return KiloTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        return [*extension_folders(_KILO, env), *data_roots("kilo", env)]

    def fingerprint(self, root: Path) -> str:
        """A database is costly to list. Tasks are not, so their list serves."""
        if kilo.is_root(root):
            return kilo.OPENCODE.fingerprint(root)
        return f"{pond.json_hash(ascii(list(self.discover(root)))):x}"

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        return kilo.OPENCODE.discover(root) if kilo.is_root(root) else super().discover(root)

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        return super().parse(original) if original.name.startswith("tasks/") else kilo.parse(self.name, original)

    def folder_in(self, record: pond.JsonObject) -> str | None:
        return kilo.OPENCODE.folder_in(record)

    def claims(self, path: Path, start: bytes) -> bool:
        return _is_kilos(path) or path.match("kilo*.db")


class ClineAdapter(_TaskAdapter):
    name = "cline"

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        sessions = env.get("CLINE_SESSION_DATA_DIR", "").strip()
        roots = [data_folder(env), *(folder for folder in extension_folders(_CLINE, env) if folder.is_dir())]
        is_apart = sessions and expand_home(sessions, env) != roots[0] / "sessions"
        return [*roots, expand_home(sessions, env)] if is_apart else roots

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_cline import discover

        return discover.discover(root / "data" if root.name == ".cline" else root, sessions=True)

    def claims(self, path: Path, start: bytes) -> bool:
        from pond_adapter_cline import discover

        is_noted = "model_usage" in pond.read_object(path.with_name(discover.METADATA))
        return _CLINE in path.parts or path.name.endswith(discover.MESSAGES) or is_noted

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_cline import restore

        return restore.render(transcript, target)

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_cline import restore

        own = list(super().restore(files, target))
        return own if target.exact else restore.restore(own, target)

    def can_load(self, files: Sequence[pond.RestoredFile]) -> bool:
        from pond_adapter_cline import discover

        return any(file.name.endswith((discover.HISTORY, discover.MESSAGES)) for file in files)

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        env = (
            {} if target.root == data_folder(os.environ) else {"CLINE_SESSION_DATA_DIR": str(target.root / "sessions")}
        )
        return pond.shell_command(["cline", "--id", files[0].name.split("/")[1]], cwd=target.cwd, env=env)


def _is_kilos(path: Path) -> bool:
    return not {_KILO, ".kilocode"}.isdisjoint(path.parts)
