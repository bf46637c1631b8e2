"""Tool calls and results as blocks. A call is understood by the shape of its parameters, whatever the tool's name."""

import json
import re
import shlex
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher

from pond_core.model.parts import Json, JsonObject, bitmap_type
from pond_core.operations.transcripts import Block

_PATHS = ("file_path", "filePath", "path", "target_file", "absolute_path", "notebook_path", "dir_path")
_COMMANDS = ("command", "cmd")
_HEADLINES = (*_COMMANDS, "pattern", "query", "url", *_PATHS, "description", "title", "subject", "summary")
_EDITS = (("old_string", "new_string"), ("oldString", "newString"), ("oldText", "newText"), ("old_str", "new_str"))
_CONTENTS = ("content", "contents", "file_text")
_PROSE = ("prompt", "plan")
_TASK_NAMES = ("content", "step", "description", "title")
_TASK_MARKS = {"completed": "x", "in_progress": "~", "pending": " "}
_PATCH = re.compile(r"\s*(\*\*\* Begin Patch|diff --git |--- \S.*\n\+\+\+ )")
_PATCHED_FILE = re.compile(r"^(?:\*\*\* (?:Add|Update|Delete) File: |\+\+\+ (?:b/)?)(.+)", re.MULTILINE)
_SCRIPT = re.compile(r"\s*(const|let|await) ")
_SCRIPTED_COMMAND = re.compile(r'\b(?:cmd|command)"?: ?("(?:[^"\\]|\\.)*")')
_ENCODED = re.compile(r"(?:data:[\w/+.-]+;base64,)?([A-Za-z0-9+/]{16,}={0,2})")
_SHORT_VALUE = 120
_MOST_LINE_PAIRS = 250_000


