"""A Qwen Code session: a tree of records, each of which may hold a message in the blocks of Gemini's API."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import ClassVar, Self

import attrs

from pond_adapter_gemini import forks as gemini
from pond_adapter_qwen.discover import HISTORY, subagent_id
from pond_core import adapters as pond
from pond_core.adapters import Event, JsonObject, Message, as_list, as_object, as_str, take_str

AGENT = "qwen-code"
ORIGIN = "pondOrigin"

_ROLES: dict[str | None, pond.Role] = {"user": "user", "assistant": "assistant", "tool_result": "tool"}
_NOT_TYPED = ("notification", "cron", "goal_runtime", "agent_message")
_INJECTED = re.compile(r"<(system-reminder|qwen:user-prompt-submit-context)>.*?(?:</\1>\s*|\Z)", re.DOTALL)
_SAVED = re.compile(r"(?:The full output has been|Full output) saved to: (.+?\.(?:output|txt))$", re.MULTILINE)
_ANSWER = re.compile(r"^\*\*.+?\*\*: (.*?)(?=\n\*\*.+?\*\*: |\Z)", re.MULTILINE | re.DOTALL)
# The prompt, the answer, the cached share of the prompt and the total, in an answer's record and in the request's log.
_IN_ANSWER = ("promptTokenCount", "candidatesTokenCount", "cachedContentTokenCount", "totalTokenCount")
_IN_LOG = ("input_token_count", "output_token_count", "cached_content_token_count", "total_token_count")
_UNPAIRED = 8
_ACKNOWLEDGED = "Got it. Thanks for the additional context!"


@attrs.define
class EarlyParser(gemini.LogParser):
    """The first releases kept Gemini CLI's format."""

    agent: ClassVar[str] = AGENT
    speaker: ClassVar[str] = "qwen"


def parse(original: pond.Original, state: pond.Json) -> Iterator[Event]:
    if HISTORY.holds(original):
        return HISTORY.parse(original)
    if original.name.endswith(".json"):
        return gemini.parse(original, EarlyParser)
    return ChatParser.parse(original, state)


