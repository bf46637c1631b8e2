"""Pond adapter for GitHub Copilot CLI."""

from pond_adapter_copilot.adapter import CopilotAdapter
from pond_core.adapters import Adapter, hookimpl

__all__ = ["CopilotAdapter"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [CopilotAdapter()]
