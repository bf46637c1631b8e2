"""Finding likely credentials in text. One pass finds every rule's keywords, and a rule is tried only at its own."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import cache, cached_property
from typing import Any, NamedTuple

from pond_common.credential_rules import BY_PLACE, BY_SHAPE, Rule

_SHORTEST_TEXT = 12
_SHORT_KEYWORD = 5
_SHAPES = {rule.name for rule in BY_SHAPE}
_SURROGATE = re.compile("[\ud800-\udfff]")
# A JSON escape, a percent escape and a colour code all end in a letter or a digit that belongs to no word.
_ESCAPE = re.compile(r"(?:\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]{0,12}m)[-+]?\Z")
_INSIDE_WORD = re.compile(r"[A-Za-z0-9]\Z")
_INSIDE_BLOB = re.compile(r"[A-Za-z0-9][-_+]{0,3}\Z")


class Finding(NamedTuple):
    """The credential is `text[start:end]`."""

    rule: str
    start: int
    end: int

    @property
    def by_shape(self) -> bool:
        """Whether its shape alone marks it, as a vendor's key, or only its place, as in `DB_PASSWORD=default`."""
        return self.rule in _SHAPES


class Scanner:
    """Finds what some rules describe. Of two that describe the same characters, the earlier names them."""

    def __init__(self, *rules: Rule) -> None:
        self.rules = rules

    def find(self, text: str) -> Iterator[Finding]:
        done = 0
        for start, minus_end, rank in sorted(self._candidates(text)):
            if -minus_end > done:
                yield Finding(self.rules[rank].name, max(start, done), done := -minus_end)

    def _candidates(self, text: str) -> Iterator[tuple[int, int, int]]:
        places, ranks = self._keywords
        judged: dict[int, int] = {}  # a long run is judged once, however many keywords it holds
        for keyword, start, end in sorted(places(text), key=lambda place: place[1]):
            for rank in ranks[keyword]:
                rule = self.rules[rank]
                if start < judged.get(rank, 0) or (rule.starts_word and not _starts_word(text, start, end - start)):
                    continue
                if match := _compiled(rule.pattern).match(text, start):
                    if rule.plausible(match["secret"]):
                        yield match.start("secret"), -match.end("secret"), rank
                        judged[rank] = match.end()
                    elif rule.starts_word:
                        judged[rank] = match.end()

    @cached_property
    def _keywords(self) -> tuple[Callable[[str], Iterable[tuple[int, int, int]]], list[list[int]]]:
        ranks = defaultdict(list)
        for rank, rule in enumerate(self.rules):
            for keyword in rule.keywords:
                ranks[keyword].append(rank)
        return _keyword_finder(list(ranks)), list(ranks.values())


_LIKELY = Scanner(*BY_SHAPE, *BY_PLACE)


def find_secrets(text: str) -> Iterator[Finding]:
    """In order, and without overlaps. The text may be JSON: a finding never takes in a quote or half an escape."""
    return _LIKELY.find(text if len(text) >= _SHORTEST_TEXT else "")


def mask_secrets(text: str) -> str:
    """The text with `[masked:RULE]` in place of each likely credential."""
    pieces: list[str] = []
    done = 0
    for found in find_secrets(text):
        pieces += (text[done : found.start], f"[masked:{found.rule}]")
        done = found.end
    return "".join(pieces) + text[done:] if pieces else text


def mask_json(value: Any) -> Any:
    """Every string masked. A string in an object is judged with its key, as `password` may be all that tells."""
    if isinstance(value, str):
        return mask_secrets(value)
    if isinstance(value, bytes):
        return mask_secrets(value.decode("latin-1")).encode("latin-1")
    if isinstance(value, dict):
        return {mask_json(key): _mask_member(key, item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(mask_json, value))
    return value


def _mask_member(key: str, value: Any) -> Any:
    if not isinstance(value, str):
        return mask_json(value)
    label = f"{key}: "
    masked = mask_secrets(label + value)
    return masked[len(label) :] if masked.startswith(label) else mask_secrets(value)


def _starts_word(text: str, start: int, length: int) -> bool:
    """A short keyword turns up by chance in base64, so it needs a clearer edge than a long one."""
    inside = _INSIDE_BLOB if length <= _SHORT_KEYWORD else _INSIDE_WORD
    return not inside.search(text, max(start - 4, 0), start) or bool(_ESCAPE.search(text, max(start - 16, 0), start))


def _keyword_finder(keywords: list[str]) -> Callable[[str], Iterable[tuple[int, int, int]]]:
    """A function that gives the number, start and end of each keyword in a text.

    Core installs a library that does so ten times faster. Inside another program it may be missing.
    """
    try:
        from ahocorasick_rs import AhoCorasick, Implementation
    except ImportError:
        return lambda text: (
            (number, *found.span())
            for number, keyword in enumerate(keywords)
            if keyword in text
            for found in _compiled(re.escape(keyword)).finditer(text)
        )
    find = AhoCorasick(keywords, implementation=Implementation.DFA).find_matches_as_indexes
    return lambda text: find(text if text.isascii() else _SURROGATE.sub("\ufffd", text), overlapping=True)


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)
