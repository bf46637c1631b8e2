"""Finding secrets in text, and keeping them out of a record."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from pond_baton.record import Handoff

REDACTED = "[REDACTED]"

# Variables, placeholders and what is already hidden are no secrets.
_REAL = r"(?![$<{%*\ufdd0-\ufdef]|\[REDACTED\])"
_VALUE = (
    rf"""(?:"{_REAL}(?P<secret>[^"\n]{{3,}})"|'{_REAL}(?P<single>[^'\n]{{3,}})'"""
    rf"""|["'`]?{_REAL}(?![\w.]+[(\[]|(?:true|false|null|none|string)\b)(?P<bare>[^\s"'`,;&=][^\s"'`,;]{{3,}}))"""
)
_NAME = (
    r"(?:(?:api|access|secret|private|auth|signing|encryption|license)[_ -]?key|secret|passw(?:or)?d|passphrase|token)"
)
_PATTERNS = tuple(
    (reason, re.compile(pattern))
    for reason, pattern in (
        ("private key", r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?-----END [A-Z ]*-----|[\w+/=\s\\]*)"),
        ("GitHub token", r"\b(?:gh[pousr]_[A-Za-z0-9]{12,}|github_pat_\w{12,})"),
        ("API key", r"(?<![\w-])(?:sk-[\w-]{16,}|[sr]k_(?:live|test)_\w{12,}|AIza[\w-]{30,}|xox[abprs]-[\w-]{10,})"),
        ("API key", r"\b(?:glpat-[\w-]{16,}|hf_[A-Za-z0-9]{30,}|npm_[A-Za-z0-9]{30,})"),
        ("AWS access key", r"\b(?:AKIA|ASIA)[A-Z0-9]{12,}"),
        ("JSON web token", r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*"),
        (
            "authorization header",
            r"""(?i)authorization["']?[ \t]*[:=][ \t]*["']?(?:(?:bearer|basic|token|digest) +)?+"""
            rf"""{_REAL}(?P<secret>[^\s"']{{4,}})""",
        ),
        ("authorization header", r"\bBearer +(?P<secret>(?=[\w.~+/-]*\d)[\w.~+/=-]{12,})"),
        ("password in an address", rf"://[^\s/:@]*:{_REAL}(?P<secret>[^\s/@]+)@"),
        ("credential assignment", rf"""(?i){_NAME}["']?[ \t]*(?::=|[:=])[ \t]*{_VALUE}"""),
        ("credential assignment", rf"(?:_KEY|_PASS|_PWD|\bkey) ?= ?{_VALUE}"),
        ("credential assignment", rf"(?i)--{_NAME} +(?!-){_VALUE}"),
        ("credential in prose", rf"(?i){_NAME} is +(?=\S{{0,80}}\d){_VALUE}"),
    )
)
# Unicode keeps these code points for a program's own use. One stands for a secret while text is cut to size, which
# could otherwise part a secret from the words that give it away.
_MARKS = {chr(0xFDD0 + index): reason for index, (reason, _) in enumerate(_PATTERNS)}


def mask(text: str) -> str:
    """The text with a one-character mark for each secret. `redact` later spells the marks out."""
    for mark, (_, pattern) in zip(_MARKS, _PATTERNS, strict=True):
        text = pattern.sub(partial(_hide, mark), text)
    return text


def _hide(mark: str, match: re.Match[str]) -> str:
    start, end = match.span(match.lastgroup or 0)
    return match.string[match.start() : start] + mark + match.string[end : match.end()]


def redact(handoff: Handoff) -> None:
    """Replace every secret in a record, and list each field and reason under `redactions`."""
    found = handoff["redactions"] = handoff.get("redactions") or []

    def clean(path: str, text: str) -> str:
        text = mask(text)
        for mark, reason in _MARKS.items():
            if mark in text:
                text = text.replace(mark, REDACTED)
                found.append({"field": path, "reason": reason, "replacement": REDACTED})
        return text

    handoff.update({key: _rewrite(value, key, clean) for key, value in handoff.items() if key != "redactions"})


def exposed_fields(handoff: Handoff) -> Iterator[str]:
    """The fields that still hold a secret."""
    return (path for path, _, value in walk(handoff) if isinstance(value, str) and mask(value) != value)


def walk(value: Any, path: str = "") -> Iterator[tuple[str, str | int, Any]]:
    """Every value below `value`, with its path and its own key."""
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, child in children:
        below = f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}".lstrip(".")
        yield below, key, child
        yield from walk(child, below)


def _rewrite(value: Any, path: str, change: Callable[[str, str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _rewrite(child, f"{path}.{key}", change) for key, child in value.items()}
    if isinstance(value, list):
        return [_rewrite(child, f"{path}[{index}]", change) for index, child in enumerate(value)]
    return change(path, value) if isinstance(value, str) else value
