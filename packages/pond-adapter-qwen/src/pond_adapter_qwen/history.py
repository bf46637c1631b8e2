"""`logs.json`, which Qwen Code keeps as Gemini CLI does, in a folder that is named by the project's hash."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from attrs import evolve

from pond_adapter_gemini import forks as gemini
from pond_core import adapters as pond

HISTORY = evolve(gemini.HISTORY, agent="qwen-code", switches=frozenset())


def typed_prompts(
    root: Path, sessions: Mapping[str, pond.Source]
) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
    @cache
    def projects() -> dict[str, str]:
        folders = pond.scan_sources(list(sessions.values()), _folder, topic=f"{root} folders", is_text=True)
        return {gemini.project_hash(folder): folder for folder in folders if folder}

    for path in sorted(root.glob(f"tmp/*/{gemini.LOGS}")):
        for found in HISTORY.discover(path, sessions, gemini.logged):
            if isinstance(found, pond.Source) and found.orphaned and (project := projects().get(path.parent.name)):
                yield evolve(found, context={"project": project})
            else:
                yield found


def _folder(lines: Iterator[bytes]) -> str | None:
    return pond.as_label((pond.load_object(next(lines, b"")) or {}).get("cwd"))
