"""Where Antigravity keeps a conversation: a folder in `brain/`, and a database in `conversations/`."""

import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from attrs import evolve

from pond_adapter_antigravity.layout import AGENT
from pond_core import adapters as pond

_BRAIN, _DATABASES, _PROMPTS = "brain", "conversations", "history.jsonl"
_LOGS = ".system_generated/logs"
_SHORT, _FULL = f"{_LOGS}/transcript.jsonl", f"{_LOGS}/transcript_full.jsonl"
_CHILD = re.compile(r'"conversationId":\s*"([\w-]{8,64})"')
_QUIET_SECONDS = 600


class AntigravityAdapter:
    name = AGENT
    api_version = 1
    version = 2
    bookkeeping = ("CONVERSATION_HISTORY", "EPHEMERAL_MESSAGE", "database")
    scaffolding = ("(EPHEMERAL_MESSAGE).content", "(CONVERSATION_HISTORY).content")
    duplicates = ("(ERROR_MESSAGE).error",)

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_antigravity.actions import AntigravityTools

        return AntigravityTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        return [pond.home_dir(env) / ".gemini" / name for name in ("antigravity-cli", "antigravity", "antigravity-ide")]

    def fingerprint(self, root: Path) -> str:
        files = _files(root)
        busy = sum(isinstance(file, pond.FoundFile) and _is_busy(file) for file in files)
        return f"{pond.file_fingerprint(_home_of(root) / _PROMPTS, *files)} {busy}"

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        owned: dict[str, dict[str, pond.FoundFile]] = defaultdict(dict)
        for file in _files(root):
            if isinstance(file, pond.Problem):
                yield file
                continue
            folder, owner, *rest = file.name.split("/", 2)
            owner, inner = (owner, "".join(rest)) if folder == _BRAIN else (owner.partition(".")[0], file.name)
            owned[owner][inner] = file
        logs = {owner: log for owner, files in owned.items() if (log := _transcript(files))}
        facts = _facts(root, logs)
        for owner, files in owned.items():
            log, context = logs.get(owner), facts.get(owner, {})
            database = files.get(f"{_DATABASES}/{owner}.db") or files.get(f"{_DATABASES}/{owner}.pb")
            for inner, file in files.items():
                key = f"{owner}/{inner}"
                if file is log:
                    yield file.source(key, context=context | ({"counted": True} if _is_sqlite(database) else {}))
                elif file is database:
                    yield _database(file, key, context | {"alone": log is None}, files.get(f"{inner}-wal"))
                elif not (log or database):
                    yield pond.Skipped(str(file.path), "belongs to no conversation with a transcript or a database")
                elif inner.startswith(f"{_DATABASES}/{owner}.db-"):
                    yield pond.Skipped(str(file.path), "part of a database, which is archived whole")
                else:
                    yield file.source(key, sidecar_of=owner)
        yield from _history().discover(root / _PROMPTS, logs)

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_antigravity import database, steps

        if _history().holds(original):
            return _history().parse(original)
        return database.parse(original) if original.name.startswith(_DATABASES) else steps.parse(original, state)

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        return pond.shell_command(["agy", "--conversation", target.session_id], cwd=target.cwd)


def _history() -> "pond.PromptHistory":
    return pond.PromptHistory(
        agent=AGENT,
        text="display",
        time="timestamp",
        session="conversationId",
        project="workspace",
        asides=frozenset({"btw"}),
    )


def _home_of(root: Path) -> Path:
    return next((above.parent for above in (root, *root.parents) if above.name in (_BRAIN, _DATABASES)), root)


def _files(root: Path) -> list[pond.FoundFile | pond.Problem]:
    """Of a root, one of its folders, or a conversation's folder. Any other folder may hold credentials."""
    home = _home_of(root)
    is_ours = any((home / folder).is_dir() for folder in (_BRAIN, _DATABASES)) or (root / _LOGS).is_dir()
    return list(pond.find_files(root, _BRAIN, _DATABASES)) if is_ours else []


def _transcript(files: Mapping[str, pond.FoundFile]) -> pond.FoundFile | None:
    """The other one cuts long texts short, but it alone has the steps from before the full one was introduced."""
    short, full = (file if (file := files.get(name)) and file.size else None for name in (_SHORT, _FULL))
    if short and full:
        with suppress(OSError), short.path.open("rb") as one, full.path.open("rb") as other:
            return full if one.read(64).partition(b",")[0] == other.read(64).partition(b",")[0] else short
    return short or full


def _is_sqlite(file: pond.FoundFile | None) -> bool:
    return file is not None and file.path.suffix == ".db"


def _is_busy(file: pond.FoundFile) -> bool:
    with suppress(OSError):
        is_log = file.size > 0 and file.name.endswith(".db-wal")
        return is_log and 0 <= time.time() - file.path.stat().st_mtime < _QUIET_SECONDS
    return False


def _database(
    file: pond.FoundFile, key: str, context: pond.JsonObject, log: pond.FoundFile | None
) -> pond.Source | pond.Skipped:
    """Each state of a database is archived whole, so one that is being written waits until it is closed or quiet."""
    if log and _is_busy(log):
        return pond.Skipped(str(file.path), "a database in use, which is archived once it is closed or quiet")
    source = file.source(key, context=context)
    if not (log and log.size):
        return source
    from pond_adapter_antigravity.database import snapshot

    return evolve(source, fingerprint=pond.file_fingerprint(file, log), read=partial(snapshot, file.path))


def _facts(root: Path, logs: Mapping[str, pond.FoundFile]) -> dict[str, pond.JsonObject]:
    """Only the history of prompts names a conversation's folders, and only its parent says that it is a subagent."""
    facts: dict[str, pond.JsonObject] = defaultdict(dict)
    with suppress(OSError), (_home_of(root) / _PROMPTS).open("rb") as prompts:
        for prompt in filter(None, map(pond.load_object, pond.bounded_lines(prompts))):
            owner, folder = (pond.as_label(prompt.get(key)) for key in ("conversationId", "workspace"))
            if owner and folder and folder not in (folders := facts[owner].setdefault("folders", [])):
                folders.append(folder)
    children = pond.scan_sources([log.source(owner) for owner, log in logs.items()], _children, topic=str(root))
    parents = {child: owner for owner, found in zip(logs, children, strict=True) for child in found or ()}
    for child, parent in parents.items():
        facts[child]["parent"], above, seen = parent, child, set()
        while "folders" not in facts[above] and above in parents and above not in seen:
            seen.add(above)
            above = parents[above]
        facts[child] |= {"folders": folders} if (folders := facts[above].get("folders")) else {}
    return facts


def _children(lines: Iterator[bytes]) -> list[str]:
    steps = (pond.load_object(line) or {} for line in lines if b"Created the following subagents" in line)
    spawns = (step for step in steps if step.get("type") == "INVOKE_SUBAGENT")
    return [child for step in spawns for child in _CHILD.findall(str(step.get("content")))]
