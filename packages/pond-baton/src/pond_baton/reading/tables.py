"""Tables that run from their oldest entry to their newest."""

from typing import TypeVar

T = TypeVar("T")


def put(table: dict[str, T], key: str, value: T) -> None:
    """Set an entry and make it the newest."""
    table.pop(key, None)
    table[key] = value
