"""Pond adapter for Gemini CLI."""

from pond_adapter_gemini.adapter import GeminiAdapter
from pond_core.adapters import Adapter, hookimpl

__all__ = ["GeminiAdapter"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [GeminiAdapter()]
