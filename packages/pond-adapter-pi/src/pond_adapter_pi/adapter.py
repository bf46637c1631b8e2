"""Where pi keeps its sessions, and how one is put back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from pond_adapter_pi.known import BOOKKEEPING, DUPLICATES, SCAFFOLDING
from pond_adapter_pi.layout import (
    ARTIFACTS,
    SPILLS,
    file_for,
    folder_for,
    is_oh_my_pis,
    is_oh_my_pis_root,
    is_stamped,
    session_id_in,
    spawner_in,
)
from pond_core import adapters as pond

_ROOT_VARIABLE = "PI_CODING_AGENT_DIR"


class PiAdapter:
    name = "pi-coding-agent"
    version = 5
    bookkeeping = (*BOOKKEEPING, ARTIFACTS)
    scaffolding = SCAFFOLDING
    duplicates = DUPLICATES

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_pi.actions import PiTools

        return PiTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        roots = (env.get(_ROOT_VARIABLE) or "~/.pi/agent", env.get("PI_CODING_AGENT_SESSION_DIR"))
        found = [pond.home_dir(env) / root[2:] if root.startswith("~/") else Path(root) for root in roots if root]
        return [pond.home_dir(env) / ".pi" / "agent" if is_oh_my_pis_root(root) else root for root in found]

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_pi.discover import discover

        return discover(root)

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_pi.entries import EntryParser

        if f"/{ARTIFACTS}/" in original.name:  # an earlier release archived these as sessions, whose ids must stay
            log = pond.Session(id=session_id_in(original.name), source_agent=f"{self.name}/subagent")
            log.parent_session_id, log.relation = spawner_in(original.name), "subagent"
            return iter([log, pond.Unread(ARTIFACTS)])
        return EntryParser.parse(original, state)

    def claims(self, path: Path, start: bytes) -> bool:
        """OpenClaw writes the same format, but names a file after its session alone."""
        return is_stamped(path.name) and not is_oh_my_pis(path, start)

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_pi.render import render_entries

        cwd = target.cwd or str(Path.cwd())
        name = f"{folder_for(cwd)}/{file_for(target.session_id, transcript.session.created_at or target.now)}"
        return [pond.RestoredFile(name=name, content=render_entries(transcript, attrs.evolve(target, cwd=cwd)))]

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_pi.lanes import as_version_3

        if target.exact:
            return files
        return [file if file.name.startswith(SPILLS) else _moved(as_version_3(file, target), target) for file in files]

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        # By path, since pi asks whether to fork a session that it finds by id under another project.
        own = next((file for file in files if f"/{ARTIFACTS}/" not in file.name), files[0])
        command = ["pi", "--session", str(target.root / own.name)]
        is_default = target.root == Path.home() / ".pi" / "agent"
        return pond.shell_command(command, cwd=target.cwd, env={} if is_default else {_ROOT_VARIABLE: str(target.root)})


def _moved(file: pond.RestoredFile, target: pond.Target) -> pond.RestoredFile:
    from pond_adapter_pi.render import replace_header

    if not (target.moved and target.cwd):
        return file
    folders = file.name.split("/")
    # A subagent's files stay below the folder that is named after its parent.
    start = next((at for at, folder in enumerate(folders) if is_stamped(folder) or folder == ARTIFACTS), -1)
    name = "/".join((folder_for(target.cwd), *folders[start:]))
    if ARTIFACTS in folders:
        return attrs.evolve(file, name=name)
    return attrs.evolve(
        file,
        name=name,
        content=replace_header(file.read(), cwd=target.cwd),
        changes=(*file.changes, f"the header's cwd is {target.cwd}"),
    )
