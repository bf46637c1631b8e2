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


def added(before: list[int] | None, counts: list[int]) -> list[int]:
    return [one + other for one, other in zip(before, counts, strict=True)] if before else counts


def beyond(growth: list[int], recorded: list[int] | None) -> list[int] | None:
    """What of the total's growth the records of single responses have not told."""
    if recorded is None:
        return growth
    rest = [whole - told for whole, told in zip(growth, recorded, strict=True)]
    return rest if min(rest) >= 0 and any(rest) else None


def charge(message: Message, counts: list[int], report: JsonObject) -> None:
    """Codex's input includes what was read from the cache and written to it."""
    whole_input, message.cache_read_tokens, written, message.output_tokens = counts
    message.input_tokens = max(whole_input - counts[1] - written, 0)
    if "cache_write_input_tokens" in report:
        message.cache_write_tokens = written
