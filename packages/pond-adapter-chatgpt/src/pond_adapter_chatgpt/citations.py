"""The markers in a reply that ChatGPT draws as links, names and cards. The message's metadata says what each is."""

import re
from collections.abc import Iterator

from pond_core.adapters import Json, JsonObject, as_count, as_list, as_object, as_str, unpack_json

# A kind and its arguments between private-use characters; a numbered source; or an edge of the words that it supports.
_MARKER = re.compile(
    "\ue200([^\ue200\ue201\n]*)\ue201?|\ue200|\u3010(\\d+)[\\d:]*\u2020[^\u3011\n]*\u3011|[\ue203-\ue206]"
)
_SEPARATOR = "\ue202"


def with_links(text: str, metadata: JsonObject) -> str:
    """The text with Markdown in place of its markers."""
    references = [as_object(each) for each in as_list(metadata.get("content_references"))]
    by_marker = {as_str(each.get("matched_text")): each for each in references}
    citations = [as_object(each) for each in as_list(metadata.get("citations"))]

    def replace(marker: re.Match[str]) -> str:
        if drawn := _drawn(by_marker.get(marker[0], {})):
            return drawn
        if marker[2]:
            return next(_cited(marker, citations), marker[0])
        return _spelled_out(*(marker[1] or "").split(_SEPARATOR))

    return _MARKER.sub(replace, text)


def _drawn(reference: JsonObject) -> str:
    """The export's own Markdown for a reference, and the sources that this leaves out."""
    alt = as_str(reference.get("alt")) or ""
    items = [reference, *as_list(reference.get("items")), *as_list(reference.get("fallback_items"))]
    items += [more for item in items for more in as_list(as_object(item).get("supporting_websites"))]
    urls = {url: item for item in items if (url := as_str(as_object(item).get("url"))) and url not in alt}
    return " ".join(filter(None, (alt, *map(_link, urls.values())))) or as_str(reference.get("name")) or ""


def _cited(marker: re.Match[str], citations: list[JsonObject]) -> Iterator[str]:
    """The source at the marker's place. Places may be counted in UTF-16, so failing that, the one with its number."""
    places = (marker.start(), len(marker.string[: marker.start()].encode("utf-16-le", "replace")) // 2)
    sources = [as_object(each.get("metadata")) for each in citations if each.get("start_ix") in places]
    for citation in citations:
        source = as_object(citation.get("metadata"))
        if str(as_count(as_object(source.get("extra")).get("cited_message_idx"))) == marker[2]:
            sources.append(source)
    return (f" {link}" for source in sources if (link := _link(source)))


def _link(source: Json) -> str:
    url, title = as_str(source.get("url")), as_str(source.get("title")) or as_str(source.get("name"))
    if not url:
        return f"({title})" if title else ""
    label = re.sub(r"([\[\]])", r"\\\1", " ".join((title or url).split()))
    return f"([{label}]({url.replace(' ', '%20').replace(')', '%29')}))"


def _spelled_out(kind: str, *arguments: str) -> str:
    """What a marker says by itself, where the export lacks its reference."""
    if kind.endswith("entity") or kind == "product":
        fields = as_list(unpack_json(arguments[0])) if arguments else []
        return next(filter(as_str, fields[1:2]), "")
    if kind in ("url", "link", "video", "navlist") and arguments:
        address = next((each for each in arguments[1:] if each.startswith(("https://", "http://"))), None)
        return f"[{arguments[0]}]({address})" if address else arguments[0]
    return ""
