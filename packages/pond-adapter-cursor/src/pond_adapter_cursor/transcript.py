"""An agent transcript: lines of `{role, message}`, without ids, times or the results of tools."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath, PureWindowsPath
from typing import Self

from attrs import define

from pond_core.adapters import (
    Event,
    JsonObject,
    Message,
    Original,
    Part,
    Record,
    RecordParser,
    Session,
    SessionUpdate,
    Text,
    ToolCall,
    as_list,
    as_object,
    as_str,
    source_options,
    take_str,
    take_text,
)

AGENT = "cursor"
_QUERY = re.compile(r"(.*?<user_query>\n?)(.*?)(\n?</user_query>(?!.*</user_query>).*)", re.DOTALL)
_CONTEXT = re.compile(r"\s*<([a-z]+(?:_[a-z]+)+|rules|timestamp)>.*</\w+>\s*", re.DOTALL)
_MAX_PATH = 4096


@define
class TranscriptParser(RecordParser):
    session_id: str
    parent: str | None
    slug: str | None  # the project's folder as a name, until the folder is found
    started: bool = False

    @classmethod
    def start(cls, original: Original) -> Self:
        path = PurePosixPath(original.name)
        parent = path.parent.parent.name if path.parent.name == "subagents" else None
        return cls(path.stem, parent, _slug("".join(path.parts[1:2])))

    def is_record(self, value: JsonObject) -> bool:
        return "role" in value and "message" in value

    def convert(self, record: Record) -> Iterator[Event]:
        if not self.started:
            self.started = True
            yield Session(
                id=self.session_id,
                source_agent=f"{AGENT}/subagent" if self.parent else AGENT,
                parent_session_id=self.parent,
                relation="subagent" if self.parent else None,
            )
        message = Message(id=f"{self.session_id}:{record.position}", session_id=self.session_id, role="system")
        if record.value.get("role") in ("user", "assistant"):
            message.role = record.value.pop("role")
            message.parts = _take_parts(as_object(record.value.get("message")), message.role)
        message.options = source_options(record.value)
        yield message
        if self.slug and (project := _project(message.parts, self.slug)):
            self.slug = None
            yield SessionUpdate(session_id=self.session_id, project=project)


def _take_parts(body: JsonObject, role: str) -> list[Part]:
    if (text := take_text(body, "content")) is not None:
        return _split(text, role)
    parts, rest = [], []
    for block in as_list(body.get("content")):
        kind = as_object(block).get("type")
        if kind == "text" and (text := take_str(block, "text")):
            found = _split(text, role)
        elif kind == "tool_use" and role == "assistant":
            found = [
                ToolCall(call_id=take_str(block, "id"), name=take_str(block, "name"), params=block.pop("input", None))
            ]
        else:
            rest.append(block)
            continue
        del block["type"]
        found[0].options = source_options(block)
        parts += found
    if parts:
        body["content"] = rest
    return parts


def _split(text: str, role: str) -> list[Part]:
    """What was written, apart from what the client put around it."""
    before, written, after = "", text, ""
    if role == "user" and (query := _QUERY.fullmatch(text)):
        before, written, after = query.groups()
    elif role == "user" and _CONTEXT.fullmatch(text):
        before, written = text, ""
    elif role == "assistant" and text.rstrip().endswith("[REDACTED]"):  # in place of reasoning
        written = text.rstrip().removesuffix("[REDACTED]").rstrip()
        after = text[len(written) :]
    pieces = (Text(text=before, provenance="injected"), Text(text=written), Text(text=after, provenance="injected"))
    return [piece for piece in pieces if piece.text]


def _project(parts: list[Part], slug: str) -> str | None:
    """The slug cannot be turned back into a path, but it tells which folder above a tool's file is the project."""
    arguments = (value for part in parts if isinstance(part, ToolCall) for value in as_object(part.params).values())
    for text in (value for value in arguments if as_str(value) and len(value) < _MAX_PATH):
        path = PurePosixPath(text) if text.startswith("/") else PureWindowsPath(text)
        for folder in map(str, (path, *path.parents) if path.is_absolute() else ()):
            if _slug(folder) == slug:
                return folder
    return None


def _slug(path: str) -> str:
    return re.sub("[^a-z0-9]+", "-", path.lower()).strip("-")
