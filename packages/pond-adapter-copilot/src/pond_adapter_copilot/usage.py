"""Token counts. A response gives only its output; all the rest comes in totals for each model, at shutdown."""

from pond_core.adapters import JsonObject, Message, as_count

_FIELDS = ("inputTokens", "outputTokens", "cacheReadTokens", "cacheWriteTokens")


def counts(usage: JsonObject) -> list[int]:
    return [as_count(usage.get(field)) or 0 for field in _FIELDS]


def increase(totals: list[int], earlier: list[int] | None, counted_output: int) -> list[int]:
    """What a shutdown adds to the `earlier` shutdown's totals and to the output of the responses since.

    Totals may carry on after a resume, or start again. They have carried on if they cover all that came before.
    """
    before = list(earlier or [0] * len(_FIELDS))
    before[1] += counted_output
    if any(total < part for total, part in zip(totals, before, strict=True)):
        before = [0, counted_output, 0, 0]
    return [max(total - part, 0) for total, part in zip(totals, before, strict=True)]


def charge(message: Message, tokens: list[int]) -> None:
    everything, message.output_tokens, message.cache_read_tokens, message.cache_write_tokens = tokens
    message.input_tokens = max(everything - tokens[2] - tokens[3], 0)
