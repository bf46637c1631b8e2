"""Finding in a text the words that the index matched."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import islice, pairwise
from typing import NamedTuple

from pond_core.search.terms import Term
from pond_core.store.fulltext import stems

_MAX_FINDS = 300
_MAX_WORDS = 64
_NO_LETTER = r"[^a-z0-9\x{c0}-\x{1fff}\x{3040}-\x{d7ff}]"  # `\W` compiles too large for a long phrase
_REST_OF_WORD = re.compile(r"(?:(?<=[A-Z])(?:[A-Z](?![a-z])){0,128})?[a-z0-9]{0,128}")
_UNACCENTED = {
    code: base for code in range(0xC0, 0x250) if (base := unicodedata.normalize("NFD", chr(code))[0]).isascii()
}


class Span(NamedTuple):
    """A stretch that matched. Spans with the same `term` add nothing to each other."""

    start: int
    end: int
    term: int = 0
    weight: float = 1.0


class Highlighter:
    def __init__(self, terms: Sequence[Term], weights: Sequence[float]) -> None:
        self._patterns = [
            (number, weight, re.compile(_pattern(spelling)), spelling)
            for number, (term, weight) in enumerate(zip(terms, weights, strict=True))
            for spelling in term.spellings
        ]

    def __call__(self, text: str) -> list[Span]:
        plain = text if text.isascii() else text.translate(_UNACCENTED)
        lower = plain.lower()
        return sorted(
            Span(start, end, number, weight)
            for number, weight, pattern, spelling in self._patterns
            for start, end in _whole_words(plain, pattern.finditer(lower), spelling)
        )


def literal_spans(text: str, needle: str) -> list[Span]:
    return [Span(*found.span()) for found in islice(re.finditer(re.escape(needle), text), _MAX_FINDS)]


def phrase_pattern(spelling: Sequence[str]) -> str:
    """For Lance's `regexp_like`: the first words in a row, in any case and with any ending."""
    start = f"(?:^|{_NO_LETTER})" if spelling[0].isascii() else ""
    forms = (f"(?:{re.escape(word)}|{''.join(_root_and_ending(word))})" for word in spelling[:_MAX_WORDS])
    return "(?i)" + start + f"{_NO_LETTER}*".join(forms)


def _pattern(spelling: Sequence[str]) -> str:
    """It starts with a literal, which is found fast, and never goes back on a word, which could take for ever."""
    words = [_root_and_ending(word) for word in spelling[:_MAX_WORDS]]
    return words[0][0] + "".join(f"(?>{ending}[^a-z0-9]{{0,8}}?{root})" for (_, ending), (root, _) in pairwise(words))


def _root_and_ending(word: str) -> tuple[str, str]:
    """Patterns for what all forms of a word start with, and for the rest."""
    plain = word.translate(_UNACCENTED)
    if not plain.isascii() or len(plain) <= 2:
        return re.escape(plain), ""
    root = os.path.commonprefix([plain, "".join(stems(word))])  # noqa: RUF071
    root = root[:-1] if len(root) > 3 and root.endswith(("y", "i")) else root
    return re.escape(root or plain), "[a-z]{0,8}?"


def _whole_words(text: str, finds: Iterator[re.Match[str]], spelling: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The finds that start a word or a hump of one, lengthened to its end, if that has the stem that was asked for."""
    wanted = _last_stem(spelling[-1])
    for found in islice(finds, _MAX_FINDS):
        start, end = found.span()
        if not spelling[-1].isascii() and not found[0].isascii():
            yield start, end
        elif _is_boundary(text, start):
            end = rest.end() if (rest := _REST_OF_WORD.match(text, end)) else end
            if len(spelling) > 1 or _last_stem(text[start:end]) == wanted:
                yield start, end


@lru_cache(maxsize=1024)
def _last_stem(text: str) -> list[str]:
    return stems(text)[-1:]


def _is_boundary(text: str, place: int) -> bool:
    pair = text[max(place - 1, 0) : place + 1]
    if len(pair) < 2 or not (pair.isascii() and pair.isalnum()):
        return True
    return pair[1].isupper() and (not pair[0].isupper() or text[place + 1 : place + 2].islower())
