"""Which sessions a prompt may be given text from unasked: those of the repository that it was typed in."""

import os
from collections.abc import Callable
from functools import cache
from pathlib import Path

from pond_common.folders import home_dir
from pond_common.paths import Projects, spellings
from pond_core.access.repository import Repository
from pond_core.context import Context
from pond_core.store import where
from pond_core.store.labels import Labels
from pond_core.store.schema import SESSIONS


def ambient_filter(context: Context, cwd: str) -> str | None:
    """A filter on `project` and `session_id`: the repository around `cwd`, and what `[recall] also_from` adds."""
    also_from = context.config.recall.also_from
    if "*" in also_from:
        return None
    added, repository = Projects.typed(also_from, context.env), _repository(cwd, home_dir(context.env))
    # A folder in no repository may hold many projects, as `~` and `/` do, so nothing below it counts.
    is_here = _checkouts(repository) if repository else Projects(exactly=[cwd]).__contains__

    def belongs(labels: Labels) -> bool:
        if labels.project in added:
            return True
        if repository and repository.remote and ":" in (labels.repository or ""):
            # A remote finds other clones, and tells apart repositories that took turns in one folder.
            return repository.is_at(labels.repository or "", any_host=is_here(labels.project or ""))
        return is_here(labels.project or "")

    verdicts = {labels: belongs(labels) for labels in context.labels()}
    inside, outside = ({each.project for each in verdicts if verdicts[each] is verdict} for verdict in (True, False))
    whole = where.is_in("project", sorted(filter(None, inside - outside)))
    if not (mixed := sorted(filter(None, inside & outside))):
        return whole
    rows = context.store.table(SESSIONS).scan(["session_id", *Labels._fields], where.is_in("project", mixed))
    chosen = [name for name, *labels in map(dict.values, rows.to_pylist()) if verdicts.get(Labels(*labels))]
    return where.any_of(whole, where.is_in("session_id", sorted(chosen)))


def _repository(cwd: str, home: Path) -> Repository | None:
    """One that holds the home folder keeps dotfiles, and the folders in it have nothing else in common."""
    if not _is_local(cwd):
        return None
    repository = Repository.around(cwd)
    root = repository.folders[0]
    return repository if _is_checkout(Path(root)) and str(home) not in Projects(below=[root]) else None


def _checkouts(repository: Repository) -> Callable[[str], bool]:
    """Whether a project lies in one of the repository's worktrees, and not in a submodule or a clone inside one."""
    roots, below = Projects(exactly=repository.folders), Projects(below=repository.folders)

    @cache
    def holds(project: str) -> bool:
        if project not in below:
            return False
        real = Path(spellings(project)[-1])
        root = next((place for place in (real, *real.parents) if str(place) in roots or _is_checkout(place)), None)
        return root is not None and str(root) in roots

    return holds


def _is_local(folder: str) -> bool:
    """Looking at a network path would have this machine sign in to whichever host a caller names."""
    return Path(folder).is_absolute() and not folder.replace("\\", "/").startswith("//")


def _is_checkout(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")
