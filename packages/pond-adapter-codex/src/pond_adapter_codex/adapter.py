"""Where Codex keeps its threads, and what other files say about each."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from pond_adapter_codex.known import BOOKKEEPING
from pond_adapter_codex.layout import AGENT, ATTACHMENTS, RolloutName
from pond_core import adapters as pond

_FOLDERS = ("sessions", "archived_sessions")
_HISTORY = "history.jsonl"
_ROOT_MARKS = ("config.toml", "auth.json", _HISTORY, "version.json", "installation_id")
_NOT_ROLLOUTS = (_HISTORY, "session_index.jsonl")


class CodexAdapter:
    name = AGENT
    version = 7
    bookkeeping = BOOKKEEPING
    scaffolding = (
        *("(session_meta).payload.base_instructions", "(session_meta).payload.dynamic_tools", "instructions"),
        *("(session_meta).payload.instructions", "(turn_context).payload", "(world_state).payload"),
        *("payload(additional_tools)", "payload(thread_settings_applied)"),
    )
    duplicates = (
        "payload(exec_command_end).parsed_cmd",
        "payload(collab_*).status",  # a subagent's answer, which its own thread holds
        "payload(user_message).message",  # also the prompt of a review, which the reviewer's thread holds
    )

    @property
    def tools(self) -> "pond.Tools":
        from pond_adapter_codex.actions import CodexTools

        return CodexTools()

    def default_roots(self, env: Mapping[str, str]) -> Iterable[Path]:
        return [Path(env.get("CODEX_HOME") or pond.home_dir(env) / ".codex")]

    def fingerprint(self, root: Path) -> str | None:
        """Only of a whole root. What is found in a part of one depends on the files around it."""
        if not any((root / folder).is_dir() for folder in _FOLDERS):
            return None
        read = (root / name for name in (*_FOLDERS, *_NOT_ROLLOUTS, ATTACHMENTS))
        databases = sorted(path for kind in ("state", "queue") for path in root.glob(f"{kind}_*.sqlite"))
        return pond.tree_fingerprint(*read) + pond.file_fingerprint(*databases)

    def discover(self, root: Path) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
        from pond_adapter_codex.attachments import attachments
        from pond_adapter_codex.companions import revert_points, thread_titles
        from pond_adapter_codex.history import typed_prompts
        from pond_adapter_codex.lineage import note_copies
        from pond_adapter_codex.queue import with_queues

        whole = any((root / folder).is_dir() for folder in _FOLDERS)
        if root.name == _HISTORY:
            yield from typed_prompts(root, ())
            return
        if not whole and (root.name == ".codex" or any((root / mark).exists() for mark in _ROOT_MARKS)):
            yield from typed_prompts(root / _HISTORY, ())
            return
        rollouts, others = _sort_out(root)
        yield from others
        # A part of a root must give its files the same context as the whole does.
        home = (
            root if whole else next((above.parent for above in (root, *root.parents) if above.name in _FOLDERS), root)
        )
        titles = thread_titles(home)
        in_home = rollouts if home == root else _sort_out(home)[0]
        cuts = revert_points(in_home)
        sources = {}
        for name, file in rollouts.items():
            facts = {"title": titles.get(name.thread_id), "reverted_at": cuts.get(name)}
            sources[name] = file.source(name.key, context={k: fact for k, fact in facts.items() if fact is not None})
        note_copies(list(sources.values()), in_home, str(root))
        yield from with_queues(home, sources)
        if whole:  # else the threads that share a file, of which one may be excluded, are not all known
            yield from attachments(home, sources)
            yield from typed_prompts(
                root / _HISTORY, {str(name.thread_id) for name, file in rollouts.items() if file.size}
            )

    def folder_in(self, record: pond.JsonObject) -> str | None:
        payload = pond.as_object(record.get("payload"))
        return pond.as_str(payload.get("cwd")) if record.get("type") == "turn_context" else None

    def parse(self, original: pond.Original, state: pond.Json = None) -> Iterator[pond.Event]:
        from pond_adapter_codex.history import HISTORY
        from pond_adapter_codex.parse import RolloutParser

        return HISTORY.parse(original) if HISTORY.holds(original) else RolloutParser.parse(original, state)

    def render(self, transcript: pond.Transcript, target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_codex import restore

        return [restore.render(transcript, target)]

    def restore(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> Iterable[pond.RestoredFile]:
        from pond_adapter_codex import restore

        if target.moved and target.cwd and not target.exact:
            return [restore.relocate(file, target.cwd) if _is_rollout(file) else file for file in files]
        return files

    def can_load(self, files: Sequence[pond.RestoredFile]) -> bool:
        from pond_adapter_codex import restore

        return restore.can_load(list(filter(_is_rollout, files)))

    def resume_command(self, files: Sequence[pond.RestoredFile], target: pond.Target) -> str:
        from pond_adapter_codex import restore

        return restore.resume_command(files, target)


def _is_rollout(file: pond.RestoredFile) -> bool:
    return file.name.startswith(_FOLDERS)


def _sort_out(path: Path) -> tuple[dict[RolloutName, pond.FoundFile], list[pond.Skipped | pond.Problem]]:
    """The rollouts, once each wherever they lie and however they are packed, and an account of every other file."""
    rollouts: dict[RolloutName, pond.FoundFile] = {}
    others: list[pond.Skipped | pond.Problem] = []
    for file in pond.find_files(path, *_FOLDERS):
        if isinstance(file, pond.Problem):
            others.append(file)
        elif file.path.name in _NOT_ROLLOUTS or file.path.name.startswith(".") or ".json" not in file.path.name:
            others.append(pond.Skipped(str(file.path), "not a rollout"))
        elif not file.name.endswith((".jsonl", ".jsonl.zst")):
            others.append(
                pond.Problem("unknown kind of rollout; only .jsonl and .jsonl.zst are read", path=str(file.path))
            )
        elif (twin := rollouts.setdefault(name := RolloutName.of(file.name), file)) is not file:
            rollouts[name], spare = sorted((twin, file), key=lambda copy: (copy.name.endswith(".zst"), -copy.size))
            others.append(pond.Skipped(str(spare.path), f"a copy of {rollouts[name].name}"))
    return rollouts, others
