"""The sources that a text block cites. Claude keeps them beside the text, with no marker in it."""

from urllib.parse import quote

from pond_core.adapters import JsonObject, Part, Text, as_label, as_list, as_object, as_str


def cited_links(block: JsonObject) -> list[Part]:
    """One text with a Markdown link for each cited page, or nothing."""
    titles: dict[str, str] = {}
    for citation in map(as_object, as_list(block.get("citations"))):
        facts = as_object(citation.get("details")) | citation
        if url := as_str(facts.get("url")):
            titles.setdefault(url, as_label(facts.get("title")) or url)
    links = [f"[{_escaped(title)}]({quote(url, safe=':/?#@!$&*+,;=%')})" for url, title in titles.items()]
    return [Text(text=f"Sources: {', '.join(links)}")] if links else []


def _escaped(title: str) -> str:
    return " ".join(title.split()).replace("[", r"\[").replace("]", r"\]")
