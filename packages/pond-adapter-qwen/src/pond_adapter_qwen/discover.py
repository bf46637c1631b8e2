"""Sorting Qwen Code's files into sessions, subagents' sessions and what belongs to either."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from attrs import evolve

from pond_adapter_gemini import forks as gemini
from pond_core import adapters as pond

HISTORY = evolve(gemini.HISTORY, agent="qwen-code", switches=frozenset())

_UUID = "[0-9a-fA-F-]{32,36}"
_CHAT = re.compile(r"projects/[^/]+/(?:chats/(?:archive/)?)?([^/.]+)\.jsonl")
_SUBAGENT = re.compile(r"projects/[^/]+/subagents/([^/]+)/agent-([^/]+)\.jsonl")
_EARLY = re.compile(r"session-[^/]+\.json")
_SIDECAR = re.compile(rf"(?:projects/[^/]+/(?:subagents|chats|chats/archive)|file-history|plans|todos)/({_UUID})[./].+")
_LIVE = (".runtime.json", ".lock", ".stream")
_SPILL = r"[\w.-]+\.(?:output|txt)"
_NAMED = re.compile(rb'saved to: [^"\n]*?[/\\](%b)' % _SPILL.encode())


def discover(root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
    is_root = root.name == ".qwen" or any((root / name).exists() for name in ("projects", "settings.json", "tmp"))
    if is_root:
        folders = [name for name in ("projects", "file-history", "plans", "todos") if (root / name).is_dir()]
        files = pond.find_files(root, *folders) if folders else ()
    else:
        files = pond.find_files(root, "projects")
    sessions: dict[str, pond.Source] = {}
    for file in files:
        found = _classify(file, sessions) if isinstance(file, pond.FoundFile) else file
        if isinstance(found, pond.Source) and not found.sidecar_of:
            # A copy of the project's folder brings a copy of each session.
            found = evolve(found, key=found.name) if found.key in sessions else found
            sessions[found.key] = found
        yield found
    for project in sorted(root.glob("tmp/*/")) if is_root else ():
        for file in pond.own_files(project / "chats", _EARLY.pattern, restored_to=f"tmp/{project.name}/chats"):
            yield file.source(file.name)
    yield from _spills(root, list(sessions.values())) if is_root else ()
    for path in sorted(root.glob(f"tmp/*/{gemini.LOGS}")):
        yield from gemini.typed_prompts(HISTORY, path, sessions, {})


def subagent_id(session_id: str, agent_id: str) -> str:
    return f"{session_id}/agent-{re.sub('[^a-zA-Z0-9_-]', '_', agent_id)}"


def _classify(file: pond.FoundFile, sessions: dict[str, pond.Source]) -> pond.Source | pond.Skipped:
    if chat := _CHAT.fullmatch(file.name):
        return file.source(chat[1])
    if agent := _SUBAGENT.fullmatch(file.name):
        meta = pond.read_object(file.path.with_suffix(".meta.json"))
        facts = {
            "parent": agent[1],
            "title": meta.get("description"),
            "spawner": meta.get("parentAgentId"),
            "model": meta.get("model") or pond.as_object(meta.get("persistedCliFlags")).get("model"),
        }
        context = {key: value for key, value in facts.items() if pond.as_label(value)}
        return file.source(subagent_id(agent[1], agent[2]), context=context)
    if _EARLY.fullmatch(file.path.name):
        name = f"tmp/{file.path.absolute().parent.parent.name or 'project'}/chats/{file.path.name}"
        return evolve(file, name=name).source(name)
    if file.name.endswith(_LIVE):
        return pond.Skipped(str(file.path), "the state of a running process")
    if sidecar := _SIDECAR.fullmatch(file.name):
        is_gone = not file.name.startswith("projects/") and sidecar[1] not in sessions
        return evolve(file.source(file.name, sidecar_of=sidecar[1]), orphaned=is_gone)
    return pond.Skipped(str(file.path), "belongs to no session")


def _spills(root: Path, sessions: Sequence[pond.Source]) -> Iterator[pond.Source | pond.Skipped]:
    """The whole output of tools, which lies in one folder for all of a project's sessions."""
    folders = sorted((*root.glob("tmp/*/"), *root.glob("tmp/*/tool-results/")))
    files = [f for at in folders for f in pond.own_files(at, _SPILL, restored_to=at.relative_to(root).as_posix())]
    owners = defaultdict(set)
    scanned = pond.scan_sources(sessions, _named, topic=str(root)) if files else []
    for session, names in zip(sessions, scanned, strict=False):
        for name in names or ():
            owners[name].add(session.context.get("parent") or session.path.stem)
    for file in files:
        yield from pond.claimed(file, owners[file.path.name])


def _named(lines: Iterator[bytes]) -> list[str]:
    return sorted({name.decode() for line in lines if b"saved to: " in line for name in _NAMED.findall(line)})
