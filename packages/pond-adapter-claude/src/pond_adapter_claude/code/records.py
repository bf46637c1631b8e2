"""Reading one record, with no need of those before it."""

from zlib import crc32

from pond_core.adapters import Json, JsonObject, as_object, dump_json


def is_warmup(first: JsonObject) -> bool:
    """Some 2.0 versions record only the answer to the prompt that warms a subagent's cache."""
    unprompted = first.get("type") == "assistant" and first.get("parentUuid", "") is None
    return content_of(first) == "Warmup" or (unprompted and str(first.get("version")).startswith("2.0."))


def body_of(record: JsonObject) -> JsonObject:
    if type(record.get("message")) in (str, list):  # content that has lost its wrapper
        record["message"] = {"content": record["message"]}
    return as_object(record.get("message"))


def content_of(record: JsonObject) -> Json:
    return as_object(record.get("message")).get("content")


def digest(content: Json) -> str:
    return "" if content is None else f"{crc32(dump_json(content)):x}"


def drop_role(record: JsonObject, body: JsonObject, role: str) -> None:
    del record["type"]
    if body.get("role") == role:
        del body["role"]
        if not body:
            del record["message"]
