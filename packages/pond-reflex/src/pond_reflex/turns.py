"""Which turns deserve a lookup, and what of the conversation goes into one."""

import re
from collections.abc import Sequence
from typing import Any

from pond_common.marks import own_blocks, without_own_blocks

_TRIVIAL = re.compile(
    r"(?:ok|okay|k|yes|y|no|n|thanks|thank you|thx|ty|ping|pong|hi|hello|hey|sup|gm|gn|test|yo|sure|yep|nope|cool"
    r"|got it|ack|lgtm|\+1|-1|👍|🙏|✅|❌|continue|go on|go ahead|proceed)[\s!.?]*",
    re.I,
)
_OTHER_PLUGINS = re.compile(r"## (?:Brain pages mentioned this turn|MEMORY budget).*", re.S)
_POINTS_BACK = re.compile(r"\b(?:it|that|this|those|these|them|there)\b", re.I)
_TURN_LENGTH, _CURRENT_LENGTH, _FOLLOW_UP_WORDS = 500, 800, 10


def is_trivial(text: str) -> bool:
    text = text.strip()
    return len(text) < 4 or bool(_TRIVIAL.fullmatch(text))


def without_blocks(text: str) -> str:
    return _OTHER_PLUGINS.sub("", without_own_blocks(text)).strip()


def shown_blocks(history: Sequence[Any]) -> str:
    """The blocks that earlier turns carried. Hermes keeps what it sent in `api_content`, across a resume too."""
    texts = (_text(row.get(key)) for row in history if _role(row) == "user" for key in ("content", "api_content"))
    return "\n".join(block for text in texts for block in own_blocks(text) + _OTHER_PLUGINS.findall(text))


def window(history: Sequence[Any], current: str, rows: int) -> list[tuple[str, str]]:
    """Who said what in the last rows, oldest first, ending with the current turn."""
    recent = [row for row in (history[-rows:] if rows else ()) if _role(row) in ("user", "assistant")]
    turns = [(row["role"], " ".join(without_blocks(_text(row.get("content"))).split())) for row in recent]
    current = " ".join(current.split())
    missing = [] if turns[-1:] == [("user", current)] else [("user", current[:_CURRENT_LENGTH])]
    return [(role, text[:_TURN_LENGTH]) for role, text in turns if text] + missing


def with_antecedent(current: str, turns: Sequence[tuple[str, str]]) -> str:
    """The current turn, and the user's previous one too if this is a short follow-up such as "why did we drop it?"."""
    earlier = [text for role, text in turns[:-1] if role == "user" and not is_trivial(text)]
    follows_up = len(current.split()) <= _FOLLOW_UP_WORDS and _POINTS_BACK.search(current)
    return f"{current}\n{earlier[-1]}" if earlier and follows_up else current


def _role(row: Any) -> object:
    return row.get("role") if isinstance(row, dict) else None


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(
            part["text"] for part in content if isinstance(part, dict) and isinstance(part.get("text"), str)
        )
    return content if isinstance(content, str) else ""
