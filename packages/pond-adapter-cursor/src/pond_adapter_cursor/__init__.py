"""Pond adapter for Cursor."""

from pond_adapter_cursor.adapter import CursorAdapter
from pond_core.adapters import Adapter, hookimpl

__all__ = ["CursorAdapter"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [CursorAdapter()]
