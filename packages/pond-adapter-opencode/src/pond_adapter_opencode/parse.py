"""An opencode session as events."""

import heapq
import re
from collections.abc import Iterator

import attrs

from pond_adapter_opencode import blocks, v2
from pond_adapter_opencode.layout import AGENT
from pond_adapter_opencode.stored import SIDE_FILE, SOURCE, Stored, created
from pond_adapter_opencode.totals import reverted_since_upgrade, with_remainder
from pond_core.adapters import (
    Event,
    Json,
    JsonObject,
    Message,
    Part,
    Retract,
    Role,
    Session,
    SessionUpdate,
    Text,
    ToolCall,
    ToolResult,
    Unread,
    as_count,
    as_list,
    as_object,
    as_str,
    as_time,
    command_output,
    json_hash,
    mark_injected,
    mark_spilled,
    message_after,
    notice,
    shell_input,
    source_options,
    take_str,
    take_time,
    unpack_json,
    unread_usage,
)

ORIGIN = "pondOrigin"
COPIED = "Pond"
"""Follows the twelve hex digits in the id of a copied message. An import drops any field that it does not know."""

_RAN_BY_USER = "The following tool was executed by the user"
_REFUSAL = re.compile(r"(?:Error: )?The user rejected permission .*? the following feedback: (.+)", re.DOTALL)
_UNTITLED = re.compile(r"(?:New|Child) session - [\d-]{10}T[\d:.]{12}Z")
_QUEUES = {"session_inbox": "payload", "session_pending": "data", "session_input": "prompt"}
_ROLES: dict[str | None, Role] = {"user": "user", "assistant": "assistant"}


def parse(stored: Stored, key: str, *, was_v2: bool = False) -> Iterator[Event]:
    """`was_v2` says that opencode 2 once had the session. In deleting it, that leaves the rows of opencode 1."""
    return with_remainder(stored, stored.id or key, _events(stored, key, is_remnant=was_v2 and not stored.is_v2))


def _events(stored: Stored, key: str, *, is_remnant: bool) -> Iterator[Event]:
    yield from stored.problems
    if not (stored.info or stored.messages or stored.parts or stored.entries or stored.others):
        return
    revert, version = as_object(stored.info.get("revert")), as_str(stored.info.get("version"))
    gone = reverted_since_upgrade(stored)
    as_of = None if stored.is_export else stored.as_of  # an export may leave things out
    last = as_time(max(filter(None, map(created, stored.messages)), default=None))
    if is_remnant:  # it can add turns, but is behind every other state
        as_of, last = as_time(0), None
    session = _session(stored.info, key)
    yield session
    yield Unread("header", version)
    origin = session.parent_session_id if session.relation == "continuation" else None
    delivered = {info["id"] for info in (*stored.messages, *stored.entries)}
    reverted: list[str] = []
    undone, first_kept, by_user = False, None, False
    old = [(info, stored.parts.pop(info["id"], [])) for info in stored.messages]
    for info, records in heapq.merge(old, list(_entries(stored)), key=lambda pair: created(pair[0]) or 0):
        if records is None:
            yield from _bookkeeping(session.id, info, version)
            continue
        is_revert_point, is_gone = info["id"] == revert.get("messageID"), info["id"] in gone
        undone = undone or (is_revert_point and not revert.get("partID"))
        if info.get("type") == "compaction":
            first_kept = as_str(as_object(info.get("metadata")).get("keepID"))
        for record in records:
            if record.get("type") == "compaction":  # the request, which the summary answers
                first_kept = as_str(record.get("tail_start_id"))
        answers = [answer for record in records for answer in _answers(record)]
        yield from unread_usage(info.get("tokens"), "input", "output", version=version, record=info)
        found = _messages(session.id, info, records, origin)
        found = [*(_typed_command(found[0]) if by_user else ()), *found, *_sequels(found[0], info, answers)]
        by_user = any(isinstance(part, Text) and part.text == _RAN_BY_USER for part in found[0].parts)
        for message in found:
            if message.compaction and first_kept:
                message.options["first_kept_id"] = first_kept
            reverted += [message.id] * (undone or is_gone)
            yield message
        yield from (Unread(f"part/{record['type']}", version) for record in records if "type" in record)
        if found[0].role == "system":
            yield Unread(f"message/{info.get('role')}", version)
        elif info.get("type") == "user" and not records and not found[0].parts and "text" not in info:
            yield Unread("message/no-content", version)
        undone = undone or is_revert_point
    orphans = [{"part": part} for parts in stored.parts.values() for part in parts]
    for record in (*stored.others, *orphans):
        message, table = _kept(session.id, record), next(iter(record), "")
        row = as_object(record.get(table))
        queued = as_str(as_object(unpack_json(row.get(_QUEUES.get(table, "")))).get("text"))
        if queued and row.get("type", "user") == "user" and as_str(row.get("id")) not in delivered:
            message.id, message.role, message.parts = f"{message.id}:queued", "user", [Text(text=queued)]
            message.timestamp = as_time(row.get("time_created"))
        yield message
        if not message.parts:
            yield Unread(f"row/{table}", version)
    # In opencode 2 it is the total that shows what a revert has deleted.
    yield Retract(session.id, tuple(reverted), as_of=as_of, whole_until=None if stored.is_v2 else last)


