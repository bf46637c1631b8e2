"""`logs.json`, which has what was typed in every session of a project, also in those whose chats are gone."""

from collections.abc import Container, Iterator
from pathlib import Path

from attrs import evolve

from pond_adapter_gemini.layout import AGENT
from pond_core import adapters as pond

HISTORY = pond.PromptHistory(
    agent=AGENT,
    text="message",
    time="timestamp",
    session="sessionId",
    controls=frozenset(("auth", "clear", "exit", "model", "quit", "resume", "stats", "theme")),
    switches=frozenset(("chat", "clear", "new", "resume")),
)


class Chats:
    """The sessions that have a chat in a project's folder. Its name holds only the start of the id."""

    def __init__(self, folder: Path) -> None:
        self._starts = {path.stem[-8:] for path in folder.glob("chats/session-*.json*")}

    def __contains__(self, session_id: object) -> bool:
        return str(session_id)[:8] in self._starts


def typed_prompts(
    history: pond.PromptHistory, path: Path, transcribed: Container[str], context: pond.JsonObject
) -> Iterator[pond.Source | pond.Skipped | pond.Problem]:
    """Where nothing names the project, the folder is named by its hash."""
    facts = context or {"project_sha256": path.parent.name}
    for found in history.discover(path, transcribed, _logged):
        yield evolve(found, context=facts) if isinstance(found, pond.Source) else found


def _logged(path: Path) -> Iterator[pond.Json]:
    """The entries, and None for each stretch that is damaged."""
    with path.open("rb") as file:
        rows = list(pond.ArrayReader(file, lambda row: "sessionId" in pond.as_object(row)))
    for text, row in rows if path.stat().st_size else ():
        if pond.as_object(row).get("type") != "model_switch":  # which Qwen Code once logged
            yield pond.load_object(text.encode(errors="surrogateescape"))
