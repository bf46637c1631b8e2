"""The markers by which an answer cites a web page or a file, as Markdown links."""

import re
from collections.abc import Mapping
from urllib.parse import quote, urlsplit

from pond_core.adapters import Json, Message, Text, as_list, as_object, as_str, split_injected

_MARKER = re.compile(
    r"(?P<code>```.*?```|`[^`\n]*`)"
    r"| ?\ue200\w*cite\ue202(?P<refs>[^\ue200\ue201]*)\ue201"
    r"|【F:(?P<file>[^†】\n]+)†L(?P<line>\d+)(?:-L?\d+)?】"
    r'|:codex-file-citation\{(?P<fields>(?:[^{}"\n]|"[^"\n]*")*)\}',
    re.DOTALL,
)
_FIELD = re.compile(r'(\w+)="([^"]*)"')
_MEMORIES = re.compile(r"\s*<oai-mem-citation>.*?</oai-mem-citation>\s*\Z", re.DOTALL)


def pages_in(results: Json) -> dict[str, str]:
    """The address of each result of a web search, by the name under which an answer cites it."""
    pages = map(as_object, as_list(results))
    return {page["ref_id"]: page["url"] for page in pages if as_str(page.get("ref_id")) and as_str(page.get("url"))}


def link_citations(message: Message, pages: Mapping[str, str]) -> None:
    """The text as the model wrote it stays in the part's options. Codex hides the list of memories that it used."""
    for part in message.parts:
        if type(part) is Text and (text := part.text) and ("\ue200" in text or "【F:" in text or "-citation" in text):
            part.text = _MARKER.sub(lambda marker: _links(marker, pages), text)
            if part.text != text:
                part.options.setdefault("source", {})["text"] = text
    if any(type(part) is Text and "<oai-mem-citation>" in (part.text or "") for part in message.parts):
        message.parts = split_injected(message.parts, _MEMORIES)


def _links(marker: re.Match[str], pages: Mapping[str, str]) -> str:
    if marker["refs"] is not None:
        urls = dict.fromkeys(pages[ref] for ref in marker["refs"].split("\ue202") if ref in pages)
        return "".join(f" [{urlsplit(url).netloc or url}]({quote(url, safe='%/:?#@!$&*+,;=')})" for url in urls)
    fields = dict(_FIELD.findall(marker["fields"] or ""))
    path, line = marker["file"] or fields.get("path"), marker["line"] or fields.get("line_range_start")
    if not path:
        return marker[0]
    target = quote(path, safe="/:")
    return f"[{path}:{line}]({target}#L{line})" if line else f"[{path}]({target})"
