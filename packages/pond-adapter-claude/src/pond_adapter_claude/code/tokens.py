"""Token counts: a response's own, and those of the other requests that a record tells of."""

from collections.abc import Iterator

from attrs import Factory, define

from pond_adapter_claude.code.records import remember
from pond_core.adapters import JsonObject, Message, as_count, as_list, as_object, as_str, message_after, source_options

_USAGE = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_IN_THE_TOTAL = (None, "message", "fallback_message")  # kinds of iteration


@define
class Tokens:
    so_far: dict[str, list[int]] = Factory(dict)  # by response
    last_relayed: dict[str, list[str | None]] = Factory(dict)  # the response and its model, by subagent
    call_models: dict[str, str] = Factory(dict)  # by what the request is for

    def count(self, usage: JsonObject, response: str | None, message: Message) -> None:
        """Each record of a response repeats its usage so far. Keep the increase, so that they add up to the last."""
        before = self.so_far.get(response or "") or [0, 0, 0, 0]
        counts = [as_count(usage.get(key)) for key in _USAGE]
        now = [count or earlier for count, earlier in zip(counts, before, strict=True)]
        message.input_tokens, message.output_tokens, message.cache_read_tokens, message.cache_write_tokens = (
            None if count is None else total - earlier
            for count, total, earlier in zip(counts, now, before, strict=True)
        )
        if response:
            remember(self.so_far, response, now)

    def iterations(
        self, usage: JsonObject, response: str | None, message: Message, advisor: str | None
    ) -> Iterator[Message]:
        """An advisor's answer, or a compaction by the server, is a request that the response's total leaves out."""
        for index, step in enumerate(map(as_object, as_list(usage.get("iterations")))):
            if (kind := as_str(step.get("type"))) not in _IN_THE_TOTAL:
                model = as_str(step.get("model")) or (advisor if kind == "advisor_message" else message.model)
                yield from self._extra(message, f"iteration-{index}", step, response and f"{response}:{index}", model)

    def model_call(self, call: JsonObject, message: Message) -> None:
        """A request that the client made for itself. One record has its model, and a later one its usage."""
        source, came = str(call.get("source")), as_object(call.get("came"))
        if model := as_str(as_object(call.get("sent")).get("model")):
            remember(self.call_models, source, model)
        if usage := as_object(came.get("usage")):
            message.model = as_str(came.get("model")) or self.call_models.get(source)
            self.count(usage, as_str(came.get("requestId")), message)

    def relayed(self, agent: str, body: JsonObject, message: Message) -> Iterator[Message]:
        """A subagent's response, as a progress record of its parent repeats it."""
        response, model = as_str(body.get("id")), as_str(body.get("model"))
        if usage := as_object(body.get("usage")):
            remember(self.last_relayed, agent, [response, model])
            yield from self._extra(message, "subagent", usage, response, model)

    def final(self, agent: str, result: JsonObject, message: Message) -> Iterator[Message]:
        """The result of a subagent has the usage of its last response, which a progress record may have had too."""
        usage = as_object(result.get("usage"))
        response, model = self.last_relayed.pop(agent, [None, None])
        before = self.so_far.get(response or "")
        if not before or any(before[at] != (as_count(usage.get(_USAGE[at])) or 0) for at in (0, 2, 3)):
            response = None
        yield from self._extra(message, "subagent", usage, response, as_str(result.get("resolvedModel")) or model)

    def _extra(
        self, message: Message, label: str, usage: JsonObject, response: str | None, model: str | None
    ) -> Iterator[Message]:
        extra = message_after(message, label)
        extra.model, extra.response_id = model, response
        self.count(usage, response, extra)
        if any((extra.input_tokens, extra.output_tokens, extra.cache_read_tokens, extra.cache_write_tokens)):
            extra.options = source_options({key: usage[key] for key in usage.keys() & {"cache_creation"}})
            yield extra


def as_tokens(saved: Tokens | JsonObject) -> Tokens:
    return saved if isinstance(saved, Tokens) else Tokens(**saved)
