"""JSON that never fails on what real files hold: bad UTF-8, lone surrogates, huge integers, deep nesting."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Final

import msgspec
import orjson

from pond_core.model.parts import Json

# Safely below the limits of orjson's encoder (255) and of Python's stack. What lies deeper is kept as JSON text.
_MAX_DEPTH = 100
_SURROGATE = re.compile("[\ud800-\udfff]")
MAX_JSON_BYTES = 256 * 2**20
TOO_LONG = f"longer than the limit of {MAX_JSON_BYTES >> 20} MiB"
_MAX_VALUES = 5_000_000  # each takes up to a hundred bytes of memory, however few it is written in
_STRING_OR_VALUE = re.compile(rb'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|([,\[{])', re.DOTALL)
_STRING_OR_BRACKET = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|[\[\]{}]', re.DOTALL)
OMIT_NONE: Final = {"wire": "omit_none"}
"""Field metadata: leave the field out while it is None."""
LOCAL: Final = {"wire": "local"}
"""Field metadata: the field never crosses the wire, in either direction."""


def excess(data: bytes) -> str | None:
    """Why a client's JSON is too large to decode, if it is."""
    if len(data) > MAX_JSON_BYTES:
        return TOO_LONG
    if len(data) > _MAX_VALUES and sum(map(data.count, b",[{")) > _MAX_VALUES:
        marks = (token for token in _STRING_OR_VALUE.finditer(data) if token.lastindex)
        if next(islice(marks, _MAX_VALUES, None), None):
            return f"over the limit of {_MAX_VALUES:,} JSON values"
    return None


def load_json(data: bytes | str) -> Json:
    """Decode one JSON value, with U+FFFD for what is not valid Unicode. Raises `ValueError` if it is not JSON.

    So does JSON that is past the limits, since it would take many times its size.
    """
    if len(data) > _MAX_VALUES and (reason := excess(data.encode(errors="replace") if isinstance(data, str) else data)):
        raise ValueError(f"the JSON is {reason}")
    try:
        return load_strict_json(data)
    except ValueError:
        text = data.decode("utf-8", "replace") if isinstance(data, bytes) else data
        return _tame(json.loads(_quote_deep_values(text.removeprefix("\ufeff")), strict=False, parse_int=_integer))


def load_strict_json(data: bytes | str) -> Json:
    """Decode only what is well-formed. Not with orjson, which would round an integer beyond 64 bits to a float."""
    try:
        return msgspec.json.decode(data)
    except RecursionError:
        raise ValueError("the JSON is nested too deeply") from None


def dump_json(value: Json) -> bytes:
    """Encode a value as compact UTF-8 JSON."""
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return json.dumps(_tame(value), ensure_ascii=False, separators=(",", ":"), default=str).encode()


def json_copy(value: Json) -> Json:
    """The value as it would come back from being stored."""
    return load_json(dump_json(value))


def valid_text(text: str) -> str:
    """The text with U+FFFD in place of each lone surrogate."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _integer(digits: str) -> int | str:
    """Python converts no more than some thousands of digits."""
    try:
        return int(digits)
    except ValueError:
        return digits


def _tame(value: Json, depth: int = 0) -> Json:
    if isinstance(value, str):
        return valid_text(value)
    if isinstance(value, float) and value - value != 0:
        return json.dumps(value)  # NaN and the infinities, which JSON cannot hold
    if not isinstance(value, dict | list | tuple):
        return value
    if depth > _MAX_DEPTH:
        return valid_text("".join(_encode_without_recursion(value)))
    if isinstance(value, dict):
        return {valid_text(str(key)): _tame(item, depth + 1) for key, item in value.items()}
    return [_tame(item, depth + 1) for item in value]


def _encode_without_recursion(root: Json) -> Iterator[str]:
    pending: list[Json] = [root]  # punctuation waits here as bytes, which no JSON value is
    while pending:
        value = pending.pop()
        if isinstance(value, bytes):
            yield value.decode()
        elif isinstance(value, dict):
            items = [piece for key, item in value.items() for piece in (b",", key, b":", item)]
            pending += reversed([b"{", *items[1:], b"}"])
        elif isinstance(value, list | tuple):
            items = [piece for item in value for piece in (b",", item)]
            pending += reversed([b"[", *items[1:], b"]"])
        else:
            yield json.dumps(value, ensure_ascii=False, default=str)


def _quote_deep_values(text: str) -> str:
    pieces: list[str] = []
    depth = done = start = 0
    for token in _STRING_OR_BRACKET.finditer(text):
        first = text[token.start()]
        if first in "[{":
            depth += 1
            if depth == _MAX_DEPTH:
                start = token.start()
        elif first in "]}":
            if depth == _MAX_DEPTH:
                pieces += (text[done:start], json.dumps(text[start : token.end()]))
                done = token.end()
            depth -= 1
    if depth >= _MAX_DEPTH:
        raise ValueError("unclosed brackets")
    return "".join(pieces) + text[done:]
