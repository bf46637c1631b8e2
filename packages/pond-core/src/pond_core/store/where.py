"""Filters for Lance scans. Values enter a filter only through `literal`, so they stay values."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import TypeAlias

from pond_core.model.json import valid_text

Value: TypeAlias = str | int | bool | datetime


def literal(value: Value) -> str:
    if isinstance(value, str):
        return "'" + valid_text(value).replace("'", "''") + "'"
    if isinstance(value, datetime):
        return f"timestamp '{value.astimezone(UTC).replace(tzinfo=None).isoformat(sep=' ')}'"
    return str(value).lower()


def equals(column: str, value: Value) -> str:
    return f"{column} = {literal(value)}"


def is_in(column: str, values: Iterable[Value]) -> str:
    listed = ", ".join(map(literal, values))
    return f"{column} IN ({listed})" if listed else "false"


def starts_with(column: str, prefix: str) -> str:
    """A range, which an index can serve and in which no character is special."""
    stem = valid_text(prefix).rstrip("\U0010ffff")
    if not stem:
        return f"{column} >= {literal(prefix)}"
    following = 0xE000 if stem[-1] == "\ud7ff" else ord(stem[-1]) + 1
    return f"({column} >= {literal(prefix)} AND {column} < {literal(stem[:-1] + chr(following))})"


def at_or_below(column: str, path: str) -> str:
    return any_of(equals(column, path), starts_with(column, f"{path}/"))


def all_of(*conditions: str | None) -> str | None:
    """None, which filters nothing, if no condition is given."""
    return " AND ".join(f"({condition})" for condition in conditions if condition) or None


def any_of(*conditions: str) -> str:
    return f"({' OR '.join(conditions)})" if conditions else "false"
