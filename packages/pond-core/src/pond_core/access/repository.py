"""The folders that count as one project: a git repository and its worktrees. Git's files are read; git is not run."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from attrs import field, frozen

from pond_common.paths import Projects
from pond_core.store.labels import Labels

_ORIGIN = re.compile(r'^\s*\[remote "origin"\][^\[]*?^\s*url\s*=\s*(\S+)', re.MULTILINE)
_REMOTE = re.compile(r"(?:([\w+]+)://)?(?:[^@/]*@)?([^:/]*)(?::(\d+)(?=/))?[:/]*(.*?)(?:\.git)?/*", re.DOTALL)


@frozen
class Repository:
    """Projects at or below `folders`, and those of sessions that recorded the same `remote`."""

    folders: tuple[str, ...]
    remote: str | None = field(default=None, repr=False)  # its URL may hold a password

    @classmethod
    def around(cls, folder: str | Path) -> Self:
        """The repository that holds a folder, with all its worktrees. Outside any, the folder alone."""
        start = Path(folder).resolve()
        root = next((place for place in (start, *start.parents) if (place / ".git").exists()), None)
        if root is None:
            return cls((str(start),))
        own = _pointed_to(root / ".git", "gitdir:") or root / ".git"
        common = _pointed_to(own / "commondir") or own
        markers = [common, *(_pointed_to(pointer) for pointer in sorted(common.glob("worktrees/*/gitdir")))]
        folders = [root, *(marker.parent for marker in markers if marker and marker.name == ".git")]
        origin = _ORIGIN.search(_text(common / "config"))
        return cls(tuple(dict.fromkeys(map(str, folders))), origin[1] if origin else None)

    def projects(self, labels: Iterable[Labels]) -> list[str]:
        """Which projects belong to it. A clone elsewhere, or a worktree that is gone, is known by its remote."""
        inside = Projects(below=self.folders)
        return sorted(
            {
                each.project
                for each in labels
                if each.project and (each.project in inside or (each.repository and self.is_at(each.repository)))
            }
        )

    def is_at(self, url: str, *, any_host: bool = False) -> bool:
        """Whether a URL names this repository's remote, over whichever protocol. `any_host` allows for an alias."""
        if self.remote is None:
            return False
        (scheme, host, port, path), theirs = _parts(self.remote), _parts(url)
        is_another_server = scheme == theirs[0] and port and theirs[2] and port != theirs[2]
        return path == theirs[3] and (any_host or (host == theirs[1] and not is_another_server))


def _parts(url: str) -> tuple[str, ...]:
    parts = _REMOTE.fullmatch(url.lower())
    return parts.groups("") if parts else ("", "", "", url)


def _pointed_to(pointer: Path, label: str = "") -> Path | None:
    target = _text(pointer).removeprefix(label).strip()
    return (pointer.parent / target).resolve() if target and "\0" not in target else None


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
    except OSError:
        return ""
