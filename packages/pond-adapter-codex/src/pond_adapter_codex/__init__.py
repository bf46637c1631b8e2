"""Pond adapter for Codex."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from pond_adapter_codex.adapter import CodexAdapter
from pond_core.adapters import Adapter, hookimpl

if TYPE_CHECKING:
    from pond_core.connect import Client, Launch

__all__ = ["CodexAdapter"]


@hookimpl
def pond_adapters() -> list[Adapter]:
    return [CodexAdapter()]


@hookimpl
def pond_clients(env: Mapping[str, str], launch: "Launch") -> list["Client"]:
    from pond_adapter_codex.connect import client

    return [client(env, launch)]
