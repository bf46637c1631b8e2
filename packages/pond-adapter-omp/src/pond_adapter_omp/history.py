"""`history.db`, which has each prompt once, with the session in which it was last typed."""

from pathlib import Path

from pond_core import adapters as pond

HISTORY = pond.PromptHistory(
    agent="oh-my-pi", text="prompt", time="created_at", session="session_id", project="cwd", asides=frozenset({"btw"})
)


def typed(path: Path) -> list[pond.JsonObject]:
    with pond.sqlite_snapshot(path) as database:
        return (
            list(database.rows("SELECT * FROM history ORDER BY created_at, id")) if database.columns("history") else []
        )
