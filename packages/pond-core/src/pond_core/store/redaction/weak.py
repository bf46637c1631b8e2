"""Values that are also ordinary text, such as the password `default`, and the places where one is a credential."""

import re

from pond_common.secrets import find_secrets

CONTEXT_BYTES = 200

_LETTERS = r"[^\W\d_]"
_WORD = re.compile(
    rf"[a-z]{{0,15}}(?:[A-Z][a-z]{{2,15}})*+\d{{0,4}}|[A-Z]{{1,15}}\d{{0,4}}|\d{{1,12}}"
    rf"|{_LETTERS}*[^\0-\x7f]{_LETTERS}*"
)
_LONGEST_MIXED, _LONGEST_PLAIN = 11, 10
_GOES_ON = re.compile(rb"[\w\x80-\xff]|[-.]\w")
_SHORT, _LONG = "Zq7xK2m9w", "Zq7xK2mW9vB4nR8tL5cY"
_ESCAPES = [
    (b"\\" * depth + code, plain)
    for depth in (4, 2, 1)
    for code, plain in ((b"n", b"\n"), (b"r", b"\r"), (b"t", b"\t"))
]
_ESCAPES += [(b"\\" * depth + b'"', b'"') for depth in (7, 3, 1)]


def is_wordy(text: str) -> bool:
    """Whether it is made of words and numbers alone."""
    return all(_WORD.fullmatch(piece) for piece in re.split(r"[-_./:=\s]", text))


def is_weak(value: str) -> bool:
    """Whether it may well stand in a session that has nothing to do with the credential."""
    return is_wordy(value) and not (_is_mixed(value) and len(value) > _LONGEST_MIXED)


def is_plain(value: str) -> bool:
    """Whether it could be any everyday word or number."""
    return is_wordy(value) and not _is_mixed(value) and len(value) <= _LONGEST_PLAIN


def stands_as_credential(data: bytes, start: int, end: int) -> bool:
    """Whether the scanner takes these bytes for one, or would take a random string in their place."""
    if _GOES_ON.match(data, end):
        return False
    before, after = as_typed(data[max(start - CONTEXT_BYTES, 0) : start]), as_typed(data[end : end + CONTEXT_BYTES])
    # In lower case `api_key` still marks a key, but `SORT_KEY`, which does so only for a random value, does not.
    return any(
        found.start == len(lead)
        for lead, stand_in in ((before, as_typed(data[start:end])), (before, _SHORT), (before.lower(), _LONG))
        for found in find_secrets(lead + stand_in + after)
    )


def as_typed(data: bytes) -> str:
    """With JSON's commonest escapes undone, so that a value reads as its owner would type it."""
    for escape, plain in _ESCAPES if b"\\" in data else ():
        data = data.replace(escape, plain)
    return data.decode(errors="replace")


def _is_mixed(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search(_LETTERS, value))
