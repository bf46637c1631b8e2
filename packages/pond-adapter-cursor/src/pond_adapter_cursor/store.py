"""A chat of the CLI: a `store.db` of blobs, each named by its hash. A root in protobuf lists the messages, in JSON.

It is archived as JSON lines: `{id, data}` for each blob, and `{key, value}` for each row of `meta`.
"""

import base64
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path, PurePosixPath

from pond_adapter_cursor.answers import QUESTION_TOOLS, answer_after
from pond_adapter_cursor.database import folder_of, without_keys
from pond_adapter_cursor.layout import AGENT, CLI_CHATS
from pond_adapter_cursor.protobuf import byte_fields, number_fields
from pond_adapter_cursor.spills import mark_spill
from pond_adapter_cursor.transcript import SUMMARY, prompt_mark, prompt_time, split_text
from pond_core import adapters as pond

# Fields of `agent.v1.ConversationStateStructure`.
_MESSAGES, _TURNS, _WORKSPACES, _ARCHIVE, _ARCHIVES = 1, 8, 9, 11, 13
_ROLES: dict[str | None, pond.Role] = {"user": "user", "assistant": "assistant", "tool": "tool"}


def source(path: Path, *, transcribed: pond.Json) -> pond.Source:
    """`transcribed` is the mark of the last prompt in the chat's transcript, or true if that is not known."""
    chat_id, beside = path.absolute().parent.name, pond.read_object(path.with_name("meta.json"))
    facts = {"project": beside.get("cwd"), "title": beside.get("title"), "transcribed": transcribed}
    facts["updated"] = beside.get("updatedAtMs")
    return pond.Source(
        key=f"{CLI_CHATS}/{chat_id}",
        name=f"{CLI_CHATS}/{chat_id}.jsonl",
        path=path,
        fingerprint=pond.file_fingerprint(path),
        size=path.stat().st_size,
        read=partial(read, path),
        context={name: value for name, value in facts.items() if value},
    )


def read(path: Path) -> bytes:
    with pond.sqlite_snapshot(path) as database:
        if not any(database.rows("SELECT name FROM sqlite_master")):  # a chat in which nothing was sent
            return b""
        rows = list(database.rows("SELECT id, CAST(data AS TEXT) AS data FROM blobs ORDER BY rowid"))
        for row in database.rows("SELECT key, CAST(value AS TEXT) AS value FROM meta ORDER BY key"):
            with suppress(ValueError, TypeError):
                row["value"] = bytes.fromhex(row["value"]).decode()
            rows.append(row | {"value": without_keys(row["value"])})
    return pond.json_lines(rows)


