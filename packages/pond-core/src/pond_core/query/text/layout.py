"""Fitting text to a line, a terminal's width or a budget."""

import unicodedata
from collections.abc import Iterable, Sequence

from pond_core.query.responses import SessionSummary

_UNBOUNDED_LINE = 200


def cells(text: str) -> int:
    """The columns that text takes in a terminal."""
    return len(text) if text.isascii() else sum(map(_cells, text))


def one_line(text: str, width: int | None = None) -> str:
    """On one line of at most `width` columns, ending in an ellipsis if it was cut."""
    width = max(width or _UNBOUNDED_LINE, 8)
    line = " ".join(text.split(maxsplit=width)[:width])[: 4 * width]
    if cells(line) <= width:
        return line
    line = line[: width - 1]
    while cells(line) >= width:
        line = line[:-1]
    return f"{line}…"


def flowed(items: Iterable[str | None], width: int | None, indent: str = "") -> list[str]:
    """Items side by side, on as many lines as the width requires. No item is broken, so an id can be copied."""
    lines: list[str] = []
    for item in filter(None, items):
        if lines and (width is None or cells(lines[-1]) + cells(item) + 3 <= width):
            lines[-1] += f" | {item}"
        else:
            lines.append(indent + item)
    return lines


def fair_share(lengths: Sequence[int], budget: int) -> int:
    """The greatest length to which the longest texts can be cut for all to fit the budget."""
    for done, length in enumerate(sorted(lengths)):
        if length > (share := budget // (len(lengths) - done)):
            return share
        budget -= length
    return max(lengths, default=0)


def session_name(session: SessionSummary) -> str:
    return session.title or session.preview or "(untitled)"


def _cells(character: str) -> int:
    return 0 if unicodedata.combining(character) else 2 if unicodedata.east_asian_width(character) in "WF" else 1
