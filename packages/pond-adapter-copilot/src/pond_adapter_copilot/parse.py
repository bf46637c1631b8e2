"""Copilot CLI's log of events. Each function takes what it uses out of an event's `data`."""

from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from typing import Self

from attrs import Factory, define

from pond_adapter_copilot import usage
from pond_core.adapters import (
    Event,
    File,
    FileData,
    JsonObject,
    Message,
    Original,
    Part,
    Reasoning,
    Record,
    RecordParser,
    Session,
    SessionUpdate,
    Text,
    ToolApprovalRequest,
    ToolApprovalResponse,
    ToolCall,
    ToolResult,
    as_count,
    as_list,
    as_object,
    as_str,
    as_time,
    source_options,
    take_bool,
    take_str,
    take_text,
    take_time,
)

AGENT = "copilot-cli"


@define
class EventParser(RecordParser):
    """Subagents write into their parent's log; each becomes a session of its own."""

    session_id: str
    project: str | None = None
    model: str | None = None
    last_ids: dict[str, str | None] = Factory(dict)  # by session, once it has been yielded
    output: dict[str, int] = Factory(dict)  # by model, since the last shutdown
    totals: dict[str, list[int]] = Factory(dict)  # by model, at the last shutdown

    @classmethod
    def start(cls, original: Original) -> Self:
        path = PurePosixPath(original.key)
        return cls(path.parent.name or path.stem)

    def is_record(self, value: JsonObject) -> bool:
        return "type" in value and "data" in value

    def convert(self, record: Record) -> Iterator[Event]:
        event = record.value
        kind, data = as_str(event.get("type")), as_object(event.get("data"))
        if not self.last_ids:
            yield self._session(data if kind == "session.start" else {})
        agent = as_str(event.get("agentId")) or as_str(data.get("parentToolCallId"))
        session_id = f"{self.session_id}/{agent}" if agent else self.session_id
        if session_id not in self.last_ids:
            yield self._subagent(session_id, data)
        message = Message(
            id=take_str(event, "id") or f"{session_id}:{record.position}",
            session_id=session_id,
            role="system",
            timestamp=take_time(event, "timestamp"),
            # `parentId` is the event before, of whichever agent, and may be one that was never written.
            parent_id=self.last_ids[session_id],
        )
        self.last_ids[session_id] = message.id
        if event.get("parentId") == message.parent_id:
            event.pop("parentId", None)
        if fill := _EVENTS.get(kind):
            fill(message, data)
        if message.parts:  # a forked session starts with copies of these
            message.identity = f"copilot:{message.id}:{message.timestamp}"
        message.options = source_options(event)
        self.model = as_str(data.get("newModel")) or as_str(data.get("selectedModel")) or self.model
        if message.role == "assistant" and message.output_tokens is not None:
            self.model = message.model = message.model or self.model
            self.output[self.model or ""] = self.output.get(self.model or "", 0) + message.output_tokens
        yield message
        if kind == "session.shutdown":
            yield from self._usage(message, as_object(data.get("modelMetrics")))
        elif kind == "session.title_changed" and (title := as_str(data.get("title"))):
            yield SessionUpdate(session_id=session_id, title=title)
        elif kind in ("session.resume", "session.context_changed"):
            cwd = as_str(as_object(data.get("context", data)).get("cwd"))
            self.project = self.project or cwd
            yield SessionUpdate(session_id=self.session_id, project=cwd)

    def _session(self, data: JsonObject) -> Session:
        context = as_object(data.get("context"))
        self.session_id = as_str(data.get("sessionId")) or self.session_id
        self.project = as_str(context.get("cwd"))
        self.last_ids[self.session_id] = None
        host, repository = as_str(context.get("repositoryHost")), as_str(context.get("repository"))
        return Session(
            id=self.session_id,
            source_agent=AGENT,
            created_at=as_time(data.get("startTime")),
            project=self.project,
            git_branch=as_str(context.get("branch")),
            repository=f"https://{host}/{repository}" if host and repository else repository,
        )

    def _subagent(self, session_id: str, data: JsonObject) -> Session:
        self.last_ids[session_id] = None
        return Session(
            id=session_id,
            source_agent=f"{AGENT}/{as_str(data.get('agentName')) or 'subagent'}",
            project=self.project,
            parent_session_id=self.session_id,
            relation="subagent",
        )

    def _usage(self, shutdown: Message, metrics: JsonObject) -> Iterator[Message]:
        for model, metric in metrics.items():
            totals = usage.counts(as_object(as_object(metric).get("usage")))
            message = Message(
                id=f"{shutdown.id}:{model}",
                session_id=shutdown.session_id,
                role="system",
                timestamp=shutdown.timestamp,
                parent_id=shutdown.id,
                model=model,
                identity=f"copilot:{shutdown.id}:{shutdown.timestamp}:{model}",
            )
            usage.charge(message, usage.increase(totals, self.totals.get(model), self.output.get(model, 0)))
            self.totals[model] = totals
            yield message
        self.output = {}