@attrs.define
class ChatParser(pond.RecordParser):
    session_id: str
    context: JsonObject
    opened: bool = False
    cwd: str | None = None
    last: list[str] = attrs.Factory(list)  # the latest record's uuid, and its message's id
    unpaired: list[list[int]] = attrs.Factory(list)  # the latest counts that only the log, or only an answer, has given

    @classmethod
    def start(cls, original: pond.Original) -> Self:
        is_subagent = "parent" in original.context
        path = PurePosixPath(original.name)
        return cls(f"{path.parent.name}/{path.stem}" if is_subagent else path.stem, original.context)

    def is_record(self, value: JsonObject) -> bool:
        return value.keys() >= {"uuid", "type"}

    def convert(self, record: pond.Record) -> Iterator[Event]:
        value = record.value
        version, kind = as_str(value.get("version")), as_str(value.get("type"))
        source_hash = None
        if not self.opened:
            if "uuid" not in value:
                yield pond.Problem("the file does not start with one of Qwen Code's records", record.line)
            yield self._open(value)
            source_hash = pond.json_hash(value | {"cwd": None})  # which a restore to another folder changes
        if (cwd := pond.as_label(value.get("cwd"))) and cwd != self.cwd:
            self.cwd = cwd
            yield pond.SessionUpdate(session_id=self.session_id, project=cwd)
        message = self._place(record)
        message.source_hash = source_hash
        if role := _ROLES.get(kind):
            further = list(self._spoken(message, role, value))
        else:
            further = list(self._system(message, value))
        message.options |= pond.source_options(value)
        yield message
        for event in further:
            yield attrs.evolve(event, version=version) if isinstance(event, pond.Unread) else event

    def _open(self, first: JsonObject) -> pond.Session:
        self.opened, self.cwd = True, pond.as_label(first.get("cwd"))
        session = pond.Session(id=self.session_id, source_agent=AGENT, project=self.cwd)
        session.created_at, session.git_branch = pond.as_time(first.get("timestamp")), as_str(first.get("gitBranch"))
        if parent := self.context.get("parent"):
            spawner = self.context.get("spawner")
            session.source_agent = f"{AGENT}/{pond.as_label(first.get('agentName')) or 'subagent'}"
            session.parent_session_id = subagent_id(parent, spawner) if spawner else parent
            session.relation, session.title = "subagent", self.context.get("title")
            return session
        self.session_id = session.id = as_str(first.get("sessionId")) or self.session_id
        if (origin := _origin(first)) and origin != session.id:
            session.parent_session_id, session.relation = origin, "fork" if "forkedFrom" in first else "continuation"
        return session

    def _place(self, record: pond.Record) -> Message:
        """An empty message. A record may go on in further lines with the same uuid."""
        value = record.value
        uuid, parent = take_str(value, "uuid"), as_str(value.get("parentUuid"))
        message = Message(id=uuid or f"{self.session_id}:{record.position}", session_id=self.session_id, role="system")
        if self.last[:1] == [uuid]:
            message.id, message.parent_id = f"{uuid}:{record.position}", self.last[1]
        else:
            message.parent_id = self.last[1] if self.last[:1] == [parent] else take_str(value, "parentUuid")
        self.last = [uuid or message.id, message.id]
        message.timestamp, message.copied_from = pond.take_time(value, "timestamp"), _origin(value)
        message.identity = f"qwen:{message.id}" if uuid and ORIGIN not in value else None
        if value.get("sessionId") == self.session_id:
            del value["sessionId"]
        return message

    def _spoken(self, message: Message, role: pond.Role, value: JsonObject) -> Iterator[Event]:
        body = as_object(value.get("message"))
        if type(body.get("parts")) is not list and "usageMetadata" not in value:
            yield pond.Unread(f"{value['type']}/no-content")
        status = as_object(value.get("toolCallResult")).get("status")
        parts = _take_parts(body, role, failed=status in ("error", "cancelled"))
        yield from (pond.Unread(f"part/{kind}") for kind in gemini.unknown_kinds(body.get("parts")))
        if role == "assistant":
            message.model = take_str(value, "model") or self.context.get("model")
            yield from pond.unread_usage(value.get("usageMetadata"), _IN_ANSWER[0], _IN_ANSWER[3], record=value)
            self._count(message, as_object(value.get("usageMetadata")), _IN_ANSWER)
        elif role == "user" and ORIGIN not in value:
            parts = _as_typed(parts, value)
        results = [part for part in parts if isinstance(part, pond.ToolResult)]
        if results:  # the files and reminders that came with them follow
            message.role, message.parts = "tool", list(results)
            beside = [part for part in parts if not isinstance(part, pond.ToolResult)]
            pond.mark_injected(beside)
            if said := [*beside, *_answers(results)]:
                yield attrs.evolve(pond.message_after(message, "beside"), role="user", parts=said)
        elif parts:
            message.role, message.parts = "assistant" if role == "assistant" else "user", parts

    def _system(self, message: Message, value: JsonObject) -> Iterator[Event]:
        payload, subtype = as_object(value.get("systemPayload")), as_str(value.get("subtype"))
        if subtype == "chat_compression":
            summary, reply, *_ = (*map(_text, as_list(payload.get("compressedHistory"))[:2]), "", "")
            if "<state_snapshot>" in summary or reply.startswith(_ACKNOWLEDGED):  # else it only cleared tools' output
                message.content, message.compaction = summary or None, bool(summary)
            return
        if subtype == "slash_command":
            _slash_command(message, payload)
            return
        if subtype == "ui_telemetry":
            yield from self._request(message, as_object(payload.get("uiEvent")))
        elif subtype == "custom_title" and (title := pond.as_label(payload.get("customTitle"))):
            yield pond.SessionUpdate(session_id=self.session_id, title=title)
        elif subtype == "parent_session" and (parent := as_str(payload.get("parentSessionId"))):
            yield pond.SessionUpdate(session_id=self.session_id, parent_session_id=parent, relation="subagent")
        elif subtype == "goal_state":
            message.content = as_str(pond.value_at(payload, "snapshot", "goal", "objective"))
        yield pond.Unread("/".join(filter(None, (as_str(value.get("type")), subtype))) or None)

    def _request(self, message: Message, event: JsonObject) -> Iterator[Event]:
        """The client logs every request, also those for summaries, titles and subagents."""
        name = as_str(event.get("event.name")) or ""
        if name.endswith(".api_error"):
            message.content = pond.notice("error", as_str(event.get("error_message")) or as_str(event.get("error")))
        elif name.endswith(".api_response"):
            message.model, message.response_id = as_str(event.get("model")), as_str(event.get("response_id"))
            if _IN_LOG[0] not in event:
                yield pond.Unread("usage/unknown-keys")
            agent = as_str(event.get("subagent_id"))
            self._count(message, event, _IN_LOG, pairs=not agent)
            if agent:  # it counts here only as far as the subagent's own file lacks it
                owner = message.copied_from or self.context.get("parent") or self.session_id
                if message.copied_from:
                    message.input_tokens = message.output_tokens = message.cache_read_tokens = None
                message.identity, message.copied_from = None, subagent_id(owner, agent)
                pond.mark_borrowed(message, names_model=True)  # that file has only the model that it began with

    def _count(self, message: Message, usage: JsonObject, keys: tuple[str, ...], *, pairs: bool = True) -> None:
        """Whichever comes first of a request's log and its answer has the tokens."""
        prompt, answer, cached, total = (pond.as_count(usage.get(key)) or 0 for key in keys)
        is_log = int(keys == _IN_LOG)
        if not (prompt or answer):
            return
        if pairs and (other := [1 - is_log, prompt, answer]) in self.unpaired:
            self.unpaired.remove(other)
            return
        if pairs:
            self.unpaired = [*self.unpaired[-_UNPAIRED:], [is_log, prompt, answer]]
        # Some providers count thoughts as part of the answer, and others apart from it.
        message.input_tokens, message.output_tokens = max(prompt - cached, 0), max(answer, total - prompt)
        message.cache_read_tokens = cached


