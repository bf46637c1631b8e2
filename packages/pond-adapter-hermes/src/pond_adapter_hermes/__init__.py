"""Pond adapter for Hermes Agent."""

from pond_adapter_hermes.adapter import HermesAdapter
from pond_core.adapters import Adapter, hookimpl

__all__ = ["HermesAdapter"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [HermesAdapter()]