def _user(message: Message, data: JsonObject) -> None:
    """`transformedContent`, which repeats the prompt amid the client's additions, stays in the options."""
    source = as_str(data.get("source")) or "user"
    is_typed = source == "user" or source.startswith("agent-")  # else a skill, a hook or the client itself
    message.role = "user"
    if text := take_str(data, "content"):
        message.parts.append(Text(text=text, provenance="conversational" if is_typed else "injected"))
    message.parts += filter(None, map(_attachment, map(as_object, as_list(data.get("attachments")))))


def _attachment(entry: JsonObject) -> Part | None:
    payload = take_str(entry, "data")
    name = take_str(entry, "path") or take_str(entry, "filePath") or take_str(entry, "displayName")
    if not payload and not name:
        return None
    data = FileData("bytes", payload) if payload else None
    return File(file_name=name, media_type=take_str(entry, "mimeType"), data=data)


def _assistant(message: Message, data: JsonObject) -> None:
    message.role, message.model, message.response_id = "assistant", take_str(data, "model"), take_str(data, "messageId")
    message.output_tokens = as_count(data.get("outputTokens"))
    if thought := take_str(data, "reasoningText"):
        message.parts.append(Reasoning(text=thought))
    if text := take_str(data, "content"):
        message.parts.append(Text(text=text))
    for request in filter(None, map(as_object, as_list(data.get("toolRequests")))):
        call_id, name = take_str(request, "toolCallId"), take_str(request, "name")
        message.parts.append(ToolCall(call_id=call_id, name=name, params=request.pop("arguments", None)))


def _reasoning(message: Message, data: JsonObject) -> None:
    if thought := take_str(data, "content"):
        message.role, message.parts = "assistant", [Reasoning(text=thought)]


def _tool_result(message: Message, data: JsonObject) -> None:
    result = take_text(as_object(data.get("result")), "content")
    if result is None:
        result = take_text(as_object(data.get("error")), "message")
    failed = take_bool(data, "success") is False
    message.role = "tool"
    message.parts = [ToolResult(call_id=take_str(data, "toolCallId"), is_failure=failed, result=result)]


def _permission_request(message: Message, data: JsonObject) -> None:
    request, call = as_str(data.get("requestId")), as_str(as_object(data.get("permissionRequest")).get("toolCallId"))
    if request and call:
        message.role = "assistant"
        message.parts = [ToolApprovalRequest(approval_id=request, tool_call_id=call, provenance="injected")]


def _permission_answer(message: Message, data: JsonObject) -> None:
    request, outcome = as_str(data.get("requestId")), as_str(as_object(data.get("result")).get("kind"))
    if request and outcome:
        message.role = "tool"
        message.parts = [ToolApprovalResponse(approval_id=request, approved=outcome.startswith("approved"))]


def _compaction(message: Message, data: JsonObject) -> None:
    if summary := take_str(data, "summaryContent"):
        message.role, message.parts = "user", [Text(text=summary, provenance="injected")]
        message.compaction = data.get("success") is not False
    if used := as_object(data.get("compactionTokensUsed")):  # the totals at shutdown leave these out
        message.model = as_str(used.get("model"))
        usage.charge(message, usage.counts(used))


def _notice(message: Message, data: JsonObject) -> None:
    message.content = take_str(data, "content") or take_str(data, "message")


_NOTICES = ("system.message", "system.notification", "session.info", "session.warning", "session.error")
_EVENTS: dict[str | None, Callable[[Message, JsonObject], None]] = {
    "user.message": _user,
    "assistant.message": _assistant,
    "assistant.reasoning": _reasoning,
    "tool.execution_complete": _tool_result,
    "permission.requested": _permission_request,
    "permission.completed": _permission_answer,
    "session.compaction_complete": _compaction,
    **dict.fromkeys(_NOTICES, _notice),
}
