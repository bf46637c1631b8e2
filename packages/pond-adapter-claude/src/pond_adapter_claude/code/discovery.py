"""Which of the files in a root are what."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path

from attrs import evolve

from pond_adapter_claude.code import cowork
from pond_adapter_claude.code.forks import note_inheritance
from pond_adapter_claude.code.history import HISTORY
from pond_adapter_claude.code.layout import Place, project_folder
from pond_adapter_claude.code.neighbours import note_neighbours
from pond_adapter_claude.code.side_files import side_files
from pond_core import adapters as pond

Found = pond.Source | pond.Skipped | pond.Problem

_ROOT_MARKS = ("settings.json", ".credentials.json", ".claude.json", "history.jsonl", "statsig", "shell-snapshots")
_TITLE = "/custom-title.json"
_AGENT_FACTS = ("agentType", "description", "toolUseId")


def discover(path: Path) -> Iterator[Found]:
    if task := cowork.task_around(path):
        yield from _task(task, path)
    elif (path / "projects").is_dir():
        yield from _claude_code(path, pond.find_files(path, "projects"))
    elif path.name == "history.jsonl":
        yield from HISTORY.discover(path, ())
    elif _is_root(path):
        yield from side_files(path, {})
    else:
        tasks = list(cowork.tasks_below(path)) if path.name != "projects" else []
        for task in tasks:
            yield from _task(task, task)
        if cowork.FOLDER not in path.parts:
            taken = {*tasks, *map(cowork.description_of, tasks)}
            files = pond.find_files(path, "projects")
            yield from _claude_code(path, (file for file in files if not (taken and _is_among(file, taken))))


def _is_root(path: Path) -> bool:
    return path.name == ".claude" or any((path / mark).exists() for mark in _ROOT_MARKS)


def _is_among(file: pond.FoundFile | pond.Problem, paths: set[Path]) -> bool:
    return isinstance(file, pond.FoundFile) and not paths.isdisjoint((file.path, *file.path.parents))


def _claude_code(given: Path, files: Iterable[pond.FoundFile | pond.Problem]) -> list[Found]:
    """The files below `projects/`, and the side files of each root that lies within the `given` path."""
    listed = list(files)
    names = {file.name: file.fingerprint for file in listed if isinstance(file, pond.FoundFile)}
    absent = "absent" if given.is_dir() else None
    found: list[Found] = []
    folders: dict[str, list[pond.Source]] = defaultdict(list)
    for file in listed:
        if isinstance(file, pond.Problem):
            found.append(file)
        elif file.name.endswith(".zst") and file.name.removesuffix(".zst") in names:
            found.append(pond.Skipped(str(file.path), "a compressed copy of the file beside it"))
        else:
            found.append(item := _classify(_from_innermost_root(file), names.get(_meta_of(file.name), absent)))
            if isinstance(item, pond.Source) and not item.sidecar_of and Place.of(item.name).is_session:
                folders[file.name.rpartition("/")[0]].append(item)
    roots: dict[Path, dict[str, pond.Source]] = defaultdict(dict, {given: {}} if (given / "projects").is_dir() else {})
    for members in folders.values():
        projects = members[0].path.parent.parent
        if projects.name == "projects" and projects.parent.is_relative_to(given):
            roots[projects.parent] |= {Place.of(source.name).stem: source for source in members}
    note_inheritance(note_neighbours(list(folders.values()), str(given)), str(given))
    titles = cowork.code_titles(given) | _renamed(listed)
    for source in (member for members in folders.values() for member in members) if titles else ():
        if title := titles.get(Place.of(source.name).stem):
            source.context["title"] = title
    beside = [item for root, sessions in roots.items() for item in side_files(root, sessions)]
    twice = {str(item.path) for item in beside} if roots.keys() - {given} else ()
    return [*(item for item in found if not twice or str(item.path) not in twice), *beside]


def _renamed(files: Iterable[pond.FoundFile | pond.Problem]) -> dict[str, str]:
    """The titles that lie in the sessions' own folders."""
    named = (file.path for file in files if isinstance(file, pond.FoundFile) and file.name.endswith(_TITLE))
    return {
        path.parent.name: title for path in named if (title := pond.as_label(pond.read_object(path).get("customTitle")))
    }


