"""What search indexes of each message. This runs in sync's workers, for every message."""

import re
import string
from collections.abc import Iterator, Sequence
from functools import lru_cache

import xxhash

from pond_core.model.parts import File, Reasoning, Text, ToolCall, ToolResult
from pond_core.model.records import Message
from pond_core.search.own import is_own_call, without_own_blocks
from pond_core.store.search_schema import ACTIVITY, CONVERSATION
from pond_core.store.spec import TableSpec

__all__ = ["documents", "is_own_call", "split_humps"]

_VERBATIM = 1500
_MAX_FURTHER_WORDS = 20_000
_MAX_WORD = 200
_MAX_IDENTIFIER = 64
_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_INNER_CAPITAL = re.compile(b"A(?:(?<=[a0]A)|(?<=AA)aa)")

# Tables for `bytes.translate`, which sorts characters many times faster than a regular expression.
_WORDLY = string.ascii_letters + string.digits + "_./:-"
_COMPOUNDS = bytes(byte if byte > 127 or chr(byte) in _WORDLY else 32 for byte in range(256))
_KINDS = {string.ascii_uppercase: "A", string.ascii_lowercase: "a", string.digits: "0"}
_SHAPES = "".join(next((kind for of, kind in _KINDS.items() if chr(byte) in of), " ") for byte in range(256)).encode()


def documents(
    message: Message, said: str | None, texts: Sequence[str | None], own: Sequence[bool]
) -> Iterator[tuple[TableSpec, dict[str, object]]]:
    """A message's rows in the search tables, given its `search_text` and each part's plain text and `own` mark.

    Sync adds each column that a row lacks from the message's own row: ids, role, time, labels and flags.
    """
    if said and (said := _said_by_others(message, said, texts)).strip():
        text_hash = xxhash.xxh3_64_intdigest(said.encode(errors="replace")) >> 1
        yield CONVERSATION, {"terms": _with_humps(said), "size": len(said), "text_hash": text_hash}
    for place, part in enumerate(message.parts):
        active = isinstance(part, ToolCall | ToolResult) or (
            isinstance(part, Reasoning) and part.provenance == "conversational"
        )
        if not active or own[place]:
            continue
        text = without_own_blocks(texts[place] or "")
        terms = text if len(text) <= _VERBATIM else _abridge(text)
        if isinstance(part, ToolCall) and part.name:
            terms = f"{terms}\n{part.name}"
        if terms and not terms.isspace():
            yield (
                ACTIVITY,
                {
                    "ordinal": place if part.ordinal is None else part.ordinal,
                    "type": part.type,
                    "terms": _with_humps(terms),
                    "size": len(terms),
                    "abridged": len(text) > _VERBATIM,
                },
            )


def split_humps(word: str) -> str:
    """`parseHTTPReply` as `parse HTTP Reply`."""
    return word if word.isupper() else _HUMP.sub(" ", word)


def _said_by_others(message: Message, said: str, texts: Sequence[str | None]) -> str:
    if without_own_blocks(said) is said:
        return said
    return "\n".join(  # a block that is never closed ends with its part
        without_own_blocks(text)
        for part, text in zip(message.parts, texts, strict=True)
        if text and part.provenance == "conversational" and isinstance(part, Text | File)
    ).strip()


def _abridge(text: str) -> str:
    """The start of a text, and then each further word, path and identifier once: logs and code repeat theirs."""
    cut = max(text.rfind(" ", 0, _VERBATIM), text.rfind("\n", 0, _VERBATIM), 0)
    found = dict.fromkeys(text[cut:].encode(errors="replace").translate(_COMPOUNDS).split())
    further = list(found)
    if max(map(len, further), default=0) > _MAX_WORD:
        further = [word for word in further if len(word) <= _MAX_WORD or not word.isascii()]
    if len(further) > _MAX_FURTHER_WORDS:
        del further[_MAX_FURTHER_WORDS // 2 : -_MAX_FURTHER_WORDS // 2]
    return f"{text[:cut]}\n{b' '.join(further).decode()}"


def _with_humps(text: str) -> str:
    """The text and then its camelCase words in parts, as no tokenizer splits both those and Chinese."""
    data = text.encode(errors="replace")
    shapes, found, at = data.translate(_SHAPES), dict[bytes, None](), 0
    # Few words have a capital after their first letter, so looking for those beats looking at every word.
    while hump := _INNER_CAPITAL.search(shapes, at):
        at = shapes.find(b" ", hump.end()) % (len(shapes) + 1)
        found[data[shapes.rfind(b" ", 0, hump.start()) + 1 : at]] = None
    parts = "\n".join(filter(None, map(_humps, found)))
    return f"{text}\n{parts}" if parts else text


@lru_cache(maxsize=2**15)
def _humps(word: bytes) -> str | None:
    split = split_humps(word.decode()) if len(word) <= _MAX_IDENTIFIER else ""
    pieces = split.count(" ") + 1
    return split if pieces > 1 and len(word) >= 2.5 * pieces else None  # shorter pieces are those of a random id
