"""JSON where there may be none: in a line, a column, a tool's arguments or a settings file."""

import re
from contextlib import suppress
from pathlib import Path

import xxhash

from pond_core.model.json import dump_json, load_json
from pond_core.model.parts import Json, JsonObject

_STRING = rb'("(?:[^"\\]|\\.)*")'
_STRING_OR_COMMENT = re.compile(_STRING + rb"|//[^\n]*|/\*.*?\*/", re.DOTALL)
_STRING_OR_TRAILING_COMMA = re.compile(_STRING + rb"|,(?=\s*[}\]])", re.DOTALL)


def load_object(data: Json | bytes) -> JsonObject | None:
    """The JSON object that text or bytes hold; None for anything else."""
    try:
        value = load_json(data) if isinstance(data, str | bytes) else None
    except ValueError:
        return None
    return value if type(value) is dict else None


def read_object(path: Path, *, jsonc: bool = False) -> JsonObject:
    """The JSON object in a small file, or an empty one. `jsonc` allows comments and trailing commas."""
    try:
        data = path.read_bytes() if path.is_file() else b""
    except OSError:
        return {}
    for pattern in (_STRING_OR_COMMENT, _STRING_OR_TRAILING_COMMA) if jsonc else ():
        data = pattern.sub(rb"\1", data)
    return load_object(data) or {}


def unpack_json(value: Json) -> Json:
    """The object or list that a string holds as JSON; else the value itself."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError):
            return load_json(value)
    return value


def json_hash(value: Json) -> int:
    """64 bits for `Message.source_hash`, or for an id. The order of keys matters."""
    return xxhash.xxh3_64_intdigest(dump_json(value))
