"""Cutting a text down to what matched."""

from collections.abc import Sequence
from typing import NamedTuple

from pond_core.search.highlights import Span

_MAX_LINES = 4
_MAX_STARTS = 60
_GAP = "…"


class Excerpt(NamedTuple):
    text: str
    highlights: tuple[tuple[int, int], ...]


def prose_excerpt(text: str, spans: Sequence[Span], size: int, start: int = 0) -> Excerpt:
    """The `size` characters that hold the most telling terms, or else those from `start`."""
    return _joined(text, [_window(text, spans, size, 0, len(text), start)], spans)


def line_excerpt(text: str, spans: Sequence[Span], size: int) -> Excerpt:
    """The lines that matched best, in their order."""
    if not spans or len(text) <= size // 2:
        return prose_excerpt(text, spans, size)
    lines: dict[int, list[Span]] = {}
    for span in spans:
        lines.setdefault(text.rfind("\n", 0, span.start) + 1, []).append(span)
    ranked = sorted(lines, key=lambda start: -_worth(lines[start]))
    windows, left = list[tuple[int, int]](), size
    for start in ranked[:_MAX_LINES]:
        end = text.find("\n", max(span.end for span in lines[start]) - 1)
        end = len(text) if end < 0 else max(end, *(span.end for span in lines[start]))
        if windows and (left < min(end - start, 80) or _worth(lines[start]) < _worth(lines[ranked[0]]) / 2):
            break
        windows.append(_window(text, lines[start], left - 2, start, end, start))
        left -= windows[-1][1] - windows[-1][0] + 3
    return _joined(text, sorted(windows), spans, lines=True)


def _worth(spans: Sequence[Span]) -> float:
    return sum({span.term: span.weight for span in spans}.values())


def _window(text: str, spans: Sequence[Span], size: int, low: int, high: int, start: int) -> tuple[int, int]:
    if high - low <= size:
        return low, high
    first = last = start
    if spans:
        heaviest = sorted(spans, key=lambda span: -span.weight)[:_MAX_STARTS]
        groups = (
            [span for span in spans if opening.start <= span.start and span.end <= opening.start + size] or [opening]
            for opening in (*spans[:_MAX_STARTS], *heaviest)
        )
        best = max(groups, key=_worth)
        first, last = best[0].start, min(max(span.end for span in best), best[0].start + size)
        start = first - (size - (last - first)) // 3
    start = max(low, min(start, high - size))
    end = start + size
    if start > low and (space := text.find(" ", start, min(first, start + 20))) >= 0:
        start = space + 1
    if end < high and (space := text.rfind(" ", max(last, end - 20), end)) >= 0:
        end = space
    return start, end


def _joined(text: str, windows: Sequence[tuple[int, int]], spans: Sequence[Span], *, lines: bool = False) -> Excerpt:
    shown, reached = "", 0
    highlights: list[tuple[int, int]] = []
    for opening, end in windows:
        if (start := max(opening, reached)) >= end:
            continue
        shown += "\n" if shown else ""
        shown += _GAP if start and not (lines and text[start - 1] == "\n") else ""
        for span in spans:
            first, last = (len(shown) + place - start for place in (max(span.start, start), min(span.end, end)))
            if first < last and highlights and first <= highlights[-1][1]:
                highlights[-1] = (highlights[-1][0], max(last, highlights[-1][1]))
            elif first < last:
                highlights.append((first, last))
        shown += text[start:end] + (_GAP if end < len(text) and not (lines and text[end] == "\n") else "")
        reached = end
    return Excerpt(shown, tuple(highlights))
