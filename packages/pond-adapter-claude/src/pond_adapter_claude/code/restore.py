"""Writing sessions that Claude Code resumes."""

import os
from collections.abc import Iterator, Sequence

from attrs import evolve

from pond_adapter_claude.code.layout import Place, project_folder
from pond_adapter_claude.code.sessions import RESTORED_FROM
from pond_core import adapters as pond


def render(transcript: pond.Transcript, target: pond.Target) -> pond.RestoredFile:
    name = f"{project_folder(target.cwd or '/')}/{target.session_id}.jsonl"
    return pond.RestoredFile(name=name, content=pond.json_lines(_records(transcript, target)))


def relocate(files: Sequence[pond.RestoredFile], cwd: str) -> list[pond.RestoredFile]:
    """Claude Code finds a project's sessions by their folder alone, so moving one changes no byte."""
    folder = project_folder(cwd)
    moved: dict[str, pond.RestoredFile] = {}
    for file in files:
        name = file.name
        if name.startswith("projects/"):
            name = folder + name.removeprefix(Place.of(name).folder)
        if name not in moved or _size(file) > _size(moved[name]):  # of a session's copies, the one that went furthest
            moved[name] = evolve(file, name=name)
    return list(moved.values())


def resume_command(target: pond.Target) -> str:
    at_home = target.root == pond.home_dir(os.environ) / ".claude" and not os.environ.get("CLAUDE_CONFIG_DIR")
    session_id = target.session_id.partition("/")[0]  # a subagent is reached through its parent
    env = {} if at_home else {"CLAUDE_CONFIG_DIR": str(target.root)}
    return pond.shell_command(["claude", "--resume", session_id], cwd=target.cwd, env=env)


def _size(file: pond.RestoredFile) -> int:
    return sum(map(len, file.chunks()))


def _records(transcript: pond.Transcript, target: pond.Target) -> Iterator[pond.JsonObject]:
    session, parent = transcript.session, None
    place = {"cwd": target.cwd, "gitBranch": session.git_branch}
    shared = {"sessionId": target.session_id, RESTORED_FROM: session.id}
    for message in transcript.messages:
        body = _body(message)
        yield {
            "parentUuid": parent,
            "isSidechain": False,
            "type": body["role"],
            "message": body,
            "uuid": message.id,
            "timestamp": pond.iso_time(message.timestamp or target.now),
            **{key: value for key, value in place.items() if value},
            **shared,
        }
        parent = message.id
    if session.title:
        yield {"type": "ai-title", "aiTitle": session.title, **shared}


def _body(message: pond.Message) -> pond.JsonObject:
    content = [block for part in message.parts if (block := _block(part))]
    if message.role != "assistant":
        return {"role": "user", "content": content}
    # Claude Code joins assistant records that share an id, and takes a missing id for a shared one.
    return {"id": f"msg_{message.id.replace('-', '')}", "type": "message", "role": "assistant", "content": content}


def _block(part: pond.Part) -> pond.JsonObject | None:
    match part:
        case pond.Text():
            return {"type": "text", "text": part.text}
        case pond.File() if part.data:
            return {
                "type": "image",
                "source": {"type": "base64", "media_type": part.media_type, "data": part.data.value},
            }
        case pond.ToolCall():
            return {"type": "tool_use", "id": part.call_id, "name": part.name, "input": part.params}
        case pond.ToolResult():
            return {
                "type": "tool_result",
                "tool_use_id": part.call_id,
                "content": part.result,
                "is_error": part.is_failure,
            }
    return None
