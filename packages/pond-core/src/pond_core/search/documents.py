"""What search indexes of each message. This runs in sync's workers, for every message."""

from collections.abc import Iterator, Sequence

from pond_core.model.parts import ToolCall
from pond_core.model.records import Message
from pond_core.store.search_schema import CONVERSATION
from pond_core.store.spec import TableSpec


def is_own_call(call: ToolCall, text: str | None) -> bool:
    """Whether a call goes to Pond itself, so that neither it nor its result is searched."""
    return "pond_" in (call.name or "")


def documents(
    message: Message, said: str | None, texts: Sequence[str | None], own: Sequence[bool]
) -> Iterator[tuple[TableSpec, dict[str, object]]]:
    """A message's rows in the search tables, given its `search_text` and each part's plain text and `own` mark.

    Sync adds each column that a row lacks from the message's own row: ids, role, time, labels and flags.
    """
    if said:
        yield CONVERSATION, {"terms": said}
