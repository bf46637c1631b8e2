"""`history.jsonl`, which has what was typed in every session, and is not swept with the transcripts."""

import re

from pond_adapter_claude.code.commands import CONTROLS
from pond_adapter_claude.code.layout import AGENT
from pond_core import adapters as pond

HISTORY = pond.PromptHistory(
    agent=AGENT,
    text="display",
    time="timestamp",
    session="sessionId",
    project="project",
    controls=CONTROLS,
    asides=frozenset({"btw"}),
)

_PLACEHOLDER = re.compile(r"(\[(?:Pasted text|\.\.\.Truncated text) #(\d+)[^\]]{0,40}\])")


def prompt_parts(typed: str, record: pond.JsonObject) -> list[pond.Part]:
    """With each paste in the place of its placeholder. A long one lies in `paste-cache/`."""
    if typed.startswith("!"):
        typed = pond.shell_input(typed[1:].lstrip()).text or typed
    pastes, pieces = pond.as_object(record.get("pastedContents")), _PLACEHOLDER.split(typed)
    parts = [pond.Text(text=pieces[0])]
    for placeholder, number, after in zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True):
        paste = pond.as_object(pastes.get(number))
        if name := pond.as_str(paste.get("contentHash")):
            parts += (pond.Text(text=placeholder), pond.Text(text=after))
            pond.mark_spilled(parts[-2], f"{name}.txt")
        else:
            parts[-1].text = f"{parts[-1].text}{pond.take_str(paste, 'content') or placeholder}{after}"
    return [part for part in parts if part.text]