def _entries(stored: Stored) -> Iterator[tuple[JsonObject, list[JsonObject] | None]]:
    """Each message of opencode 2 with its parts, or with None if it is not conversation or an upgrade copied it."""
    old_ids = {info["id"] for info in stored.messages}
    old_times = {created(info) for info in stored.messages}
    old_times |= {as_count(as_object(info.get(SOURCE)).get("time_created")) for info in stored.messages}
    for entry in stored.entries:
        # The upgrade keeps ids, except where it splits injected text off a prompt.
        is_copy = entry["id"] in old_ids or (entry.get("type") == "synthetic" and created(entry) in old_times - {None})
        if is_copy or as_str(entry.get("type")) not in v2.TYPES:
            yield entry, None
            continue
        if row := as_object(entry.get(SOURCE)).get("session_message"):
            entry[SOURCE] = {column: value for column, value in row.items() if column != "data"}
        yield entry, v2.reshape(entry)


def _kept(session_id: str, record: Json) -> Message:
    """Such rows have no order, and some no id."""
    name = f"{session_id}:{json_hash(record):016x}"
    return Message(id=name, session_id=session_id, role="system", options={"source": record})


def _bookkeeping(session_id: str, entry: JsonObject, version: str | None) -> Iterator[Event]:
    message, kind = _kept(session_id, entry.get(SOURCE) or entry), as_str(entry.get("type"))
    if kind == "idle" and entry.get("outcome") == "interrupted":
        message.content, message.timestamp = notice("aborted"), as_time(created(entry))
    yield message
    yield Unread("row/session_message" if kind in v2.TYPES else kind, version)
    if kind == "location-switched":
        yield SessionUpdate(session_id=session_id, project=as_str(as_object(entry.get("location")).get("directory")))


def _answers(record: JsonObject) -> list[str]:
    """What the user replied to the `question` tool, or said in refusing a call."""
    state = as_object(record.get("state"))
    if refusal := _REFUSAL.fullmatch(as_str(state.get("error")) or ""):
        return [refusal[1]]
    given = as_object(state.get("metadata")).get("answers")
    asked = record.get("tool") == "question"
    return [text for answer in as_list(given) if asked and (text := ", ".join(filter(as_str, as_list(answer))))]


def _typed_command(reply: Message) -> Iterator[Message]:
    """opencode 1 records a `!` command as a call that the assistant made."""
    for call in (part for part in reply.parts[:1] if isinstance(part, ToolCall)):
        if command := as_str(as_object(call.params).get("command")):
            typed = message_after(reply, "command")
            yield attrs.evolve(typed, role="user", parts=[shell_input(command)], source_hash=json_hash(command))


def _sequels(first: Message, info: JsonObject, answers: list[str]) -> Iterator[Message]:
    """What follows a message and its results: the user's answers, a `!` command's output, or how the turn failed."""
    if answers:
        answer = message_after(first, "answer")
        yield attrs.evolve(answer, role="user", parts=[Text(text=text) for text in answers])
    output = as_str(info.get("output")) or as_str(as_object(info.get("output")).get("output"))
    if info.get("type") == "shell" and output:
        result = command_output(output, failed=bool(info.get("exit")))
        for name in SIDE_FILE.findall(output)[-1:]:
            mark_spilled(result, name)
        yield attrs.evolve(message_after(first, "output"), role="tool", parts=[result], source_hash=json_hash(output))
    if error := as_object(info.get("error")):
        kind = as_str(error.get("name")) or as_str(error.get("type"))
        text = as_str(as_object(error.get("data")).get("message")) or as_str(error.get("message")) or kind
        said = notice("aborted" if kind in ("MessageAbortedError", "aborted") else "error", text)
        yield message_after(first, "error", content=said)


