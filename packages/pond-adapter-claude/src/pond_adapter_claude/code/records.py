"""Reading one record, with no need of those before it."""

from typing import TypeVar
from zlib import crc32

from pond_core.adapters import Json, JsonObject, as_list, as_object, as_str, dump_json

REMEMBERED = 32  # entries in each table of a parser's state

_Value = TypeVar("_Value")


def is_warmup(first: JsonObject) -> bool:
    return as_str(content_of(first)) == "Warmup"


def is_unprompted(first: JsonObject) -> bool:
    """Some 2.0 versions leave out a subagent's prompt, and most such subagents only warm the cache."""
    opens = first.get("type") == "assistant" and first.get("parentUuid", "") is None
    return opens and str(first.get("version")).startswith("2.0.")


def body_of(record: JsonObject) -> JsonObject:
    if type(record.get("message")) in (str, list):  # content that has lost its wrapper
        record["message"] = {"content": record["message"]}
    return as_object(record.get("message"))


def content_of(record: JsonObject) -> Json:
    return as_object(record.get("message")).get("content")


def sole_text(content: Json) -> str | None:
    """The text of a content that is a string, or a single text block."""
    blocks = as_list(content)
    return as_str(as_object(blocks[0]).get("text") if len(blocks) == 1 else content)


def text_in(value: Json) -> str:
    """The strings in a value, one a line."""
    inner = list(value.values()) if type(value) is dict else as_list(value)
    return as_str(value) or "\n".join(filter(None, map(text_in, inner)))


def error_text(error: Json) -> str | None:
    """The status and the words of an API error, which each layer that it passed has wrapped once more."""
    said = [as_object(error).get("status")]
    while type(error) is dict:
        said += (error.get("message"), as_object(error.get("connection")).get("message"))
        error = error.get("error") or error.get("cause") or error.get("code")
    return " ".join(dict.fromkeys(str(word) for word in (*said, error) if word)) or None


def digest(content: Json) -> str:
    return "" if content is None else f"{crc32(dump_json(content)):x}"


def drop_role(record: JsonObject, body: JsonObject, role: str) -> None:
    del record["type"]
    if body.get("role") == role:
        del body["role"]
        if not body:
            del record["message"]


def remember(table: dict[str, _Value], key: str, value: _Value, limit: int = REMEMBERED) -> None:
    """Keep the state small: the entry that was written longest ago makes room."""
    table.pop(key, None)
    table[key] = value
    if len(table) > limit:
        del table[next(iter(table))]
