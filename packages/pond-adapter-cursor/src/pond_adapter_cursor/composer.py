"""A chat of the editor: a composer, which lists its bubbles. Each function takes what it uses out of the record."""

from collections.abc import Iterator
from pathlib import PurePosixPath

from pond_adapter_cursor.answers import QUESTION_TOOLS, answer_after
from pond_adapter_cursor.database import BUBBLE, COMPOSER, folder_of
from pond_adapter_cursor.layout import AGENT
from pond_adapter_cursor.spills import mark_spill
from pond_core.adapters import (
    Event,
    Json,
    JsonObject,
    Message,
    Original,
    Problem,
    Reasoning,
    Retract,
    Session,
    Text,
    ToolCall,
    ToolResult,
    Unread,
    as_count,
    as_list,
    as_object,
    as_str,
    as_time,
    json_hash,
    load_object,
    message_after,
    notice,
    source_options,
    take_str,
    take_time,
    unpack_json,
    unread_usage,
    value_at,
)

_USER, _ASSISTANT = 1, 2
_FAILED = ("error", "cancelled")


def parse(original: Original) -> Iterator[Event]:
    chat_id = PurePosixPath(original.name).stem
    composer: JsonObject = {}
    bubbles: dict[str, JsonObject] = {}
    others: dict[str, Json] = {}
    for number, line in enumerate(original.stream, 1):
        row = load_object(line) or {}
        key, value = as_str(row.get("key")) or "", unpack_json(row.get("value"))
        if type(value) is dict and key == f"{COMPOSER}:{chat_id}":
            composer = value | {"$key": key}
        elif type(value) is dict and key.startswith(f"{BUBBLE}:") and not key.endswith(":"):
            bubbles[key.rpartition(":")[2]] = value | {"$key": key}
        elif line.strip():
            others[key or f"{chat_id}:{number}"] = row | {"value": value}
            if type(value) is not dict and (value is not None or not key):
                yield Problem(f"the value of {key or 'a row'} is not a JSON object", number)
    if not (composer or bubbles or others):
        return
    listed = _take_order(composer, bubbles, chat_id)
    yield _session(chat_id, composer, _project(composer, bubbles, others))
    yield Unread("header")
    # Editing a prompt drops the later bubbles from the list, and leaves their rows.
    unlisted = sorted(bubbles.keys() - set(listed), key=lambda key: (str(bubbles[key].get("createdAt")), key))
    model = None
    for bubble_id in (*unlisted, *listed):
        model = as_str(as_object(bubbles[bubble_id].get("modelInfo")).get("modelName")) or model
        bubble = bubbles[bubble_id]
        yield from unread_usage(bubble.get("tokenCount"), "inputTokens", "outputTokens", record=bubble)
        messages = _messages(chat_id, bubble_id, bubbles[bubble_id], model)
        yield from messages
        if messages[0].role == "system":
            yield Unread(f"bubble/{bubbles[bubble_id].get('type')}")
        elif messages[0].role == "user" and not messages[0].parts and "text" not in bubbles[bubble_id]:
            yield Unread("bubble/no-content")
        if listed and bubble_id in unlisted:
            yield Retract(chat_id, tuple(message.id for message in messages))
    for key, row in others.items():
        yield Message(id=key, session_id=chat_id, role="system", options={"source": row})
        yield Unread(key.partition(":")[0])


def _take_order(composer: JsonObject, bubbles: dict[str, JsonObject], chat_id: str) -> list[str]:
    """The ids of the chat's bubbles. Those that early releases kept in the composer are moved to `bubbles`."""
    ids = [as_str(as_object(header).get("bubbleId")) for header in as_list(composer.get("fullConversationHeadersOnly"))]
    inline = as_list(composer.get("conversation"))
    if inline and all(type(bubble) is dict for bubble in inline):
        for position, bubble in enumerate(composer.pop("conversation"), 1):
            ids.append(bubble_id := as_str(bubble.get("bubbleId")) or f"{chat_id}:{position}")
            bubbles[bubble_id] = bubble
    return [bubble_id for bubble_id in dict.fromkeys(ids) if bubble_id and bubble_id in bubbles]