def pretty(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def headline(params: Json) -> str:
    """What a call is about, such as its command or its file."""
    if not isinstance(params, dict):
        return _gist(_command(params) or "")
    for key in _HEADLINES:
        if text := _command(params.get(key)):
            return _gist(text)
    if tasks := next(filter(None, map(_tasks, params.values())), None):
        return f"{sum(task.startswith('[x]') for task in tasks)} of {len(tasks)} done"
    texts = [value for value in params.values() if isinstance(value, str) and value]
    return _gist(texts[0]) if texts else ", ".join(f"{key}: {value}" for key, value in params.items() if value)


def call_blocks(params: Json) -> list[Block]:
    """Every parameter is in some block: the ones that matter first, and the short ones together at the end."""
    if not isinstance(params, dict):
        return [] if params is None else [_value_block(None, params, None)]
    rest = dict(params)
    path = next((rest[key] for key in _PATHS if isinstance(rest.get(key), str)), None)
    blocks = list(_diffs(rest, path))
    if blocks or (path and any(isinstance(rest.get(key), str) for key in _CONTENTS)):
        rest = {key: value for key, value in rest.items() if key not in _PATHS or value != path}
    settings = []
    for key, value in rest.items():
        line = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
        is_main = key in _COMMANDS or (path and key in _CONTENTS) or _tasks(value)
        if is_main or len(line) > _SHORT_VALUE or "\n" in line:
            blocks.append(_value_block(key, value, path))
        else:
            settings.append(f"{key}: {line}")
    return [*blocks, Block("code", "\n".join(settings), language="yaml")] if settings else blocks


def result_blocks(result: Json) -> list[Block]:
    if isinstance(result, str) and result.startswith('{"'):
        with suppress(ValueError, RecursionError):
            if isinstance(wrapped := json.loads(result), dict) and isinstance(wrapped.get("output"), str):
                result = wrapped
    if isinstance(result, list) and all(isinstance(item, dict) and "type" in item for item in result):
        return [block for item in result for block in _content_blocks(item)]
    if isinstance(result, dict) and isinstance(result.get("output"), str):
        rest = {key: value for key, value in result.items() if key != "output"}
        more = [Block("code", json.dumps(rest, ensure_ascii=False), language="json")] if rest else []
        return [*result_blocks(result["output"]), *more]
    if result is None or isinstance(result, str):
        return [Block("diff" if _PATCH.match(result) else "output", result)] if result else []
    return [Block("code", pretty(result), language="json")]


def image_block(encoded: Json, name: str | None = None) -> Block | None:
    """If this is a bitmap in base64, bare or as a `data:` URL."""
    match = _ENCODED.fullmatch("".join(encoded.split())) if isinstance(encoded, str) else None
    if match and (kind := bitmap_type(b64decode(match[1][:16]))):
        return Block("image", f"data:{kind};base64,{match[1]}", name)
    return None


def _content_blocks(item: JsonObject) -> list[Block]:
    if isinstance(item.get("text"), str):
        return result_blocks(item["text"])
    nested = [inner for value in item.values() if isinstance(value, dict) for inner in value.values()]
    image = next(filter(None, map(image_block, [*item.values(), *nested])), None)
    return [image or Block("code", pretty(item), language="json")]


def _gist(text: str) -> str:
    if _PATCH.match(text):
        return ", ".join(_PATCHED_FILE.findall(text))
    if _SCRIPT.match(text) and (command := _SCRIPTED_COMMAND.search(text)):
        with suppress(ValueError):
            return str(json.loads(command[1]))
    return text


def _command(value: Json) -> str | None:
    if isinstance(value, list) and value and all(isinstance(word, str) for word in value):
        return str(value[2]) if len(value) == 3 and value[1] in ("-c", "-lc") else shlex.join(value)
    return value if isinstance(value, str) else None


def _value_block(key: str | None, value: Json, path: str | None) -> Block:
    if tasks := _tasks(value):
        return Block("tasks", "\n".join(tasks))
    text = _command(value) if key in _COMMANDS or isinstance(value, str) else None
    if text is None:
        return Block("code", pretty(value), key, "json")
    if path and key in _CONTENTS:
        return Block("code", text, path, path)
    if _PATCH.match(text):
        return Block("diff", text)
    if key in _COMMANDS:
        return Block("code", text, language="bash")
    if key in _PROSE:
        return Block("prose", text, key)
    return Block("code", text, key, "javascript" if _SCRIPT.match(text) else None)


def _tasks(value: Json) -> list[str]:
    lines = []
    for task in value if isinstance(value, list) else ():
        name = next(filter(None, map(task.get, _TASK_NAMES)), None) if isinstance(task, dict) else None
        if not isinstance(name, str) or not isinstance(status := task.get("status"), str):
            return []
        aside = "" if status in _TASK_MARKS else f" ({status})"
        lines.append(f"[{_TASK_MARKS.get(status, ' ')}] " + " ".join(f"{name}{aside}".split()))
    return lines


def _diffs(params: JsonObject, path: str | None) -> Iterator[Block]:
    """Takes out of `params` what it shows."""
    if keys := _edit_keys(params):
        yield Block("diff", _diff(*map(params.pop, keys)), path)
    elif isinstance(edits := params.get("edits"), list) and edits and all(map(_edit_keys, edits)):
        for edit in params.pop("edits"):
            rest = dict(edit)
            block = next(_diffs(rest, path))
            flags = "".join(f" ({key}: {value})" for key, value in rest.items() if value)
            yield Block("diff", block.text, f"{path or ''}{flags}".strip() or None)


def _edit_keys(edit: Json) -> tuple[str, str] | None:
    fitting = (keys for keys in _EDITS if isinstance(edit, dict) and all(type(edit.get(key)) is str for key in keys))
    return next(fitting, None)


def _diff(old: str, new: str) -> str:
    """Without line numbers, since an edit does not say where in the file it lies."""
    before, after = (text.split("\n") if text else [] for text in (old, new))
    if len(before) * len(after) > _MOST_LINE_PAIRS:
        return "\n".join([*(f"-{line}" for line in before), *(f"+{line}" for line in after)])
    lines: list[str] = []
    for change, start, end, new_start, new_end in SequenceMatcher(None, before, after).get_opcodes():
        lines += ((" " if change == "equal" else "-") + line for line in before[start:end])
        lines += () if change == "equal" else (f"+{line}" for line in after[new_start:new_end])
    return "\n".join(lines)