def _origin(value: JsonObject) -> str | None:
    return as_str(as_object(value.get("forkedFrom")).get("sessionId")) or as_str(value.get(ORIGIN))


def _text(turn: pond.Json) -> str:
    texts = (as_str(as_object(part).get("text")) for part in as_list(as_object(turn).get("parts")))
    return "\n".join(filter(None, texts))


def _take_parts(body: JsonObject, role: pond.Role, *, failed: bool) -> list[pond.Part]:
    """Blocks of an unknown kind stay in the body."""
    parts: list[pond.Part] = []
    if type(body.get("parts")) is not list:
        return parts
    words: JsonObject = {"content": []}
    tools: list[pond.Part] = []
    for block in body.pop("parts"):
        if role == "assistant" and (call := as_object(as_object(block).get("functionCall"))):
            tools.append(gemini.take_call(call))
        elif role != "assistant" and (response := as_object(as_object(block).get("functionResponse"))):
            tools.append(result := gemini.take_response(response, failed=failed))
            if saved := _SAVED.search(as_str(result.result) or ""):
                pond.mark_spilled(result, saved[1])
        else:
            words["content"].append(block)
            continue
        tools[-1].options |= pond.source_options({key: rest for key, rest in block.items() if rest != {}})
    parts = gemini.take_parts(words, thinks=role == "assistant")
    if words:
        body["parts"] = words["content"]
    return parts + tools


def _as_typed(parts: list[pond.Part], value: JsonObject) -> list[pond.Part]:
    """What the user typed, where the client has expanded it for the model."""
    parts = pond.split_injected(parts, _INJECTED)
    typed = pond.as_label(as_object(value.get("systemPayload")).get("displayText"))
    texts = [part for part in parts if isinstance(part, pond.Text)]
    if value.get("subtype") in _NOT_TYPED or value.get("provenance") == "mod_prompt":
        pond.mark_injected(parts)
    elif typed and not any(typed.strip() in (text.text or "") and text.provenance != "injected" for text in texts):
        pond.mark_injected(texts)
        parts.insert(0, pond.Text(text=typed))
    return parts


def _slash_command(message: Message, payload: JsonObject) -> None:
    if payload.get("phase") == "invocation" and (typed := take_str(payload, "rawCommand")):
        message.role, message.parts = "user", [pond.Text(text=typed)]
    items = map(as_object, as_list(payload.get("outputHistoryItems")))
    texts = (take_str(item, "text") or take_str(as_object(item.get("btw")), "answer") for item in items)
    if not message.parts and (shown := "\n".join(filter(None, texts))):
        message.role, message.parts = "tool", [pond.command_output(shown, name="command")]


def _answers(results: list[pond.ToolResult]) -> Iterator[pond.Part]:
    for result in results:
        if result.name == "ask_user_question" and not result.is_failure:
            yield from (pond.Text(text=text) for text in _ANSWER.findall(as_str(result.result) or "") if text)
