"""Pond adapter for Codex."""

from pond_adapter_codex.adapter import CodexAdapter
from pond_core.adapters import Adapter, hookimpl

__all__ = ["CodexAdapter"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [CodexAdapter()]
