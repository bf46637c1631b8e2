"""The tools of the agent clients, by what they do: change a file, run a command, or keep a to-do list."""

import json
import re
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pond_baton.reading.conversation import Call, as_object
from pond_baton.record import Json

_KINDS = {
    "write": "write writefile create createfile writetofile savefile",
    "edit": "edit editfile editfilev2 multiedit notebookedit patch replace replaceinfile searchreplace strreplace"
    " strreplaceeditor strreplacebasededittool applypatch applydiff",
    "delete": "delete deletefile",
    "read": "read readfile view",
    "shell": "bash shell shellcommand shellexec localshell exec execcommand executecommand terminal runterminal"
    " runterminalcmd runterminalcommand runterminalcommandv2 runshellcommand runcommand powershell",
    "poll": "writestdin wait",
    "todo": "todo todowrite writetodos updateplan updatetodolist",
    "task": "taskcreate taskupdate",
    "question": "askuserquestion",
    "plan": "exitplanmode",
    "note": "batoncapture",
}
_KIND_OF = {name: kind for kind, names in _KINDS.items() for name in names.split()}
_PATH_KEYS = ("file_path", "filePath", "path", "notebook_path", "target_file", "targetFile", "relativeWorkspacePath")
_PATCHED = re.compile(r"^\*\*\* (Add File|Update File|Delete File|Move to): (.+)$", re.M)
_PATCH_CHANGES = {"Add File": "created", "Update File": "modified", "Delete File": "deleted", "Move to": "created"}
_SCRIPT_STRING = r'"(?:\\.|[^"\\])*"'
_SCRIPTED_COMMAND = re.compile(rf"""\bcmd"?\s*:\s*({_SCRIPT_STRING})""")
_SCRIPTED_PATCH = re.compile(r'"\*\*\* Begin Patch(?:\\.|[^"\\])*"|`\*\*\* Begin Patch.*?End Patch', re.S)
_STATES = {"completed": "completed", "done": "completed", "in_progress": "in_progress", "in-progress": "in_progress"}


def kind_of(call: Call) -> str | None:
    name = re.sub(r"[^a-z0-9]", "", re.split(r"__|\.", call.name.lower())[-1])
    kind = _KIND_OF.get(name)
    if kind == "edit":
        return {"view": "read", "create": "write"}.get(text_in(call.arguments, "command"), kind)
    return kind


def unpacked(call: Call) -> list[Call]:
    """The calls inside a script by which Codex drives its tools, or else the call itself."""
    script = text_in(call.arguments, "input")
    if call.name != "exec" or not script:
        return [call]
    patches = [
        replace(call, name="apply_patch", arguments={"input": _literal(p)}) for p in _SCRIPTED_PATCH.findall(script)
    ]
    # The script's output is not divided by command, so its commands count as one.
    command = "; ".join(map(_literal, _SCRIPTED_COMMAND.findall(script)))
    return patches + [replace(call, name="exec_command", arguments={"cmd": command})] * bool(command)


def _literal(text: str) -> str:
    try:
        return str(json.loads(text, strict=False))
    except ValueError:
        return text[1:]


def text_in(arguments: Json, *keys: str) -> str:
    """The first of these arguments that is text."""
    return next((arguments[key] for key in keys if isinstance(arguments.get(key), str) and arguments[key].strip()), "")


def path_of(call: Call) -> str:
    return text_in(call.arguments, *_PATH_KEYS, "absolute_path", "filename", "file")


def command_of(call: Call) -> str:
    words = call.arguments.get("command")
    if not isinstance(words, list) or not words:
        return text_in(call.arguments, "command", "cmd", "input")
    words = list(map(str, words))
    if words[0] == "apply_patch":
        return "\n".join(words)
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else shlex.join(words)


def patched_files(patch: str) -> list[tuple[str, str]]:
    """Each path in a patch of the `*** Begin Patch` kind, with what happens to it."""
    changes: list[tuple[str, str]] = []
    for verb, path in _PATCHED.findall(patch):
        if verb == "Move to" and changes:
            changes[-1] = (changes[-1][0], "deleted")
        changes.append((path.strip(), _PATCH_CHANGES[verb]))
    return changes


def changed_files(call: Call, kind: str) -> list[tuple[str, str]]:
    """What a call of a file tool changes. A write counts as `created` only if its result says so."""
    if patched := patched_files(text_in(call.arguments, "input", "patch", "patchText")):
        return patched
    created = kind == "write" and re.search(r"\bcreated\b", (call.output or "")[:40], re.I)
    change = "deleted" if kind == "delete" else "created" if created else "modified"
    return [(path, change)] if (path := path_of(call)) else []


def todo_items(call: Call) -> Iterator[tuple[str, str, str]]:
    """Each to-do item's key, text and state. In a partial update, the text may be empty."""
    listed: Any = as_object(call.output).get("todos") or call.arguments.get("todos") or call.arguments.get("plan")
    for item in listed if isinstance(listed, list) else ():
        if isinstance(item, dict):
            text = text_in(item, "content", "step", "description", "title", "text")
            yield str(item.get("id") or text), text, todo_state(item)


def todo_state(item: Json) -> str:
    status = text_in(item, "status")
    return "cancelled" if status in ("cancelled", "deleted") else _STATES.get(status, "pending")
