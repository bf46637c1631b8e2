"""The plain text of parts and messages: what search reads and what people are shown."""

import re
from base64 import b64decode
from decimal import Decimal
from typing import Protocol

from pond_core.model.parts import File, FileData, Json, Part, Reasoning, Text, ToolCall, ToolResult

BARE_COMMAND = re.compile(r"/[\w:-]+")  # such as /clear, which says nothing of what a session is about

_BINARY_BLOCKS = frozenset({"image", "input_image", "image_url", "audio", "base64"})
_TEXT_BLOCKS = frozenset({"text", "input_text", "output_text"})
_NO_TEXT = ("image/", "audio/", "video/", "application/pdf")
_MAX_ATTACHED = 200_000  # characters of one file that count as said


class MessageLike(Protocol):
    """Anything with a role and parts, such as a `Message`."""

    parts: list[Part]

    @property
    def role(self) -> str: ...


def part_text(part: Part) -> str | None:
    """A part's words without JSON's punctuation and escapes, or None if it has none."""
    if isinstance(part, (Text, Reasoning)):
        return part.text
    if isinstance(part, ToolResult):
        return plain_text(part.result)
    if isinstance(part, ToolCall):
        return plain_text(part.params)
    if isinstance(part, File):
        return " ".join(filter(None, (part.file_name, part.media_type, _address(part)))) or None
    return None


def _address(file: File) -> str | None:
    return file.data.value if file.data and file.data.kind == "url" and file.data.value[:5] != "data:" else None


def file_text(file: File) -> str | None:
    """The content of a text file. A picture or a PDF is not even decoded."""
    return attached_text(file.data) if file.data and not (file.media_type or "").startswith(_NO_TEXT) else None


def attached_text(data: FileData) -> str | None:
    """The content of a file, if that is at hand and is text."""
    if data.kind == "string":
        return data.value
    if data.kind == "url" and not is_encoded_url(data.value):
        return None
    try:
        return as_text(b64decode(data.value.rpartition(",")[2]))
    except ValueError:
        return None


def as_text(data: bytes) -> str | None:
    """A file's bytes as text, unless they are binary. A program's output may well hold a few bytes that are not."""
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return data.decode("utf-16", errors="replace")
    start = data[:8192].decode(errors="replace")
    is_binary = 20 * (start.count("\0") + start.count("\ufffd")) > len(start) + 40
    return None if is_binary else data.decode(errors="replace")


def said_texts(message: MessageLike) -> list[str]:
    """What the user or the assistant said in each part of a message, without injected text, reasoning or tools."""
    return [
        text
        for part in (message.parts if message.role in ("user", "assistant") else ())
        if part.provenance == "conversational" and (text := _said(part))
    ]


def _said(part: Part) -> str | None:
    if not isinstance(part, File):
        return part.text if isinstance(part, Text) else None
    text = file_text(part) or ""
    if len(text) > _MAX_ATTACHED:
        # Not within a line or a word, as a piece of a credential could not be masked.
        end = text.rfind("\n", _MAX_ATTACHED // 2, _MAX_ATTACHED)
        text = text[: end if end > 0 else max(text.rfind(mark, 0, _MAX_ATTACHED) + 1 for mark in " \n,")]
    return "\n".join(filter(None, (part.file_name, _address(part), text)))


def typed_text(message: MessageLike) -> str:
    """What was said in a message, without its files."""
    texts = (part for part in message.parts if isinstance(part, Text) and part.provenance == "conversational")
    return "\n".join(part.text for part in texts if part.text)


def search_text(message: MessageLike) -> str | None:
    """All that was said in a message, as one text."""
    return "\n".join(said_texts(message)) or None


def plain_text(value: Json) -> str | None:
    """The strings and numbers in a JSON value, one a line, leaving out encoded images.

    A list of strings stays on one line, as a command's arguments would be typed.
    """
    if value is None or isinstance(value, str):
        return value
    lines: list[str] = []
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, str):
            if item and not is_encoded_url(item):
                lines.append(item)
        elif isinstance(item, dict):
            kind = item.get("type")
            if not isinstance(kind, str):
                pending += reversed(item.values())
            elif kind in _TEXT_BLOCKS and "text" in item:
                pending.append(item["text"])
            elif kind not in _BINARY_BLOCKS:
                pending += reversed(item.values())
        elif isinstance(item, list):
            if all(isinstance(word, str) for word in item):
                pending.append(" ".join(item))
            else:
                pending += reversed(item)
        elif item is not None and not isinstance(item, bool):
            lines.append(_spelled(item))
    return "\n".join(lines) or None


def _spelled(number: float) -> str:
    """As JavaScript, and so most clients, would have written it: 0.00005 and 1e-7, where Python has 5e-05 and 1e-07."""
    digits, _, exponent = (text := str(number)).partition("e")
    if type(number) is not float or not exponent:
        return text
    return f"{Decimal(text):f}" if -7 < int(exponent) < 21 else f"{digits}e{int(exponent):+}"


def is_encoded_url(text: str) -> bool:
    return text.startswith("data:") and ";base64," in text[:100]
