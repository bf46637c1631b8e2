"""`history.jsonl`, which has what was typed in every thread, also in those whose rollouts are gone."""

from collections.abc import Container, Iterator
from functools import cache
from pathlib import Path

from attrs import evolve

from pond_adapter_codex.companions import thread_folders
from pond_adapter_codex.layout import AGENT
from pond_core import adapters as pond

HISTORY = pond.PromptHistory(agent=AGENT, text="text", time="ts", session="session_id")


def typed_prompts(path: Path, threads: Container[str]) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
    """The lines name no project, but the list of threads may still have it."""
    folders = cache(thread_folders)
    for found in HISTORY.discover(path, threads):
        if isinstance(found, pond.Source) and found.orphaned and (folder := folders(path.parent).get(found.sidecar_of)):
            yield evolve(found, context={"project": folder})
        else:
            yield found
