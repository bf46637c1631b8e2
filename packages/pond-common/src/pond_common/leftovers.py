"""What Pond writes about a session outside the store, and taking it back: handoffs, agents' notes and hooks' briefs.

Baton may be installed only inside another program, so erase cannot ask it. Both follow the layout given here.
"""

import hashlib
import json
import os
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from pond_common.atomic import write_private
from pond_common.folders import home_dir, user_dir

FOLDER = ".baton"

_OWN = "Deleted too, as handoffs, notes or briefs of an erased session"
_HEIR = "Deleted too, as they began with an erased session's handoff, and repeat it"
_BLANKED = "Kept, but with stars for a redacted value that they hold"
_SEARCH_DEPTH = 6
_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__", "Library", "AppData"}
_HANDOFF_ID = re.compile(rb'"id":\s*"([0-9a-f-]{36})"')
_DIGEST = re.compile(rb'"session_id":\s*"sha256:([0-9a-f]{64})"')


def hook_file(env: Mapping[str, str], session_id: str, suffix: str) -> Path:
    return user_dir("state", env) / "hooks" / (re.sub(r"[^\w-]", "_", session_id)[-200:] + suffix)


def notes_file(root: Path, session_id: str) -> Path:
    return root / FOLDER / "notes" / f"{_digest(session_id)[:16]}.jsonl"


def copy_id(session_id: str) -> str:
    """The id under which Baton archives a conversation whose client keeps no copy that Pond can read."""
    return f"baton-{_digest(session_id)[-16:]}"


def remember_root(root: Path, env: Mapping[str, str]) -> None:
    """Note that this folder has a `.baton/`, so that an erase looks there. It must not cost anyone a handoff."""
    with suppress(OSError):
        root = root.resolve()
        if not (entry := _root_list(env) / _digest(str(root))[:32]).exists():
            mount = next(folder for folder in (root, *root.parents) if os.path.ismount(folder))
            write_private(entry, json.dumps([str(root), str(mount)]).encode(), durable=False)