def parse(original: pond.Original) -> Iterator[pond.Event]:
    """Where the chat also has an agent transcript, that gives the conversation, and this only what it lacks."""
    chat_id = PurePosixPath(original.name).stem
    blobs: dict[str, bytes] = {}
    meta: pond.JsonObject = {}
    for number, line in enumerate(original.stream, 1):
        row = pond.load_object(line) or {}
        if name := pond.as_str(row.get("id")):
            blobs[name] = _bytes(row.get("data"))
        elif value := pond.load_object(row.get("value")):
            meta |= value
        elif line.strip() and "key" not in row:
            yield pond.Problem("not a row of a store.db", number)
    if not blobs:  # a chat in which nothing was sent
        yield pond.Unread("header")
        return
    root = byte_fields(blobs.get(str(meta.get("latestRootBlobId")), b""))
    session = _session(chat_id, meta, root, original.context)
    if original.context.get("transcribed"):
        pond.mark_stand_ins(session, None)
    yield session
    yield pond.Unread("header")
    records = {name: value for name, data in blobs.items() if "role" in (value := _object(data))}
    archives = [byte_fields(blobs.get(name.hex(), b"")) for name in root[_ARCHIVES] or root[_ARCHIVE]]
    earlier = [name.hex() for archive in archives for name in archive[_MESSAGES]]
    current = [name.hex() for name in root[_MESSAGES]]
    listed = [name for name in earlier if name not in current] + current
    if missing := set(listed) - blobs.keys():
        yield pond.Problem(f"{len(missing)} message(s) that the chat lists are not in its store")
    # A blob that is not listed was rewound, unless a summary may have taken its place.
    is_whole = bool(current) and (bool(earlier) or not any(map(_is_summary, records.values())))
    unlisted = sorted(records.keys() - set(listed), key=list(records).index)
    commands, seen = _commands(chat_id, root, blobs), Counter[str]()
    time: datetime | None = None
    asked: dict[str | None, pond.Json] = {}
    prompts = 0
    names, messages = [name for name in (*unlisted, *listed) if name in records], []
    for name in names:
        seen[name] += 1
        messages.append(_message(chat_id, name if seen[name] == 1 else f"{name}:{seen[name]}", _object(blobs[name])))
    told = _told(messages, original.context.get("transcribed"))
    for at, (name, message) in enumerate(zip(names, messages, strict=True)):
        if message.role == "user" and any(part.provenance != "injected" for part in message.parts):
            time = prompt_time(message.parts)
            if name not in unlisted:
                yield from commands.pop(prompts, ())
                prompts += 1
        message.timestamp = time
        asked |= {part.call_id: part.params for part in message.parts if isinstance(part, pond.ToolCall)}
        if at >= told > 0:  # a message of its own, as the transcript's may have been archived after this one
            message.id += f":after:{original.context['transcribed']}"
        if at < told and not message.compaction and message.role in ("user", "assistant"):
            message.parts = [part for part in message.parts if isinstance(part, pond.Reasoning)]
            message.role, message.options = message.role if message.parts else "system", {"source": records[name]}
        else:
            left = pond.as_list(pond.as_object(message.options.get("source")).get("content"))
            for block in map(pond.as_object, left):
                is_moved = block.get("type") == "text" and "text" not in block
                yield pond.Unread("text/no-content" if is_moved else f"block/{block.get('type')}")
            if (role := str(records[name]["role"])) not in (*_ROLES, "system"):
                yield pond.Unread(f"message/{role}")
            elif "content" not in records[name]:
                yield pond.Unread(f"{role}/no-content")
        message.source_hash = pond.json_hash([name, message.role, len(message.parts)])
        found = [message]
        for result in (part for part in message.parts if isinstance(part, pond.ToolResult)):
            mark_spill(result)
            if result.name in QUESTION_TOOLS:
                found += answer_after(found[-1], asked.get(result.call_id), result.result)
        yield from found
        if is_whole and name in unlisted:
            yield pond.Retract(chat_id, tuple(one.id for one in found))
    yield from (message for rest in commands.values() for message in rest)
    if updated := pond.as_time(original.context.get("updated")):  # answers have no time of their own
        yield pond.Message(id=f"{chat_id}:updated", session_id=chat_id, role="system", timestamp=updated)


def _bytes(data: pond.Json) -> bytes:
    with suppress(ValueError, TypeError):
        return data.encode() if type(data) is str else base64.b64decode(pond.as_object(data).get("$base64_text", ""))
    return b""


def _object(data: bytes) -> pond.JsonObject:
    return (pond.load_object(data) if data.startswith(b"{") else None) or {}


def _facts(record: pond.Json) -> pond.JsonObject:
    return pond.as_object(pond.as_object(pond.as_object(record).get("providerOptions")).get("cursor"))


def _is_summary(record: pond.JsonObject) -> bool:
    content = record.get("content")
    text = pond.as_str(content) or pond.as_str(pond.as_object(next(iter(pond.as_list(content)), None)).get("text"))
    return bool(_facts(record).get("isSummary")) or (
        record.get("role") == "user" and (text or "").lstrip().startswith(SUMMARY)
    )


def _told(messages: list[pond.Message], transcribed: pond.Json) -> int:
    """How many of them the transcript tells of: all, unless a further prompt follows its last one."""
    marks = {at: prompt_mark(message.parts) for at, message in enumerate(messages) if message.role == "user"}
    last = max((at for at, mark in marks.items() if mark == transcribed), default=len(messages))
    return next((at for at, mark in marks.items() if mark and at > last), len(messages)) if transcribed else 0


