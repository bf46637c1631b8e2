"""What hooks and `pond handoff` keep of a session outside the store, which an erase or a redaction must reach too."""

from collections.abc import Iterable, Mapping
from importlib.util import find_spec
from pathlib import Path

from pond_cli.hook import state_file, state_folder


def remove_leftovers(env: Mapping[str, str], session_ids: Iterable[str]) -> None:
    """Only from Pond's own folder. Briefs and handoffs can be made again from what the archive still holds."""
    names = list(session_ids)
    briefs = [state_file(env, name, suffix) for name in names for suffix in (".brief", ".shown")]
    for path in (*briefs, *_handoffs(state_folder(env), names)):
        path.unlink(missing_ok=True)


def handoff_warnings(projects: Mapping[str, str | None]) -> list[str]:
    """For each handoff that lies in its session's project folder, which is the user's."""
    by_folder: dict[str, list[str]] = {}
    for session_id, project in projects.items():
        if project and is_folder_here(project):
            by_folder.setdefault(project, []).append(session_id)
    found = (path for folder, names in by_folder.items() for path in _handoffs(Path(folder), names))
    return [f"the handoff {path} is outside the archive and remains" for path in found]


def is_folder_here(project: str | None) -> bool:
    try:
        return bool(project) and Path(str(project)).is_absolute() and Path(str(project)).is_dir()
    except (OSError, ValueError):
        return False


def _handoffs(root: Path, session_ids: list[str]) -> list[Path]:
    if not find_spec("pond_baton"):
        return []
    from pond_baton import Store

    store = Store(root)
    return (
        [store.path(found) for name in session_ids for found in store.handoffs(name)] if store.folder.is_dir() else []
    )
