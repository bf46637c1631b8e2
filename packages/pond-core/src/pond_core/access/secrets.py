"""Finding likely credentials in text. One pass finds every rule's keywords, and a rule is tried only at its own."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from pond_core.access.credential_rules import RULES, Rule
from pond_core.model.json import valid_text
from pond_core.model.parts import Json

if TYPE_CHECKING:
    from ahocorasick_rs import AhoCorasick

_SHORTEST_TEXT = 12
_SHORT_KEYWORD = 5
_RANKS = {rule.name: rank for rank, rule in enumerate(RULES)}  # the more specific rules come first
# A JSON escape, a percent escape and a colour code all end in a letter or a digit that belongs to no word.
_ESCAPE = re.compile(r"(?:\\[nrt]|\\u[0-9a-fA-F]{4}|%[0-9A-F]{2}|\[[0-9;]{0,12}m)[-+]?\Z")
_INSIDE_WORD = re.compile(r"[A-Za-z0-9]\Z")
_INSIDE_BLOB = re.compile(r"[A-Za-z0-9][-_+]{0,3}\Z")


class Finding(NamedTuple):
    """The credential is `text[start:end]`."""

    rule: str
    start: int
    end: int


def find_secrets(text: str) -> Iterator[Finding]:
    """In order, and without overlaps. The text may be JSON: a finding never takes in a quote or half an escape."""
    if len(text) < _SHORTEST_TEXT:
        return
    done = 0
    for found in sorted(_candidates(text), key=lambda found: (found.start, -found.end, _RANKS[found.rule])):
        if found.end > done:
            yield found._replace(start=max(found.start, done))
            done = found.end


def mask_secrets(text: str) -> str:
    """The text with `[masked:RULE]` in place of each likely credential."""
    pieces: list[str] = []
    done = 0
    for found in find_secrets(text):
        pieces += (text[done : found.start], f"[masked:{found.rule}]")
        done = found.end
    return "".join(pieces) + text[done:] if pieces else text


def mask_json(value: Json) -> Json:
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


def _mask_member(key: str, value: Json) -> Json:
    if not isinstance(value, str):
        return mask_json(value)
    label = f"{key}: "
    masked = mask_secrets(label + value)
    return masked[len(label) :] if masked.startswith(label) else mask_secrets(value)


def _candidates(text: str) -> Iterator[Finding]:
    automaton, keywords, rules = _keywords()
    places = automaton.find_matches_as_indexes(valid_text(text), overlapping=True)
    judged: dict[Rule, int] = {}  # a long run is judged once, however many keywords it holds
    for index, start, end in sorted(places, key=lambda place: place[1]):
        for rule in rules[keywords[index]]:
            if start < judged.get(rule, 0) or (rule.starts_word and not _starts_word(text, start, end - start)):
                continue
            if match := _compiled(rule.pattern).match(text, start):
                if rule.plausible(match["secret"]):
                    yield Finding(rule.name, *match.span("secret"))
                    judged[rule] = match.end()
                elif rule.starts_word:
                    judged[rule] = match.end()


def _starts_word(text: str, start: int, length: int) -> bool:
    """A short keyword turns up by chance in base64, so it needs a clearer edge than a long one."""
    inside = _INSIDE_BLOB if length <= _SHORT_KEYWORD else _INSIDE_WORD
    return not inside.search(text, max(start - 4, 0), start) or bool(_ESCAPE.search(text, max(start - 16, 0), start))


@cache
def _keywords() -> tuple["AhoCorasick", list[str], dict[str, list[Rule]]]:
    from ahocorasick_rs import AhoCorasick, Implementation

    rules = defaultdict(list)
    for rule in RULES:
        for keyword in rule.keywords:
            rules[keyword].append(rule)
    return AhoCorasick(list(rules), implementation=Implementation.DFA), list(rules), rules


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.ASCII)
