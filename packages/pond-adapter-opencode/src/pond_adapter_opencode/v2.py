"""The messages of opencode 2, reshaped as a message and parts of opencode 1. What is not moved stays in the message."""

from collections.abc import Callable

from pond_core.adapters import Json, JsonObject, as_list, as_object, as_str, take_str

Reshaped = tuple[str, list[JsonObject]]


def reshape(entry: JsonObject) -> list[JsonObject]:
    """Give an entry of a type in `TYPES` its `role`, and take its parts out."""
    entry["role"], parts = TYPES[entry["type"]](entry)
    if model := take_str(as_object(entry.get("model")), "id"):
        entry["modelID"] = model
    return parts


def _text(holder: JsonObject, key: str = "text", **more: Json) -> list[JsonObject]:
    return [{"type": "text", "text": text} | more] if (text := take_str(holder, key)) else []


def _take_objects(holder: JsonObject, key: str) -> list[JsonObject]:
    found = as_list(holder.get(key))
    return holder.pop(key) if found and all(type(each) is dict for each in found) else []


def _user(entry: JsonObject) -> Reshaped:
    parts = _text(entry) + [_file(file) for file in _take_objects(entry, "files")]
    for skill in map(as_object, as_list(entry.get("skills"))):
        parts += _text(skill, synthetic=True)
    return "user", parts


def _file(file: JsonObject) -> JsonObject:
    data, name = take_str(file, "data"), take_str(file, "name")
    url = f"data:{file.get('mime')};base64,{data}" if data else take_str(file, "uri")
    return file | {"type": "file", "url": url, "filename": name}


def _assistant(entry: JsonObject) -> Reshaped:
    blocks = _take_objects(entry, "content")
    return "assistant", [_tool(block) if block.get("type") == "tool" else block for block in blocks]


def _tool(block: JsonObject) -> JsonObject:
    state = as_object(block.get("state"))
    texts = [take_str(as_object(each), "text") for each in as_list(state.get("content"))]
    if state.get("status") == "error":
        texts.insert(0, as_str(state.get("error")) or take_str(as_object(state.get("error")), "message"))
        state["$error"], state["error"] = state.get("error"), "\n".join(filter(None, texts))
    elif any(texts):
        state["output"] = "\n".join(filter(None, texts))
    call = {"callID": take_str(block, "id"), "tool": take_str(block, "name")}
    return block | call


def _compaction(entry: JsonObject) -> Reshaped:
    parts = _text(entry, "summary")
    entry["summary"] = entry.get("status") != "running"
    return "assistant", [part | {"synthetic": True} for part in parts]


TYPES: dict[str, Callable[[JsonObject], Reshaped]] = {
    "user": _user,
    "assistant": _assistant,
    "compaction": _compaction,
    "shell": lambda entry: ("user", [{"type": "shell", "command": entry.pop("command", None)}]),
    **dict.fromkeys(("synthetic", "system", "skill"), lambda entry: ("user", _text(entry, synthetic=True))),
}
