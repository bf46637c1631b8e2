"""Cutting a long text into pieces that an embedding model can read whole."""

from collections.abc import Iterator
from itertools import islice

MAX_CHUNKS = 64
_CHUNK_BYTES = 900  # about 200 tokens of English, and under 512 in any script
_BREAKS = ("\n\n", "\n", ". ", "。", " ")


def chunks(text: str) -> list[str]:
    return [text[start:end] for start, end in islice(_bounds(text), MAX_CHUNKS)]


def chunk_start(text: str, chunk: int) -> int:
    return next(islice(_bounds(text), int(chunk), None), (0, 0))[0]


def _bounds(text: str) -> Iterator[tuple[int, int]]:
    start = 0
    while start < len(text):
        piece = text[start : start + _CHUNK_BYTES].encode()[:_CHUNK_BYTES].decode(errors="ignore")
        size = len(piece)
        if start + size < len(text):
            breaks = (found + len(mark) for mark in _BREAKS if (found := piece.rfind(mark)) > len(piece) // 2)
            size = next(breaks, size)
        yield start, start + size
        start += size