def _task(task: Path, given: Path) -> Iterator[Found]:
    """A Cowork task's sessions are named as Claude Code's own, so that a restored one opens in Claude Code."""
    description = pond.read_object(cowork.description_of(task))
    root, facts = task / ".claude", cowork.facts(description)
    within = given if given.is_relative_to(root / "projects") else root
    found = _claude_code(within, pond.find_files(within, "projects")) if (root / "projects").is_dir() else []
    parsed = [item for item in found if isinstance(item, pond.Source) and not item.sidecar_of]
    for source in parsed:
        source.context.update(facts)
    for item in found:  # a history of prompts names the sandbox's folder, which no exclusion covers
        is_log = isinstance(item, pond.Source) and item.orphaned and item.read
        yield pond.Skipped(str(item.path), "prompts of a Cowork task that has no transcript") if is_log else item
    if within != root:
        return
    places = {place.stem: place for source in parsed if (place := Place.of(source.name)).is_session}
    owner = pond.as_str(description.get("cliSessionId")) or task.name.removeprefix("local_")
    owner = owner if owner in places or not places else min(places)
    folder = places[owner].folder if places else project_folder(pond.as_str(description.get("cwd")) or "/")
    for path in (cowork.description_of(task), *sorted(task.iterdir())):
        if path.parent == task and path.name not in (cowork.AUDIT, "uploads"):
            if path != root:
                yield pond.Skipped(str(path), "a Cowork task's outputs, keys or settings")
            continue
        for file in pond.find_files(path, path.name):
            if isinstance(file, pond.Problem):
                yield file
            elif file.name == cowork.AUDIT and not places:  # the only record of the conversation
                name = f"{owner}/{cowork.AUDIT}"
                yield evolve(file, name=f"{folder}/{name}").source(name, context=facts)
            else:
                name = f"{owner}/cowork/{file.name}"
                yield evolve(file, name=f"{folder}/{name}").source(name, sidecar_of=owner)


def _from_innermost_root(file: pond.FoundFile) -> pond.FoundFile:
    """Names a file by its own root, where a folder of backups holds whole roots."""
    above, nested, below = file.name.partition("/projects/")
    is_root = nested and "/" in below and Place.of(above + nested).owner is None
    return evolve(file, name=f"projects/{below}") if is_root else file


def _meta_of(name: str) -> str:
    return f"{name.removesuffix('.zst').removesuffix('.jsonl')}.meta.json"


@lru_cache(maxsize=2**14)
def _agent_facts(transcript: Path, _meta_mark: str) -> pond.JsonObject:
    meta = pond.read_object(Path(_meta_of(str(transcript))))
    return {fact: meta[fact] for fact in _AGENT_FACTS if pond.as_str(meta.get(fact))}


def _classify(file: pond.FoundFile, meta_mark: str | None = None) -> Found:
    """`meta_mark` is the fingerprint of a subagent's description, if the folder was listed."""
    name = file.name.removesuffix(".zst")
    place = Place.of(name)
    key = place.key
    if file.path.name.startswith("."):
        return pond.Skipped(str(file.path), "a hidden file")
    if place.is_agent and name.endswith(".jsonl"):
        if not place.owner:
            return file.source(key)
        mark = meta_mark or pond.file_fingerprint(Path(_meta_of(str(file.path))))
        return file.source(key, context=dict(_agent_facts(file.path, mark)))
    if place.is_audit or place.is_model_calls:
        return file.source(key)
    if place.owner:
        return file.source(key, sidecar_of=place.child_id(place.owner) if place.is_agent else place.owner)
    if "/memory/" in name and not name.endswith(".jsonl"):
        return pond.Skipped(str(file.path), "project memory, which belongs to no session")
    if place.rest == "history.jsonl" or ".jsonl" not in place.rest:
        return pond.Skipped(str(file.path), "not a transcript")
    if name.endswith(".jsonl") or place.is_set_aside:
        return file.source(key)
    return pond.Problem("unknown kind of transcript; name it <session id>.jsonl to archive it", path=str(file.path))
