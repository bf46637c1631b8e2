"""Highlighted code and diffs."""

import re
from functools import lru_cache
from typing import Any

from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexers import find_lexer_class_by_name, find_lexer_class_for_filename
from pygments.util import ClassNotFound

from pond_core import Block

# Lexers are regular expressions, and some take far more than linear time.
_LONGEST_TEXT = 20_000
_LONGEST_LINE = 1000
_HEADER = re.compile(r"\*\*\* |@@|diff --git |index [0-9a-f]+\.\.|(---|\+\+\+) (a/|b/|/)")
_SIGNS = {"+": "ins", "-": "del"}
_PLAIN_SPAN = re.compile(r'<span class="(?:w|n|nx|p|err)">([^<]*)</span>')


def highlighted(text: str, language: str | None) -> Markup:
    """`language` is a language's name, or a file's."""
    is_short = len(text) <= _LONGEST_TEXT and max(map(len, text.split("\n"))) <= _LONGEST_LINE
    if not (language and is_short and (lexer := _lexer(re.split(r"[/\\.]", language)[-1]))):
        return escape(text)
    html = highlight(text + "\n", lexer, HtmlFormatter(nowrap=True))
    return Markup(_PLAIN_SPAN.sub(r"\1", html).removesuffix("\n"))


def diff_lines(text: str, path: str | None) -> list[tuple[str, Markup]]:
    """Each line's kind (`ins`, `del`, `head` or `same`), and its text without the sign."""
    lines = text.rstrip("\n").split("\n")
    kinds = [_kind(line, path) for line in lines]
    bare = [line[1:] if kind != "head" and line[:1] in " +-" else line for kind, line in zip(kinds, lines, strict=True)]
    marked = highlighted("\n".join(bare), path).split("\n")
    return list(zip(kinds, marked if len(marked) == len(bare) else map(escape, bare), strict=True))


def changed_lines(blocks: list[Block] | None) -> tuple[int, int]:
    """How many a call added, and how many it removed."""
    diffs = [block for block in blocks or () if block.kind == "diff"]
    kinds = [_kind(line, block.label) for block in diffs for line in block.text.split("\n")]
    return kinds.count("ins"), kinds.count("del")


def _kind(line: str, path: str | None) -> str:
    """Only a patch has headers; the diff of an edit comes with its file's path instead."""
    return "head" if not path and _HEADER.match(line) else _SIGNS.get(line[:1], "same")


@lru_cache(256)
def _lexer(name: str) -> Any:
    try:
        kind = find_lexer_class_by_name(name)
    except ClassNotFound:
        kind = find_lexer_class_for_filename(f"file.{name}")
    return kind and kind(stripnl=False)
