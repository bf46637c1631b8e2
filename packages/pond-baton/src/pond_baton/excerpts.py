"""Cutting quoted text to size. Every cut shows as an ellipsis."""

GAP = " […] "


def one_line(text: str) -> str:
    return " ".join(text.split())


def opening(text: str, limit: int) -> str:
    """The start of a text, on one line of at most `limit` characters."""
    text = one_line(text)
    return text if len(text) <= limit else _whole_words(text[: limit - 1]) + "…"


def both_ends(text: str, limit: int) -> str:
    """A text without its middle: people put the task before what they paste, or after it."""
    if len(text) <= limit:
        return text
    start = _whole_words(text[: (limit - len(GAP)) * 2 // 3])
    end = _whole_words(text[::-1][: limit - len(GAP) - len(start)])[::-1]
    return start + GAP + end


def _whole_words(text: str) -> str:
    space = max(text.rfind(" "), text.rfind("\n"))
    return (text[:space] if space > len(text) - 25 and space > 0 else text).rstrip()
