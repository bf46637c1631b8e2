"""Pond adapter for Codex."""

from pond_adapter_codex.adapter import Codex
from pond_core.adapters import Adapter, hookimpl

__all__ = ["Codex", "pond_adapters"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [Codex()]
