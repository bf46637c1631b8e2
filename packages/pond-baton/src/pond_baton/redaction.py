"""Finding secrets in text, and keeping them out of a record."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from typing import Any

from pond_baton.record import Handoff
from pond_common.credential_rules import BY_PLACE
from pond_common.kept_out import without_redacted
from pond_common.secrets import find_possible_secrets

REDACTED = "[REDACTED]"

_BY_SHAPE = "key or token"
# Unicode keeps these code points for a program's own use. One stands for a secret while text is cut to size, which
# could otherwise part a secret from the words that give it away.
_MARKS = {
    reason: chr(0xFDD0 + index) for index, reason in enumerate(sorted({_BY_SHAPE, *(rule.name for rule in BY_PLACE)}))
}


def mask(text: str) -> str:
    """The text with a mark for each secret, which `redact` spells out, and stars for what Pond redacted."""
    text, pieces = without_redacted(text), list[str]()
    done = 0
    for found in find_possible_secrets(text):
        pieces += (text[done : found.start], _MARKS[_BY_SHAPE if found.by_shape else found.rule])
        done = found.end
    return "".join(pieces) + text[done:]


def redact(handoff: Handoff) -> None:
    """Replace every secret in a record, and list each field and reason under `redactions`."""
    found = handoff["redactions"] = handoff.get("redactions") or []

    def clean(path: str, text: str) -> str:
        text = mask(text)
        for reason, mark in _MARKS.items():
            if mark in text:
                text = text.replace(mark, REDACTED)
                found.append({"field": path, "reason": reason, "replacement": REDACTED})
        return text

    handoff.update({key: _rewrite(value, key, clean) for key, value in handoff.items() if key != "redactions"})


def redacted(handoff: Handoff) -> Handoff:
    """A copy without secrets. A stored record may have been edited, or written when fewer rules were known."""
    copy = deepcopy(handoff)
    redact(copy)
    return copy


def exposed_fields(handoff: Handoff) -> Iterator[str]:
    """The fields that still hold a secret."""
    return (path for path, _, value in walk(handoff) if isinstance(value, str) and mask(value) != value)


def walk(value: Any, path: str = "") -> Iterator[tuple[str, str | int, Any]]:
    """Every value below `value`, with its path and its own key."""
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        below = f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}".lstrip(".")
        yield below, key, child
        yield from walk(child, below)


def _rewrite(value: Any, path: str, change: Callable[[str, str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _rewrite(child, f"{path}.{key}", change) for key, child in value.items()}
    if isinstance(value, list):
        return [_rewrite(child, f"{path}[{index}]", change) for index, child in enumerate(value)]
    return change(path, value) if isinstance(value, str) else value