def _session(info: JsonObject, key: str) -> Session:
    session = Session(
        id=take_str(info, "id") or key,
        source_agent=AGENT,
        created_at=take_time(as_object(info.get("time")), "created"),
        project=take_str(info, "directory") or take_str(as_object(info.get("location")), "directory"),
        title=None if _UNTITLED.fullmatch(as_str(info.get("title")) or "") else take_str(info, "title"),
    )
    # A fork inherits the metadata, so the mark also names the session that it was made for.
    origin = as_str(as_object(as_object(info.get("metadata")).get(ORIGIN)).get(session.id))
    if parent := take_str(info, "parentID"):
        session.source_agent = f"{AGENT}/{as_str(info.get('agent')) or 'subagent'}"
        session.parent_session_id, session.relation = parent, "subagent"
    elif fork := as_str(as_object(info.get(SOURCE)).get("fork_session_id")):
        session.parent_session_id, session.relation = fork, "fork"
    elif origin:
        session.parent_session_id, session.relation = origin, "continuation"
    session.options = source_options(info)
    return session


def _messages(session_id: str, info: JsonObject, records: list[JsonObject], origin: str | None) -> list[Message]:
    """One of opencode's messages: for each of its steps what was said and called, then what the tools returned."""
    role = _ROLES.get(as_str(info.get("role")), "system")
    time, message_id = created(info), info.pop("id")
    first = Message(
        id=message_id,
        session_id=session_id,
        role=role,
        timestamp=take_time(as_object(info.get("time")), "created"),
        copied_from=origin if message_id[16:].startswith(COPIED) else None,
    )
    _drop_if(info, sessionID=session_id, role=role if role != "system" else None)
    if role == "assistant":
        first.model, first.response_id = take_str(info, "modelID"), message_id
    bare = attrs.evolve(first)
    steps, bookkeeping = _steps(records, first)
    found = [first]
    for number, parts in enumerate(steps):
        if number:
            found.append(attrs.evolve(bare, id=f"{message_id}:step:{number}"))
        found[-1].parts = [part for part in parts if not isinstance(part, ToolResult)]
        if results := [part for part in parts if isinstance(part, ToolResult)]:
            name = f"{message_id}:results:{number}"
            found.append(attrs.evolve(bare, id=name, role="tool", parts=list(results), model=None, response_id=None))
    if role == "assistant" and not first.copied_from:
        _count_usage(first, info, bookkeeping)
    if role == "assistant" and info.get("summary") is True:
        first.compaction = bool(first.parts) and not info.get("error")
        mark_injected(first.parts)
    first.options = source_options({**info, "$parts": bookkeeping} if bookkeeping else info)
    for message in found:
        # The client keeps rewriting what is around the conversation: titles, diffs, the times of pruning.
        said = [attrs.asdict(attrs.evolve(part, options={}), recurse=True) for part in message.parts]
        message.source_hash = json_hash([message.role, said, message.input_tokens, message.output_tokens])
        if time and message.parts and not message.copied_from:  # a fork changes nothing but the ids
            message.identity = f"opencode:{time}:{message.source_hash:016x}"
    return found


def _steps(records: list[JsonObject], message: Message) -> tuple[list[list[Part]], list[JsonObject]]:
    """The parts of each call to the model, and the records that give none."""
    steps: list[list[Part]] = [[]]
    bookkeeping = []
    for record in records:
        _drop_if(record, sessionID=message.session_id, messageID=message.id)
        if record.get("type") == "step-start" and steps[-1]:
            steps.append([])
        if parts := blocks.convert(record, message.role):
            steps[-1] += parts
        else:
            bookkeeping.append(record)
    if message.role == "user":
        blocks.read_attached(steps[0])
    return [step for step in steps if step], bookkeeping


def _count_usage(message: Message, info: JsonObject, bookkeeping: list[JsonObject]) -> None:
    """`step-finish` repeats the message's tokens, but a message of several steps has only its last step's."""
    steps = [record["tokens"] for record in bookkeeping if record.get("type") == "step-finish" and record.get("tokens")]
    counts = [
        _usage(tokens, is_v2="type" in info)
        for tokens in (steps if len(steps) > 1 else [info.get("tokens")])
        if type(tokens) is dict
    ]
    if counts:
        sums = map(sum, zip(*counts, strict=True))
        message.input_tokens, message.output_tokens, message.cache_read_tokens, message.cache_write_tokens = sums


def _usage(tokens: JsonObject, *, is_v2: bool) -> list[int]:
    cache = as_object(tokens.get("cache"))
    given = (tokens.get("input"), tokens.get("output"), cache.get("read"), cache.get("write"))
    counts = [as_count(count) or 0 for count in given]
    reasoning = as_count(tokens.get("reasoning")) or 0
    if is_v2 or tokens.get("total") == sum(counts) + reasoning:  # else the output includes it
        counts[1] += reasoning
    return counts


def _drop_if(record: JsonObject, **known: str | None) -> None:
    for key, value in known.items():
        if record.get(key) == value:
            record.pop(key, None)
