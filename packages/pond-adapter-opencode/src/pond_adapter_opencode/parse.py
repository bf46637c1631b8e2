"""An opencode session as events."""

from collections.abc import Iterator

import attrs

from pond_adapter_opencode import blocks
from pond_adapter_opencode.stored import Stored, created
from pond_core.adapters import (
    Event,
    JsonObject,
    Message,
    Part,
    Retract,
    Role,
    Session,
    ToolResult,
    as_count,
    as_object,
    as_str,
    json_hash,
    mark_injected,
    source_options,
    take_str,
    take_time,
)

AGENT = "opencode"
ORIGIN = "pondOrigin"
COPIED = "Pond"
"""Follows the twelve hex digits in the id of a copied message. An import drops any field that it does not know."""

_ROLES: dict[str | None, Role] = {"user": "user", "assistant": "assistant"}


def parse(stored: Stored, key: str) -> Iterator[Event]:
    yield from stored.problems
    if not (stored.info or stored.messages or stored.parts or stored.others):
        return
    revert = as_object(stored.info.get("revert"))
    session = _session(stored.info, key)
    yield session
    origin = session.parent_session_id if session.relation == "continuation" else None
    reverted: list[str] = []
    undone, first_kept = False, None
    for info in stored.messages:
        is_revert_point = info["id"] == revert.get("messageID")
        undone = undone or (is_revert_point and not revert.get("partID"))
        records = stored.parts.pop(info["id"], [])
        for record in records:
            if record.get("type") == "compaction":  # the request, which the summary answers
                first_kept = as_str(record.get("tail_start_id"))
        for message in _messages(session.id, info, records, origin):
            if message.compaction and first_kept:
                message.options["first_kept_id"] = first_kept
            reverted += [message.id] * undone
            yield message
        undone = undone or is_revert_point
    if reverted:
        yield Retract(session.id, tuple(reverted))
    orphans = [{"part": part} for parts in stored.parts.values() for part in parts]
    for record in (*stored.others, *orphans):
        # Such rows have no order, and some no id.
        yield Message(
            id=f"{session.id}:{json_hash(record):016x}",
            session_id=session.id,
            role="system",
            options={"source": record},
        )


def _session(info: JsonObject, key: str) -> Session:
    session = Session(
        id=take_str(info, "id") or key,
        source_agent=AGENT,
        created_at=take_time(as_object(info.get("time")), "created"),
        project=take_str(info, "directory"),
        title=take_str(info, "title"),
    )
    # A fork inherits the metadata, so the mark also names the session that it was made for.
    origin = as_str(as_object(as_object(info.get("metadata")).get(ORIGIN)).get(session.id))
    if parent := take_str(info, "parentID"):
        session.source_agent = f"{AGENT}/{as_str(info.get('agent')) or 'subagent'}"
        session.parent_session_id, session.relation = parent, "subagent"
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
    return [step for step in steps if step], bookkeeping


def _count_usage(message: Message, info: JsonObject, bookkeeping: list[JsonObject]) -> None:
    """`step-finish` repeats the message's tokens, but a message of several steps has only its last step's."""
    steps = [record["tokens"] for record in bookkeeping if record.get("type") == "step-finish" and record.get("tokens")]
    counts = [_usage(tokens) for tokens in (steps if len(steps) > 1 else [info.get("tokens")]) if type(tokens) is dict]
    if counts:
        sums = map(sum, zip(*counts, strict=True))
        message.input_tokens, message.output_tokens, message.cache_read_tokens, message.cache_write_tokens = sums


def _usage(tokens: JsonObject) -> list[int]:
    cache = as_object(tokens.get("cache"))
    given = (tokens.get("input"), tokens.get("output"), cache.get("read"), cache.get("write"))
    counts = [as_count(count) or 0 for count in given]
    reasoning = as_count(tokens.get("reasoning")) or 0
    if tokens.get("total") == sum(counts) + reasoning:  # else the output includes it
        counts[1] += reasoning
    return counts


def _drop_if(record: JsonObject, **known: str | None) -> None:
    for key, value in known.items():
        if record.get(key) == value:
            record.pop(key, None)
