"""Values that are also ordinary text, such as the password `default`, and the places where one is a credential."""

import re

from pond_common.secrets import find_secrets

CONTEXT_BYTES = 200

_LETTERS = r"[^\W\d_]"
_WORD = re.compile(
    rf"[a-z]{{0,15}}(?:[A-Z][a-z]{{2,15}})*+\d{{0,4}}|[A-Z]{{1,15}}\d{{0,4}}|\d{{1,12}}"
    r"|[a-z]{0,15}\d{1,3}[a-z]{1,10}\d?"  # k8s, 1a, utf8mb4
    rf"|{_LETTERS}*[^\0-\x7f]{_LETTERS}*"
)
_LONGEST_PLAIN = 10
_ORDERS = "01234567890 abcdefghijklmnopqrstuvwxyz qwertyuiopasdfghjklzxcvbnm"
# What many values start with: a JWT's header and claims, a private key's first lines, an address up to its last step.
_PUBLIC = re.compile(r"\A(?:eyJ[\w-]*\.[\w-]*\.|-----BEGIN.*\s+(?:(?:b3Bl|MII).*\s+)?|[\w+:]+://[^/]*(?:.*[/=])?)")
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
    return is_wordy(value) or _is_sequence(value)


def is_telling(piece: str) -> bool:
    """Whether a piece of a value is random enough to belong to no other text."""
    return not is_weak(re.sub(r"[\W_]", " ", piece))


def secret_parts(value: str) -> list[str]:
    """What of a value is its own. The rest, such as the host beside a URL's password, stands in other texts too."""
    parts = [value[start:end] for _, start, end in find_secrets(value)] or [value]
    return [_PUBLIC.sub("", part) for part in parts]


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


def _is_sequence(text: str) -> bool:
    """Whether it mostly counts, or runs along the alphabet or the keyboard, as `0123abcd` and `a1b2c3d4` do."""
    text = text.lower()
    return any(
        sum(a + b in _ORDERS for a, b in zip(text, text[step:], strict=False)) >= max(len(text) * 0.6, 4)
        for step in (1, 2)
    )


def _is_mixed(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search(_LETTERS, value))
