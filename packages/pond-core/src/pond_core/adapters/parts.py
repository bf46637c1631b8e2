"""What several clients' blocks have in common: injected text, and files given by URL."""

import re
from collections.abc import Iterable, Iterator

from pond_core.model.parts import File, FileData, Part, Text

_DATA_URL = re.compile(r"data:([^;,]+);base64,")


def mark_injected(parts: Iterable[Part]) -> None:
    for part in parts:
        part.provenance = "injected"


def split_injected(parts: Iterable[Part], injected: re.Pattern[str]) -> list[Part]:
    """The parts, with each match in a conversational text cut out as an injected one. The pieces join up again."""
    return [piece for part in parts for piece in _split(part, injected)]


def file_from_url(url: str) -> File:
    """A base64 `data:` URL gives its media type and payload; any other URL stays an address."""
    if inline := _DATA_URL.match(url):
        return File(media_type=inline[1], data=FileData("bytes", url[inline.end() :]))
    return File(data=FileData("url", url))


def data_url(file: File) -> str:
    """The `data:` URL of a file with a base64 payload, which all those that `render` gets have."""
    if file.data is None or file.data.kind != "bytes":
        raise ValueError("the file has no base64 payload")
    return f"data:{file.media_type};base64,{file.data.value}"


def _split(part: Part, injected: re.Pattern[str]) -> list[Part]:
    if not isinstance(part, Text) or not part.text or part.provenance == "injected":
        return [part]
    pieces: list[Part] = [piece for piece in _pieces(part.text, injected) if piece.text]
    pieces[0].options = part.options
    return pieces


def _pieces(text: str, injected: re.Pattern[str]) -> Iterator[Text]:
    done = 0
    for found in injected.finditer(text):
        yield Text(text=text[done : found.start()])
        yield Text(text=found[0], provenance="injected")
        done = found.end()
    yield Text(text=text[done:])
