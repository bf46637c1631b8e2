"""Token counts. Codex reports a running total, often more than once, and a fork starts from its parent's."""

from pond_core.adapters import Json, JsonObject, Message, as_count, as_object

_COUNTERS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")


def read_counts(usage: Json) -> list[int] | None:
    counts = [as_count(as_object(usage).get(counter)) for counter in _COUNTERS]
    return [count or 0 for count in counts] if counts != [None] * len(counts) else None


def increase(before: list[int] | None, total: list[int] | None, last: list[int] | None) -> list[int] | None:
    """What a report adds: the growth of the total, or the last response's counts where the total started anew."""
    if total is None:
        return last
    if total == before:
        return None
    if before is None or total == last:
        return last or total
    growth = [now - earlier for now, earlier in zip(total, before, strict=True)]
    return growth if min(growth) >= 0 else last


def charge(message: Message, counts: list[int], info: JsonObject) -> None:
    """Codex's input includes what was read from the cache and written to it."""
    whole_input, message.cache_read_tokens, written, message.output_tokens = counts
    message.input_tokens = max(whole_input - counts[1] - written, 0)
    if "cache_write_input_tokens" in as_object(info.get("total_token_usage") or info.get("last_token_usage")):
        message.cache_write_tokens = written
