"""Whether a place can hold a store: access, and the conditional writes that keep writers apart."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from attrs import frozen

from pond_core.config import Config
from pond_core.operations.style import PLAIN, Style
from pond_core.store.files import LocalFiles
from pond_core.store.location import Location


@frozen
class Probe:
    name: str
    ok: bool
    reason: str | None = None


@frozen
class StorageReport:
    """The probes stop at the first that fails."""

    location: str
    ok: bool
    probes: list[Probe]

    def render(self, style: Style = PLAIN) -> str:
        lines = [f"ok      {p.name}" if p.ok else style.warning(f"failed  {p.name}: {p.reason}") for p in self.probes]
        return "\n".join([*lines, style.strong(f"{self.location} {'can' if self.ok else 'cannot'} hold an archive.")])


def check_storage(
    path: str | Path | None = None, *, config: Config | None = None, env: Mapping[str, str] | None = None
) -> StorageReport:
    """Probe a folder or URL, by default the configured one, with a small object that is then removed."""
    env = os.environ if env is None else env
    location = Location.resolve(path, config or Config.load(env=env), env)
    name, probes = f"probe-{os.urandom(6).hex()}", []
    try:
        steps, remove = _local_steps(location.folder, name) if location.folder else _remote_steps(location, name)
    except OSError as error:
        return StorageReport(location.uri, False, [Probe("connect", False, str(error))])
    for title, step in steps.items():
        try:
            reason = None if step() else "the provider did not behave as it must"
        except OSError as error:
            reason = error.strerror or str(error)
        probes.append(Probe(title, reason is None, reason))
        if reason:
            with suppress(OSError):
                remove()
            break
    return StorageReport(location.uri, probes[-1].ok, probes)


Steps = tuple[dict[str, Callable[[], object]], Callable[[], None]]


def _local_steps(folder: Path, name: str) -> Steps:
    files = LocalFiles(folder)

    def write() -> bool:
        files.write(name, b"1")
        return files.read(name) == b"1"

    def link() -> bool:
        (folder / f"{name}.link").hardlink_to(folder / name)  # how Lance commits without overwriting
        remove()
        return True

    def remove() -> None:
        files.delete(name)
        files.delete(f"{name}.link")

    return {"write and read": write, "create only if absent": link}, remove


def _remote_steps(location: Location, name: str) -> Steps:
    from pond_core.store.remote import RemoteFiles, Taken

    files, path, versions = RemoteFiles(location), f"probes/{name}", []

    def refuses(data: bytes, mode: object) -> bool:
        with suppress(Taken):
            files.put(path, data, mode)
            return False
        return True

    def write() -> bool:
        versions.append(files.put(path, b"1", "create"))
        return files.read(path) == b"1"

    def delete() -> bool:
        files.delete(path)
        return files.read(path) is None

    return {
        "write and read": write,
        "list": lambda: path in files.names("probes"),
        "create only if absent": lambda: refuses(b"2", "create"),
        "replace only if unchanged": lambda: not refuses(b"3", versions[0]) and refuses(b"4", versions[0]),
        "delete": delete,
    }, lambda: files.delete(path)
