"""The pages link only to files and headings that exist, and each can be reached from the README."""

import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from support.environment import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text())


def anchors(page):
    """The ids that GitHub gives to the page's headings."""
    seen = Counter()
    for opening, heading in pairwise(tokens(page)):
        if opening.type == "heading_open":
            text = "".join(child.content for child in heading.children if child.type in ("text", "code_inline"))
            slug = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def links(page):
    """Each relative link or image, as the path that it leads to and its anchor."""
    for child in (child for token in tokens(page) for child in token.children or ()):
        if target := child.attrGet("href") or child.attrGet("src"):
            url = urlsplit(target)
            if not url.scheme:
                yield (page.parent / unquote(url.path or page.name)).resolve(), unquote(url.fragment)


def broken(page):
    return [
        f"{path.name}#{anchor}".rstrip("#")
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_anchor_resolves(page):
    assert broken(page) == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    (tmp_path / "other.md").write_text("# The `baton` engine\n## Limits\n## Limits\n```sh\n# comment\n```\n")
    (page := tmp_path / "page.md").write_text(
        "# Top\n[a](#top) [b](other.md#the-baton-engine) [c](other.md#limits-1) `[d](code.md)`\n\n"
        "| x |\n|---|\n| [e](gone.md) ![f](gone.png) [g](#gone) [h](other.md#comment) |\n"
    )
    assert broken(page) == ["gone.md", "gone.png", "page.md#gone", "other.md#comment"]


def test_the_readme_lists_every_page():
    """The clients' pages are listed in the guide to installing their adapters."""
    readme, clients = ROOT / "README.md", set((ROOT / "docs/clients").glob("*.md"))
    assert set(PAGES) - clients - {path for path, _ in links(readme)} == {readme}
    assert clients - {path for path, _ in links(ROOT / "docs/install.md")} == set()


def test_the_pages_that_messages_name_exist():
    sources = [path.read_text() for path in ROOT.glob("packages/*/src/**/*.py")]
    named = {name for text in sources for name in re.findall(r"\bdocs/[\w/-]+\.md", text)}
    assert named and [name for name in named if not (ROOT / name).exists()] == []