class Leftovers:
    """Those that this machine holds. `changed` and `unreached`, which give reasons, fill up as they are dealt with.

    They are looked for in the remembered folders, in and above `projects` and the working folder, and in the home
    folder: Pond 0.1 remembered none, and a folder may have been moved.
    """

    def __init__(self, projects: Iterable[str], env: Mapping[str, str], *, dry_run: bool = False) -> None:
        self.changed: dict[str, str] = {}
        self.unreached: dict[str, str] = {}
        self._env, self._dry_run = env, dry_run
        state = user_dir("state", env)
        own = (state, state.parent) if sys.platform == "win32" else (state,)  # 0.1 used the folder above
        places = {*own, *self._remembered(), *_search(home_dir(env)), *_with_parents(projects)}
        self._roots = sorted({place.resolve() for place in places if os.path.isdir(place / FOLDER)})  # noqa: PTH112
        folders = [root / FOLDER / name for root in self._roots for name in ("handoffs", "notes")]
        self.files = dict(found for folder in (*folders, *(f / "hooks" for f in own)) for found in self._read(folder))
        for root in () if dry_run else self._roots:
            remember_root(root, env)

    def remove(self, session_ids: Collection[str]) -> None:
        """What was written of these sessions, and the later handoffs that started from theirs."""
        names, digests = set(session_ids), set(map(_digest, session_ids))
        handoffs = {path: data for path, data in self.files.items() if path.parent.name == "handoffs"}
        origins = {path: found[1].decode() for path, data in handoffs.items() if (found := _DIGEST.search(data))}
        digests |= {origin for origin in origins.values() if f"baton-{origin[-16:]}" in names}
        generations = [[path for path, origin in origins.items() if origin in digests]]
        ids: list[bytes] = []
        while generations[-1]:
            new = [found[1] for path in generations[-1] if (found := _HANDOFF_ID.search(handoffs.pop(path)))]
            marks = [mark for name in new for mark in (b'"%s"' % name, b'@%s"' % name[-8:])]
            generations.append([path for path, data in handoffs.items() if any(mark in data for mark in marks)])
            ids += new
        stems = {digest[:16] for digest in digests} | {hook_file(self._env, name, "").name for name in names}
        generations[-1] = [
            path
            for path, data in self.files.items()
            if path.parent.name != "handoffs"
            and (path.stem in stems or (path.suffix == ".brief" and any(name in data for name in ids)))
        ]
        # Only an earlier handoff leads to a later one, so it stays until that has gone.
        blocked = False
        for paths in reversed(generations):
            if blocked:
                self.unreached |= dict.fromkeys(map(str, paths), "it stays until what was made from it has gone")
            else:
                fates = {path: _OWN if origins.get(path) in digests or path.stem in stems else _HEIR for path in paths}
                blocked = bool(origins.keys() & [path for path in paths if not self._change(path, None, fates[path])])
        self._forget_empty_roots()

    def blank(self, apply: Callable[[bytes], bytes]) -> None:
        for path, data in list(self.files.items()):
            if (blanked := apply(data)) != data:
                self._change(path, blanked, _BLANKED)

    def _change(self, path: Path, data: bytes | None, fate: str) -> bool:
        del self.files[path]
        try:
            if not self._dry_run:
                path.unlink(missing_ok=True) if data is None else write_private(path, data)
        except OSError as error:
            self.unreached[str(path)] = f"cannot change it: {error.strerror}"
            return False
        self.changed[str(path)] = fate
        self.files |= {} if data is None else {path: data}
        return True

    def _read(self, folder: Path) -> Iterator[tuple[Path, bytes]]:
        paths: list[Path] = []
        try:
            with suppress(FileNotFoundError, NotADirectoryError):
                paths = [path for path in sorted(folder.iterdir()) if path.is_file()]
        except OSError as error:
            self.unreached[str(folder)] = f"cannot look into it: {error.strerror}"
        for path in paths:
            try:
                with suppress(FileNotFoundError):
                    yield path, path.read_bytes()
            except OSError as error:
                self.unreached[str(path)] = f"cannot read it: {error.strerror}"

    def _remembered(self) -> Iterator[Path]:
        for entry, data in self._read(_root_list(self._env)):
            with suppress(ValueError, TypeError):
                root, mount = map(Path, json.loads(data))
                try:
                    (root / FOLDER).stat()
                    yield root
                except (FileNotFoundError, NotADirectoryError):
                    if not os.path.ismount(mount):
                        self.unreached[str(root / FOLDER)] = f"mount {mount}, or delete {entry} if it is gone for good"
                    elif not self._dry_run:
                        entry.unlink(missing_ok=True)
                except OSError as error:
                    self.unreached[str(root / FOLDER)] = f"cannot look into it: {error.strerror}"

    def _forget_empty_roots(self) -> None:
        """Even a folder's name can say what a session was about."""
        used = {folder for path in (*self.files, *map(Path, self.unreached)) for folder in path.parents[:3]}
        for root in () if self._dry_run else set(self._roots) - used:
            with suppress(OSError):
                (_root_list(self._env) / _digest(str(root))[:32]).unlink()


def _root_list(env: Mapping[str, str]) -> Path:
    return user_dir("state", env) / "handoff-roots"


def _with_parents(projects: Iterable[str]) -> Iterator[Path]:
    # Looking at another machine's network path could take minutes.
    folders = [Path(project) for project in projects if not project.startswith(("\\\\", "//"))]
    with suppress(OSError):
        folders.append(Path.cwd())
    return (place for folder in folders if folder.is_absolute() for place in (folder, *folder.parents))


def _search(home: Path) -> Iterator[Path]:
    for folder, names, _ in os.walk(home) if home != home.parent else ():
        if FOLDER in names:
            yield Path(folder)
        deeper = len(Path(folder).parts) - len(home.parts) < _SEARCH_DEPTH
        wanted = (name for name in names if deeper and name[0] != "." and name not in _NOT_SEARCHED)
        names[:] = [name for name in wanted if not os.path.ismount(Path(folder, name))]


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()