def _session(chat_id: str, composer: JsonObject, project: str | None) -> Session:
    subagent = as_object(composer.get("subagentInfo"))
    parent = as_str(subagent.get("parentComposerId"))
    return Session(
        id=chat_id,
        source_agent=f"{AGENT}/{as_str(subagent.get('subagentTypeName')) or 'subagent'}" if parent else AGENT,
        created_at=take_time(composer, "createdAt"),
        title=take_str(composer, "name"),
        project=project,
        git_branch=take_str(composer, "createdOnBranch"),
        parent_session_id=parent,
        relation="subagent" if parent else None,
        options=source_options(composer),
    )


def _project(composer: JsonObject, bubbles: dict[str, JsonObject], others: dict[str, Json]) -> str | None:
    """The workspace's first folder, which each release records in another place."""
    if folder := as_str(value_at(composer, "workspaceIdentifier", "uri", "fsPath")):
        return folder
    for record in (*bubbles.values(), *(as_object(row["value"]) for row in others.values())):
        for uri in filter(as_str, as_list(record.get("workspaceUris"))):
            if folder := folder_of(uri):
                return folder
        for layout in as_list(record.get("projectLayouts")):
            if folder := as_str(value_at(unpack_json(layout), "listDirV2Result", "directoryTreeRoot", "absPath")):
                return folder
    return None


def _messages(chat_id: str, bubble_id: str, bubble: JsonObject, model: str | None) -> list[Message]:
    """A bubble, and the result of its tool if it has one."""
    sent = as_time(value_at(bubble, "timingInfo", "clientRpcSendTime"))
    message = Message(id=bubble_id, session_id=chat_id, role="system", timestamp=take_time(bubble, "createdAt") or sent)
    found = [message]
    if bubble.get("type") == _ASSISTANT:
        message.role, message.model = "assistant", model
        if thought := take_str(as_object(bubble.get("thinking")), "text"):
            message.parts.append(Reasoning(text=thought))
    elif bubble.get("type") == _USER:
        message.role = "user"
    if message.role != "system" and (text := take_str(bubble, "text")):
        message.parts.append(
            Text(text=text, provenance="injected" if bubble.get("isSimulatedMsg") else "conversational")
        )
    for kind in ("selections", "terminalSelections") if message.role == "user" else ():
        attached = (take_str(as_object(each), "text") for each in as_list(value_at(bubble, "context", kind)))
        message.parts += [Text(text=text) for text in attached if text]
    if message.role == "assistant" and (name := take_str(tool := as_object(bubble.get("toolFormerData")), "name")):
        call_id = take_str(tool, "toolCallId") or bubble_id
        params = unpack_json(take_str(tool, "rawArgs") or take_str(tool, "params"))
        message.parts.append(ToolCall(call_id=call_id, name=name, params=params))
        failed = tool.get("status") in _FAILED
        if (result := unpack_json(take_str(tool, "result") or take_str(tool, "error"))) is not None or failed:
            part = ToolResult(call_id=call_id, name=name, is_failure=failed, result=result)
            mark_spill(part)
            time = message.timestamp
            found.append(
                Message(id=f"{bubble_id}:result", session_id=chat_id, role="tool", timestamp=time, parts=[part])
            )
        if name in QUESTION_TOOLS:
            found += answer_after(found[-1], params, result, tool.get("additionalData"))
    tokens = [as_count(value_at(bubble, "tokenCount", key)) for key in ("inputTokens", "outputTokens")]
    if any(tokens):  # zeros stand for "not counted"
        message.input_tokens, message.output_tokens = tokens
    message.options = source_options(bubble)
    for each in found:
        # The editor rewrites a bubble whenever its state on screen changes.
        said = [[getattr(part, name, None) for name in ("text", "params", "result")] for part in each.parts]
        each.source_hash = json_hash([said, each.input_tokens, each.output_tokens])
        if each.timestamp and each.parts:  # a duplicated chat has the same bubbles
            each.identity = f"cursor:{each.timestamp}:{each.source_hash:016x}"
    if error := as_str(value_at(bubble, "errorDetails", "message")):
        found.append(message_after(message, "error", content=notice("error", error)))
    return found
