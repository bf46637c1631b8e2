"""Pond adapter for OpenClaw."""

from pond_adapter_openclaw.adapter import OpenClawAdapter
from pond_core.adapters import Adapter, hookimpl

__all__ = ["OpenClawAdapter"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [OpenClawAdapter()]
