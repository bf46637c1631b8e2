"""Tokens summed by model, of messages and of the running totals in a `cost-state` record."""

import re
from collections.abc import Iterable, Iterator

from pond_adapter_claude.code.tokens import Tokens
from pond_core.adapters import JsonObject, Message, as_count, as_object, as_str

Sums = dict[str, list[int]]
NONE = (0, 0, 0, 0)

_FIELDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")
_MESSAGE_FIELDS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_WINDOW = re.compile(r"\[\w+\]$")  # as in `claude-opus-4-6[1m]`


def of_state(state: JsonObject) -> Sums:
    sums: Sums = {}
    for model, usage in as_object(state.get("modelUsage")).items():
        add(sums, {_WINDOW.sub("", model): [as_count(as_object(usage).get(key)) or 0 for key in _FIELDS]})
    return sums


def of_messages(messages: Iterable[Message]) -> Sums:
    sums: Sums = {}
    for message in messages:
        add(sums, {_WINDOW.sub("", message.model or ""): [getattr(message, name) or 0 for name in _MESSAGE_FIELDS]})
    return sums


def requests_in(record: JsonObject, tokens: Tokens) -> Iterator[Message]:
    """Messages that hold nothing but a record's tokens."""
    body = as_object(record.get("message"))
    message = Message(id="", session_id="", role="system", model=as_str(body.get("model")))
    if usage := as_object(body.get("usage")):
        response = as_str(body.get("id")) or as_str(record.get("requestId"))
        tokens.count(usage, response, message)
        yield from tokens.iterations(usage, response, message, as_str(record.get("advisorModel")))
    else:
        tokens.model_call(as_object(record.get("attachment")), message)
    yield message


def add(sums: Sums, more: Sums, sign: int = 1) -> None:
    for model, counts in more.items():
        sums[model] = [one + sign * other for one, other in zip(sums.get(model, NONE), counts, strict=True)]


def in_all(sums: Sums) -> int:
    return sum(map(sum, sums.values()))


def covers(whole: Sums, part: Sums) -> bool:
    return all(all(map(int.__ge__, whole.get(model, NONE), counts)) for model, counts in part.items())


def settled(left: Sums) -> tuple[Sums, Sums]:
    """What is left for each model, and what the totals lack, as after a run that was killed before it wrote them.

    A response may name its model otherwise than the totals do, as on Bedrock, so it comes off another's that has room.
    """
    debts = {name: [max(-count, 0) for count in counts] for name, counts in left.items()}
    left = {name: [max(count, 0) for count in counts] for name, counts in left.items()}
    for name in [name for name, owed in debts.items() if any(owed)]:
        payers = [model for model in left if model != name and (name in model or sum(left[model]) >= sum(debts[name]))]
        for model in sorted(payers, key=lambda model: (name not in model, -sum(left[model]))):
            paid = list(map(min, debts[name], left[model]))
            add(left, {model: paid}, -1)
            add(debts, {name: paid}, -1)
    return {model: counts for model, counts in left.items() if any(counts)}, debts
