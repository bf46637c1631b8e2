"""Pond adapter for ChatGPT data exports."""

from pond_adapter_chatgpt.adapter import ChatGPTAdapter
from pond_core.adapters import Adapter, hookimpl

__all__ = ["ChatGPTAdapter"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [ChatGPTAdapter()]
