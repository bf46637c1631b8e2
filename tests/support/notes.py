"""A made-up client whose records map straight to what core offers adapters."""

import json

import attrs

from pond_core import Archive
from pond_core import adapters as pond


@attrs.define
class Parser(pond.RecordParser):
    session_id: str
    marks_spills: bool = True

    @classmethod
    def start(cls, original):
        return cls(original.key)

    def convert(self, record):
        value, message = record.value, pond.unknown_record(self.session_id, record)
        if record.line == 1:
            parent = value.get("parent")
            yield pond.Session(
                id=self.session_id, source_agent="notes", parent_session_id=parent, relation=parent and "subagent"
            )
        message.id, message.parent_id = value.get("id", message.id), value.get("after")
        match value["type"]:
            case "user" | "assistant":
                message.role, message.parts = value["type"], [pond.Text(text=value["text"])]
            case "injected":
                message.role, message.parts = "user", [pond.Text(text=value["text"], provenance="injected")]
            case "file":
                message.role, message.parts = "user", [pond.File(data=pond.FileData(*value["data"]))]
            case "system":
                message.content = value["text"]
            case "error" | "aborted":
                message.content = pond.notice(value["type"], value.get("text"))
            case "call":
                message.role, message.parts = "assistant", [pond.ToolCall(call_id="c", name="make")]
            case "result":
                message.role, message.parts = "tool", [result := pond.ToolResult(call_id="c", result=value["text"])]
                if self.marks_spills:
                    pond.mark_spilled(result, value["path"])
            case "usage":
                message.model, message.input_tokens = value["model"], value.get("input")
                message.cache_write_tokens = value.get("written")
            case kind:
                yield pond.Unread(kind, value.get("version"))
        yield message


@attrs.frozen
class Notes:
    """Version 1 knows nothing of spilled output."""

    version: int = 2
    name = "notes"
    bookkeeping = ("header", "tick/*")

    def default_roots(self, env):
        return [pond.home_dir(env) / "notes"]

    def discover(self, root):
        for file in pond.find_files(root, "chats"):
            session, _, side = file.name.removeprefix("chats/").partition("/")
            yield file.source(file.name, sidecar_of=session) if side else file.source(session.removesuffix(".jsonl"))

    def parse(self, original, state=None):
        return Parser.parse(original, state or {"line": 0, "parser": self._start(original)})

    def _start(self, original):
        return {"session_id": original.key, "marks_spills": self.version > 1}


def open_notes(store, version=2, **options):
    return Archive.open(store, adapters=[Notes(version)], **options)


def append(home, name, *records):
    """Add to a chat, given its id and records, or to a side file, given `id/name` and texts."""
    path = home / "notes" / "chats" / (name if "/" in name else f"{name}.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.writelines(record if isinstance(record, str) else json.dumps(record) + "\n" for record in records)
    return path


def record(kind, text=None, **fields):
    return {"type": kind, "text": text, **fields}
