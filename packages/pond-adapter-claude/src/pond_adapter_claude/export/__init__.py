"""Pond adapter for Claude.ai data exports."""

from pond_adapter_claude.export.adapter import ClaudeExportAdapter
from pond_core.adapters import Adapter, hookimpl

__all__ = ["ClaudeExportAdapter"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [ClaudeExportAdapter()]