def _session(chat_id: str, meta: pond.JsonObject, root: dict[int, list[bytes]], known: pond.JsonObject) -> pond.Session:
    folders = (folder_of(uri.decode(errors="replace")) for uri in root[_WORKSPACES])
    subagent = pond.as_object(meta.get("subagentInfo"))
    parent, name = pond.as_str(subagent.get("parentAgentId")), pond.as_str(meta.get("name"))
    return pond.Session(
        id=chat_id,
        source_agent=f"{AGENT}/subagent" if parent else AGENT,
        created_at=pond.take_time(meta, "createdAt"),
        title=(name if name != "New Agent" else None) or pond.as_str(known.get("title")),
        project=pond.as_str(known.get("project")) or next(filter(None, folders), None),
        parent_session_id=parent,
        relation="subagent" if parent else None,
        options=pond.source_options(meta),
    )


def _message(chat_id: str, name: str, record: pond.JsonObject) -> pond.Message:
    role, is_summary = _ROLES.get(pond.as_str(record.get("role")), "system"), _is_summary(record)
    # The hash alone is no id: the same words have the same hash in every chat.
    message = pond.Message(id=f"{chat_id}:{name}", session_id=chat_id, role=role)
    if role == "system":
        message.content = pond.take_str(record, "content")
    elif text := pond.take_str(record, "content"):
        message.parts = [pond.ToolResult(result=text)] if role == "tool" else split_text(text, role)
    elif blocks := pond.as_list(record.get("content")):
        models = (pond.as_str(_facts(each).get("modelName")) for each in (record, *blocks))
        message.model = next(filter(None, models), None)
        failed = pond.as_object(_facts(record).get("highLevelToolCallResult")).get("isError") is True
        taken = [_parts(pond.as_object(block), role, failed=failed) for block in blocks]
        message.parts = [part for parts in taken for part in parts]
        record["content"] = [block for block, parts in zip(blocks, taken, strict=True) if not parts]
    if is_summary:
        message.compaction = True
        pond.mark_injected(message.parts)
    message.options = pond.source_options(record)
    return message


def _parts(block: pond.JsonObject, role: str, *, failed: bool) -> list[pond.Part]:
    kind, parts = block.get("type"), list[pond.Part]()
    if kind == "text" and role != "tool":
        parts = split_text(pond.take_str(block, "text") or "", role)
    elif kind == "reasoning" and role == "assistant":
        parts = [pond.Reasoning(text=pond.take_text(block, "text"))]
    elif (kind, role) in (("tool-call", "assistant"), ("tool-result", "tool")):
        call_id, name = pond.take_str(block, "toolCallId"), pond.take_str(block, "toolName")
        if role == "tool":
            parts = [pond.ToolResult(call_id=call_id, name=name, result=block.pop("result", None), is_failure=failed)]
        else:
            parts = [pond.ToolCall(call_id=call_id, name=name, params=block.pop("args", None))]
    if parts:
        parts[0].options = pond.source_options(block)
    return parts


def _commands(chat_id: str, root: dict[int, list[bytes]], blobs: dict[str, bytes]) -> dict[int, list[pond.Message]]:
    """The user's own shell commands and their output, by how many prompts came before them."""

    def fields(names: list[bytes]) -> dict[int, list[bytes]]:
        return byte_fields(blobs.get(b"".join(names).hex(), b""))

    found: dict[int, list[pond.Message]] = {}
    prompts = 0
    for number, name in enumerate(root[_TURNS]):
        shell = byte_fields(b"".join(fields([name])[2]))
        if not (command := b"".join(fields(shell[1])[1]).decode(errors="replace")):
            prompts += 1
            continue
        typed = pond.Message(id=f"{chat_id}:turn:{number}", session_id=chat_id, role="user")
        typed.parts, typed.source_hash = [pond.shell_input(command)], pond.json_hash(name.hex())
        output, streams = pond.message_after(typed, "output"), fields(shell[2])
        output.role = "tool"
        printed = b"\n".join(streams[1] + streams[2]).decode(errors="replace")
        status = number_fields(blobs.get(b"".join(shell[2]).hex(), b"")).get(3)
        output.parts = [pond.command_output(printed, failed=bool(status))]
        found.setdefault(prompts, []).extend((typed, output))
    return found
