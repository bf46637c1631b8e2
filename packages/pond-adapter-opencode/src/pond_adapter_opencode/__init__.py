"""Pond adapter for opencode."""

from pond_adapter_opencode.adapter import OpencodeAdapter
from pond_core.adapters import Adapter, hookimpl

__all__ = ["OpencodeAdapter"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [OpencodeAdapter()]
