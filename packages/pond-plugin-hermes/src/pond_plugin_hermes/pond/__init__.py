"""The plugin `pond` for Hermes."""

from typing import Any

from .bundled import load_common

__all__ = ["register"]


def register(ctx: Any) -> None:
    load_common()
    from .tools import register_tools

    register_tools(ctx)
